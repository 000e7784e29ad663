"""Compares two recordings by each kind of evidence that both have."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from videosync.sync import cues, geometry, pair
from videosync.sync.cues import Cue
from videosync.sync.pair import Match, Segment, Verdict
from videosync.sync.recording import Recording

_DECISIVE = 4  # How many times worse geometry must fit at any other offset.


def compare(a: Recording, b: Recording) -> Match | None:
  """Returns where `b` lies in `a`; None if they have nothing to compare."""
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


def _order(recording: Recording) -> tuple[float, list[bytes], str]:
  steps = [cue.steps[:256].tobytes() for cue in recording.subject]
  return recording.times_s[-1], steps, recording.source.name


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
  longest = max(match.segments, key=lambda s: s.end_s - s.start_s)
  whole = dataclasses.replace(longest, start_s=0, end_s=float(b.times_s[-1]))

  middle_s = (longest.start_s + longest.end_s) / 2

  def fitted(line: Segment, steps: int) -> geometry.Fit:
    return geometry.Views(a, b, line, period_s).fit(
      [line], steps, drifting=True
    )

  shifts_s = [0, *(s - match.segments[0].offset_s for s in match.rivals_s)]
  fits = [fitted(whole.shifted(shift_s), steps=8) for shift_s in shifts_s]
  best = min(fits, key=lambda fit: fit.misfit)
  line = best.segments[0]
  # Labels that differ between views, or a moving camera, fit nowhere well.
  beside = [fitted(line.shifted(n * period_s), 0).misfit for n in (-30, 30)]
  others = beside + [
    fit.misfit
    for fit in fits
    if abs(fit.segments[0].at(middle_s) - line.at(middle_s)) > period_s
  ]
  if np.isinf(beside).any() or not min(others) > _DECISIVE / 2 * best.misfit:
    return match

  # F is fitted robustly, and would pass over a jump or take it for drift.
  views = geometry.Views(a, b, line, period_s)
  while len(best.segments) < 8 and (split := views.split(best)):
    best = views.fit(split.segments, steps=4, drifting=True)
  if len(match.segments) > 1:  # Fast motion's jumps are past that search.
    jumping = views.fit(match.segments, steps=8, drifting=True)
    best = jumping if jumping.misfit < 0.9 * best.misfit else best
  if abs(best.segments[0].rate - 1) < 5 * best.rate_error:
    level = [
      Segment(s.start_s, s.end_s, s.at(middle_s) - middle_s, 1.0)
      for s in best.segments
    ]
    best = views.fit(level, steps=4)
  if (
    min(others) <= _DECISIVE * best.misfit
    or best.error_s > pair.MOST_ERROR_FRAMES * period_s
  ):
    unsure = len(best.segments) > len(match.segments)
    return (
      dataclasses.replace(match, verdict=Verdict.VAGUE) if unsure else match
    )
  return dataclasses.replace(
    match,
    verdict=Verdict.RELIABLE,
    segments=[s.within(a.times_s[-1]) for s in best.segments],
    evidence=max(match.evidence, pair.LEAST_EVIDENCE),
    error_s=best.error_s,
    rivals_s=[],
    basis="motion and geometry",
  )
