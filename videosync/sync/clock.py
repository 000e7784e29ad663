"""Puts cameras on the first one's clock, from the matches between pairs."""

import dataclasses

import numpy as np

from videosync.sync.pair import Match, Segment

Pair = tuple[int, int]  # The second camera is matched into the first.


@dataclasses.dataclass(frozen=True)
class Solution:
  """The cameras that could be placed.

  Attributes:
    clocks: each one's offset in seconds, and its rate.
    links: the matches that those rest on.
    contradicted: cameras left out because their matches do not add up.
  """

  clocks: dict[int, tuple[float, float]]
  links: dict[Pair, Match]
  contradicted: set[int]


def solve(matches: dict[Pair, Match], periods_s: list[float]) -> Solution:
  """Fits reliable `matches`, dropping what disagrees around their cycles."""
  links = {p: m for p, m in matches.items() if len(m.segments) == 1}
  jumps = sorted(set(matches) - set(links))
  contradicted: set[int] = set()
  while True:
    placed = _reached(links)
    links = {p: m for p, m in links.items() if p[0] in placed}
    # A camera that jumps can still match another on one side of the jump.
    if jumpers := [b for a, b in jumps if a in placed and b in placed]:
      links = {p: m for p, m in links.items() if jumpers[0] not in p}
      continue
    clocks = _fitted(links, sorted(placed), periods_s)
    strain = {p: _strain(p, m, clocks, periods_s) for p, m in links.items()}
    if max(strain.values(), default=0) <= 1:
      return Solution(clocks, links, contradicted)
    # Which match of a lone cycle is wrong cannot be told. But one is outvoted
    # where the rest agree, and still tie both its cameras into a cycle.
    for suspect in sorted(links, key=lambda p: links[p].evidence):
      rest = {p: m for p, m in links.items() if p != suspect}
      if all(sum(c in p for p in rest) >= 2 for c in suspect):
        clocks = _fitted(rest, sorted(placed), periods_s)
        if all(_strain(p, m, clocks, periods_s) <= 1 for p, m in rest.items()):
          return Solution(clocks, rest, contradicted)
    blame = {
      camera: (
        sum(strain[p] > 1 for p in links if camera in p),
        -sum(m.evidence for p, m in links.items() if camera in p),
      )
      for camera in placed - {0}
    }
    worst = max(blame, key=blame.__getitem__)
    contradicted.add(worst)
    links = {p: m for p, m in links.items() if worst not in p}


def carried(segment: Segment, clock: tuple[float, float]) -> Segment:
  """Returns `segment` on the reference, given its other camera's `clock`."""
  offset_s, rate = clock
  return dataclasses.replace(
    segment,
    offset_s=offset_s + rate * segment.offset_s,
    rate=rate * segment.rate,
  )


def _reached(links: dict[Pair, Match]) -> set[int]:
  placed = {0}
  for _ in links:
    placed |= {c for pair in links if placed & set(pair) for c in pair}
  return placed


def _tolerance_s(pair: Pair, match: Match, periods_s: list[float]) -> float:
  return max(periods_s[c] for c in pair) / 4 + match.error_s


def _fitted(
  links: dict[Pair, Match], cameras: list[int], periods_s: list[float]
) -> dict[int, tuple[float, float]]:
  """Least squares on the two ends of each overlap, where a match is known."""
  rows, gaps = [np.zeros(2 * len(cameras))], [0.0]
  for (a, b), match in links.items():
    line = match.segments[0]
    weight = 1 / _tolerance_s((a, b), match, periods_s)
    for time_s in (line.start_s, line.end_s):
      row = np.zeros((len(cameras), 2))  # Offsets, and rates less 1.
      row[cameras.index(b)] = 1, time_s
      row[cameras.index(a)] = -1, -line.at(time_s)
      rows.append(row.ravel() * weight)
      gaps.append((line.at(time_s) - time_s) * weight)
  design = np.array(rows)[:, 2:]
  if all(match.segments[0].rate == 1 for match in links.values()):
    design[:, 1::2] = 0  # Or errors around a cycle would pass for drift.
  solved = np.append([0, 0], np.linalg.lstsq(design, np.array(gaps))[0])
  clocks = (solved.reshape(-1, 2) + np.array([0, 1])).tolist()
  return {c: (x[0], x[1]) for c, x in zip(cameras, clocks, strict=True)}


def _strain(
  pair: Pair,
  match: Match,
  clocks: dict[int, tuple[float, float]],
  periods_s: list[float],
) -> float:
  """Returns how far `match` is from the clocks; above 1 is too far."""
  line = carried(match.segments[0], clocks[pair[0]])
  offset_s, rate = clocks[pair[1]]
  ends = line.start_s, line.end_s
  gap_s = max(abs(line.at(t) - offset_s - rate * t) for t in ends)
  return gap_s / (2 * _tolerance_s(pair, match, periods_s))
