"""Matches two recordings, and judges whether the match can be trusted."""

import dataclasses
import enum
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from videosync.sync import path, peak, similarity
from videosync.sync.correlation import Curve, Table
from videosync.sync.cues import Cue
from videosync.sync.similarity import SAMPLES_PER_FRAME

LEAST_FRAMES = 24  # In a recording, and in common.
_ENOUGH_FRAMES = 300  # Short recordings must share a quarter; long ones, this.
MOST_ERROR_FRAMES = 0.6
NOTABLE_SCORE = 5.0  # Chance seldom gives more.
# These are set by unrelated pairs, in benchmarks/sync_calibration.py.
LEAST_EVIDENCE = 4.2
_CHANCE_MIDDLE, _CHANCE_DECAY = 0.55, 1.8


class Verdict(enum.Enum):
  RELIABLE = enum.auto()
  UNRELATED = enum.auto()  # No offset stands out from chance.
  AMBIGUOUS = enum.auto()  # Several do.
  VAGUE = enum.auto()  # One does, but it cannot be pinned to a frame.


@dataclasses.dataclass(frozen=True)
class Segment:
  """From `start_s` to `end_s`, its time t is the other's offset_s + rate t."""

  start_s: float
  end_s: float
  offset_s: float
  rate: float

  def at(self, time_s: float) -> float:
    return self.offset_s + self.rate * time_s

  def shifted(self, seconds: float) -> "Segment":
    return dataclasses.replace(self, offset_s=self.offset_s + seconds)

  def within(self, other_end_s: float) -> "Segment":
    """Returns the part that falls inside the other recording."""
    back = self.inverse()
    ends = np.clip([self.start_s, self.end_s], back.at(0), back.at(other_end_s))
    return Segment(float(ends[0]), float(ends[1]), self.offset_s, self.rate)

  def inverse(self) -> "Segment":
    ends = self.at(self.start_s), self.at(self.end_s)
    return Segment(*ends, -self.offset_s / self.rate, 1 / self.rate)


@dataclasses.dataclass(frozen=True)
class Match:
  """Where recording b lies in recording a.

  Attributes:
    segments: of the time that they share; more than one if the offset jumps.
    score: the peak's height, in standard deviations of chance.
    evidence: how far that is above the best peaks of chance.
    error_s: the offset's approximate standard error.
    rivals_s: other offsets that fit nearly as well.
    offsets_s: with `scores`, the whole curve, for the first segment.
    basis: what was compared, in words.
  """

  verdict: Verdict
  segments: list[Segment]
  score: float
  evidence: float
  error_s: float
  rivals_s: list[float]
  offsets_s: Float[np.ndarray, " lags"]
  scores: Curve
  basis: str = "motion"

  @property
  def confidence(self) -> float:
    """About the share of unrelated pairs that have less evidence."""
    if self.verdict in (Verdict.AMBIGUOUS, Verdict.VAGUE):
      return 0.0
    odds = np.exp(min(_CHANCE_DECAY * (self.evidence - _CHANCE_MIDDLE), 20))
    return min(float(odds / (1 + odds)), 0.999)

  def inverse(self) -> "Match":
    return dataclasses.replace(
      self,
      segments=[segment.inverse() for segment in self.segments],
      rivals_s=[-offset for offset in self.rivals_s],
      offsets_s=-self.offsets_s / self.segments[0].rate,
    )


