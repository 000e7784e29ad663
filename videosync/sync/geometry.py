"""Tests and sharpens an offset with the two-view geometry of keypoints.

Two fixed cameras that see the same points at the same moments satisfy one
epipolar constraint, x_a' F x_b = 0. At a wrong offset no F fits.
"""

import dataclasses
import itertools

import numpy as np
from jaxtyping import Float

from videosync.sync.cues import Times
from videosync.sync.pair import Segment

_MOST_POINTS = 5000
_LEAST_POINTS = 200  # F has 8 unknowns, and fits a short smooth track anyway.
_BLOCKS = 16  # Of time, whose disagreement gives the standard errors.


@dataclasses.dataclass(frozen=True)
class Tracks:
  times_s: Times
  xy: Float[np.ndarray, "T N 2"]

  def at(self, times_s: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Returns each of `points` at its own time, or NaN."""
    index = np.arange(len(self.times_s))
    at = np.interp(times_s, self.times_s, index, np.nan, np.nan)
    before = np.nan_to_num(at).astype(int).clip(0, len(index) - 2)
    share = (at - before)[:, None]
    start, end = self.xy[before, points], self.xy[before + 1, points]
    return start + share * (end - start)


@dataclasses.dataclass(frozen=True)
class Fit:
  """How well one F fits along `segments`, which have one rate.

  Attributes:
    misfit: the typical distance from the epipolar line, in pixels (the square
      of the mean root, which a few outliers hardly move).
    error_s: the offset's standard error, where it is largest.
  """

  segments: list[Segment]
  misfit: float
  error_s: float = np.inf
  rate_error: float = np.inf


class Views:
  """Two cameras' tracks of the same points, near one timing of `b` in `a`."""

  def __init__(self, a: Tracks, b: Tracks, near: Segment, period_s: float):
    self._a, self._period_s = a, period_s
    step = b.xy[..., 0].size // (20 * _MOST_POINTS) + 1
    rows, points = np.nonzero(np.isfinite(b.xy[::step, :, 0]))
    rows *= step
    seen = np.isfinite(
      a.at(near.offset_s + near.rate * b.times_s[rows], points)
    )
    chosen = np.flatnonzero(seen[:, 0])
    chosen = chosen[:: len(chosen) // _MOST_POINTS + 1]
    rows, self._points = rows[chosen], points[chosen]
    self.times_s, self._xy = b.times_s[rows], b.xy[rows, self._points]

  def fit(
    self, segments: list[Segment], steps: int = 0, drifting: bool = False
  ) -> Fit:
    """Fits F; and in Gauss-Newton `steps`, the offsets and maybe the rate."""
    starts_s = [segment.start_s for segment in segments[1:]]
    which = np.searchsorted(starts_s, self.times_s, "right")
    timing = np.column_stack([np.eye(len(segments))[which], self.times_s])
    clock = np.array([*(s.offset_s for s in segments), segments[0].rate])
    free = len(segments) + drifting
    for _ in range(max(steps, 1)):
      # A wide difference shares no noise with xy, which would bias the offset.
      behind, xy, ahead = (
        self._a.at(timing @ clock + n * self._period_s, self._points)
        for n in (-2, 0, 2)
      )
      known = np.isfinite(behind + xy + ahead).all(axis=1)
      if known.sum() < _LEAST_POINTS:
        return Fit(segments, np.inf)
      distance, by_f, by_xy, weight = _epipolar(xy[known], self._xy[known])
      misfit = float(np.mean(np.sqrt(np.abs(distance))) ** 2)
      if not steps:
        return Fit(segments, misfit)
      velocity = (ahead - behind)[known] / (4 * self._period_s)
      by_clock = np.vecdot(by_xy, velocity)[:, None] * timing[known, :free]
      jacobian = np.hstack([by_clock, by_f]) * weight[:, None]
      pulls = -np.linalg.pinv(jacobian)[:free] * (distance * weight)
      clock[:free] += pulls.sum(axis=1)

    blocks = np.add.reduceat(
      pulls, np.arange(_BLOCKS) * known.sum() // _BLOCKS, 1
    )
    errors_s = np.linalg.norm(timing[known, :free] @ blocks, axis=1)
    segments = [
      dataclasses.replace(segment, offset_s=offset_s, rate=float(clock[-1]))
      for segment, offset_s in zip(segments, clock.tolist(), strict=False)
    ]
    rate_error = float(np.linalg.norm(blocks[-1])) if drifting else 0
    return Fit(segments, misfit, float(errors_s.max()), rate_error)

  def split(self, fit: Fit) -> Fit | None:
    """Returns `fit` with one more jump, if that explains far more."""

    def at(time_s: float) -> Fit:
      segments = []
      for s in fit.segments:
        inside = [time_s] if s.start_s < time_s < s.end_s else []
        for start_s, end_s in itertools.pairwise([s.start_s, *inside, s.end_s]):
          segments.append(Segment(start_s, end_s, s.offset_s, s.rate))
      return self.fit(segments, steps=4, drifting=True)

    share = 0.5
    for gap, count in ((1 / 10, 4), (1 / 50, 2), (1 / 250, 2)):
      shares = (share + gap * np.arange(-count, count + 1)).tolist()
      fits = {x: at(float(np.quantile(self.times_s, x))) for x in shares}
      share = min(fits, key=lambda x: fits[x].misfit)
      best = fits[share]
      jumps_s = np.abs(np.diff([s.offset_s for s in best.segments]))
      if best.misfit > 0.75 * fit.misfit or not len(jumps_s):
        return None
    return best if jumps_s.min() > 0.75 * self._period_s else None


def _epipolar(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, ...]:
  """Fits F by reweighted least squares.

  Returns:
    Each pair's Sampson distance in pixels, its derivatives by F's 8 free
    directions and by the point in `a`, and its weight (Cauchy's).
  """
  scale = (a.std(axis=0).sum() + b.std(axis=0).sum()) / 4 + 1e-9
  a, b = (
    np.column_stack([(x - x.mean(axis=0)) / scale, np.ones(len(x))])
    for x in (a, b)
  )
  terms = (a[:, :, None] * b[:, None]).reshape(-1, 9)
  weight, slope = np.ones(len(a)), np.ones(len(a))
  for _ in range(6):
    scaled = terms * (weight / slope)[:, None]
    directions = np.linalg.eigh(scaled.T @ scaled)[1]
    f = directions[:, 0].reshape(3, 3)
    by_a, by_b = (b @ f.T)[:, :2], (a @ f)[:, :2]
    slope = np.sqrt(np.vecdot(by_a, by_a) + np.vecdot(by_b, by_b)) + 1e-9
    distance = terms @ f.ravel() / slope * scale
    weight = 1 / np.hypot(
      1, distance / (3 * np.median(np.abs(distance)) + 1e-9)
    )
  by_f = terms @ directions[:, 1:] / slope[:, None]
  return distance, by_f, by_a / slope[:, None], weight
