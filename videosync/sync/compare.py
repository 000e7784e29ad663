"""Compares two recordings by each kind of evidence that both have."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from videosync.sync import cues, geometry, pair
from videosync.sync.cues import Cue
from videosync.sync.pair import Match, Segment, Verdict
from videosync.sync.recording import Recording

_DECISIVE = 4  # How many times worse geometry must fit at any other offset.


def compare(a: Recording, b: Recording) -> Match | None:
  """Returns where `b` lies in `a`; None if they have no kind of cue in common."""
  if _order(a) < _order(b):  # So that swapping them gives the exact inverse.
    swapped = compare(b, a)
    return swapped and swapped.inverse()
  period_s, failures = max(a.period_s, b.period_s), []
  if too_short(a, period_s) or too_short(b, period_s):
    return None
  for basis, cues_a, cues_b in _attempts(a, b):
    match = dataclasses.replace(
      pair.match(cues_a, cues_b, period_s), basis=basis
    )
    if a.tracks and b.tracks and a.tracks.xy.shape[1] == b.tracks.xy.shape[1]:
      match = _with_geometry(match, a.tracks, b.tracks, period_s)
    if match.verdict is Verdict.RELIABLE:
      return match
    failures.append(match)
  return max(failures, key=lambda match: match.score, default=None)


def too_short(recording: Recording, period_s: float) -> bool:
  periods = round(recording.times_s[-1] / period_s)
  return min(periods + 1, len(recording.times_s)) < pair.LEAST_FRAMES


def _order(recording: Recording) -> tuple[float, list[bytes]]:
  steps = [cue.steps[:256].tobytes() for cue in recording.subject]
  return recording.times_s[-1], [
    *steps,
    recording.source.name.encode(errors="replace"),
  ]


def _attempts(
  a: Recording, b: Recording
) -> Iterator[tuple[str, list[Cue], list[Cue]]]:
  """Yields cues to compare, best first, and each only if it is asked for."""
  # An embedding is one cue; motion and keypoints are three that pair off.
  count = min(len(a.subject), len(b.subject))
  seen_a, seen_b = a.subject[:count], b.subject[:count]
  if count:
    yield "motion", seen_a, seen_b
  if count and a.tracks and b.tracks:
    if 1 < a.tracks.xy.shape[1] == b.tracks.xy.shape[1]:  # One skeleton.
      parts_a, parts_b = cues.by_part(seen_a[0]), cues.by_part(seen_b[0])
      yield "motion", seen_a + parts_a, seen_b + parts_b
    return
  if a.shake and b.shake:  # They may be on one rig.
    yield "camera motion", a.shake, b.shake
  # Sound comes last: it is late by 3 ms a metre, and by each device's delay.
  if a.sound and b.sound:
    weight = max(count, 1)
    basis = "motion and sound" if count else "sound"
    yield basis, seen_a + a.sound * weight, seen_b + b.sound * weight


def _with_geometry(
  match: Match, a: geometry.Tracks, b: geometry.Tracks, period_s: float
) -> Match:
  """Returns geometry's answer where it is decisive, and else `match`."""
  if match.score < pair.NOTABLE_SCORE:
    return match

  def misfit(line: Segment, shift_s: float = 0) -> float:
    shifted = dataclasses.replace(line, offset_s=line.offset_s + shift_s)
    return geometry.fit(a, b, shifted, period_s).misfit

  longest = max(match.segments, key=lambda s: s.end_s - s.start_s)
  whole = dataclasses.replace(longest, start_s=0, end_s=b.times_s[-1])
  shifts_s = [0, *(s - match.segments[0].offset_s for s in match.rivals_s)]
  starts = [
    dataclasses.replace(whole, offset_s=whole.offset_s + s) for s in shifts_s
  ]
  start = min(starts, key=misfit)
  best = geometry.fit(a, b, start, period_s, unknowns=2)
  if abs(best.line.rate - 1) < 5 * best.rate_error:
    middle_s = (longest.start_s + longest.end_s) / 2
    level = Segment(0, whole.end_s, best.line.at(middle_s) - middle_s, 1.0)
    best = geometry.fit(a, b, level, period_s, unknowns=1)
  # Labels that differ between views, or a moving camera, fit nowhere well.
  others = [misfit(best.line, frames * period_s) for frames in (-30, 30)]
  others += [
    misfit(other)
    for other in starts
    if abs(other.offset_s - start.offset_s) > 30 * period_s
  ]
  if not min(others) > _DECISIVE * best.misfit or np.isinf(others[:2]).any():
    return match

  # F is fitted robustly, and would pass over a jump: so each part is asked.
  line = best.line.within(a.times_s[-1])
  edges = np.linspace(line.start_s, line.end_s, 5)
  for start_s, end_s in itertools.pairwise(edges):
    part = dataclasses.replace(line, start_s=start_s, end_s=end_s)
    own = geometry.fit(a, b, part, period_s, unknowns=1)
    gap_s = abs(own.line.offset_s - line.offset_s)
    if gap_s > 1.5 * period_s + 3 * own.error_s:
      jumps = len(match.segments) > 1
      return (
        match if jumps else dataclasses.replace(match, verdict=Verdict.VAGUE)
      )
  if best.error_s > 0.6 * period_s:
    return match
  return dataclasses.replace(
    match,
    verdict=Verdict.RELIABLE,
    segments=[line],
    evidence=max(match.evidence, pair.LEAST_EVIDENCE),
    error_s=best.error_s,
    rivals_s=[],
    basis="motion and geometry",
  )