def match(a: Sequence[Cue], b: Sequence[Cue], period_s: float) -> Match:
  """Compares like cues, at a frame every `period_s`; `b` is the shorter."""
  table, course, rate = _search(a, b, period_s)
  # With each window moved onto the course, one curve shows all other offsets.
  columns = course.path(table)
  top = int(np.median(columns))
  products = table.sheared(table.products, columns - top).sum(axis=0)
  variances = table.sheared(table.variances, columns - top).sum(axis=0)
  scores = table.score(products, variances, len(columns))
  top = int(np.clip(top, 1, len(scores) - 2))
  score = float(scores[top - 1 : top + 2].max())

  peaks = _other_peaks(scores, top)
  chance = np.concatenate([scores[peaks], table.decoy[_is_peak(table.decoy)]])
  # Jumps and drift give chance more ways to score, so they cost evidence.
  freedom = 2.5 * course.segments()[-1] + 0.5 * bool(course.slope)
  evidence = float(score - np.sort(chance)[-8:].sum() / 8 - freedom)
  # A rival that overlaps less scores less, though it may fit just as well.
  fits = scores / np.sqrt(variances.clip(0) + 1e-9)
  as_good = (scores[peaks] > 7) & (fits[peaks] > 0.85 * fits[top])
  rivals = peaks[as_good | (scores[peaks] > 0.75 * score)]

  sample_s = period_s / SAMPLES_PER_FRAME
  if len(rivals) and (score > NOTABLE_SCORE or _repeats(scores)):
    verdict = Verdict.AMBIGUOUS
  elif len(rivals) or evidence < LEAST_EVIDENCE:
    verdict = Verdict.UNRELATED
  elif course.error * sample_s > MOST_ERROR_FRAMES * period_s:
    verdict = Verdict.VAGUE
  else:
    verdict = Verdict.RELIABLE
  segments = _segments(table, course, sample_s, rate, a[0].times_s[-1])
  offsets_s = segments[0].offset_s + (np.arange(len(scores)) - top) * sample_s
  return Match(
    verdict=verdict,
    segments=segments,
    score=score,
    evidence=evidence,
    error_s=course.error * sample_s,
    rivals_s=offsets_s[rivals[:4]].tolist(),
    offsets_s=offsets_s[table.overlaps > 0],
    scores=scores[table.overlaps > 0],
  )


def _search(
  a: Sequence[Cue], b: Sequence[Cue], period_s: float
) -> tuple[Table, path.Course, float]:
  """Returns the best course, in a table of `b` stretched by the rate given."""
  frames = b[0].times_s[-1] / period_s
  # A coarser time scale is added when `b` has 64 steps of it.
  octaves = int(np.clip(np.log2(frames / 32), 3, 6))
  least = np.clip(frames / 4, LEAST_FRAMES, _ENOUGH_FRAMES) * SAMPLES_PER_FRAME
  described = similarity.describe(a, period_s, octaves)

  def look(rate: float) -> tuple[Table, path.Course, float]:
    table = Table(described, similarity.describe(b, period_s / rate, octaves))
    allowed = table.overlaps >= min(least, table.overlaps.max())
    return table, peak.refined(table, path.find(table, allowed)), rate

  table, course, rate = look(1.0)
  if abs(course.slope) * table.window < 1:
    return table, course, rate
  del table  # Drift blurs its windows, so it gives way to a sharper one.
  return look(1 + float(np.clip(course.slope, -0.05, 0.05)))


def _repeats(scores: Curve) -> bool:
  """Whether the curve is a comb: so many equal peaks that none looks high."""
  power = np.abs(np.fft.rfft(scores, 2 * len(scores))) ** 2
  echo = np.fft.irfft(power)[: len(scores)]
  return bool(echo[np.argmax(echo < 0) :].max() > 0.8 * echo[0])


def _is_peak(curve: Curve) -> np.ndarray:
  return (curve > np.roll(curve, 1)) & (curve >= np.roll(curve, -1))


def _other_peaks(scores: Curve, top: int) -> np.ndarray:
  """Returns the peaks that a real dip parts from `top`, highest first."""
  left = np.minimum.accumulate(scores[top::-1])[:0:-1]
  dips = np.concatenate([left, np.minimum.accumulate(scores[top:])])
  peaks = np.flatnonzero(_is_peak(scores) & (scores > dips + 1))
  peaks = peaks[np.abs(peaks - top) > SAMPLES_PER_FRAME]
  return peaks[np.argsort(-scores[peaks])]


def _segments(
  table: Table, course: path.Course, sample_s: float, rate: float, end_s: float
) -> list[Segment]:
  """Converts a course to seconds, and finds each jump within its windows."""
  samples = np.arange(table.length)
  jumps = np.flatnonzero(np.diff(course.levels)) + 1
  lags = course.levels[[0, *jumps]] - table.zero
  edges = [0]
  for row, before, after in zip(jumps, lags, lags[1:], strict=False):
    drift = course.slope * samples
    lead = table.agreement(before + drift) - table.agreement(after + drift)
    start = max((row - 2) * table.window, edges[-1])
    near = lead[start : (row + 2) * table.window]
    edges.append(start + int(np.cumsum(near).argmax()))
  times_s = np.array([*edges, table.length - 1]) * sample_s / rate
  rate *= 1 + course.slope
  return [
    Segment(start, end, float(lag * sample_s), rate).within(end_s)
    for start, end, lag in zip(times_s, times_s[1:], lags, strict=False)
  ]
