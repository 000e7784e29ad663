"""Tests and sharpens an offset with the two-view geometry of keypoints.

Two fixed cameras that see the same points at the same moments satisfy one
epipolar constraint, x_a' F x_b = 0. At a wrong offset no F fits.
"""

import dataclasses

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
  """How well one F fits along `line`.

  Attributes:
    misfit: the median distance from the epipolar line, in pixels.
    error_s: the offset's standard error, at the worse end of the overlap.
  """

  line: Segment
  misfit: float
  error_s: float = np.inf
  rate_error: float = np.inf


def fit(
  a: Tracks,
  b: Tracks,
  line: Segment,
  period_s: float,
  unknowns: int = 0,
) -> Fit:
  """Fits F and no `unknowns`, or the offset too (1), or also the rate (2)."""
  offset_s, rate = line.offset_s, line.rate
  rows = np.flatnonzero((b.times_s >= line.start_s) & (b.times_s <= line.end_s))
  rows = rows[:: len(rows) * b.xy.shape[1] // (20 * _MOST_POINTS) + 1]
  index, points = np.nonzero(np.isfinite(b.xy[rows, :, 0]))
  rows = rows[index]
  seen = np.isfinite(a.at(offset_s + rate * b.times_s[rows], points)[:, 0])
  chosen = np.flatnonzero(seen)[:: seen.sum() // _MOST_POINTS + 1]
  rows, points = rows[chosen], points[chosen]
  for _ in range(8 if unknowns else 1):
    times_s = b.times_s[rows]
    now = offset_s + rate * times_s
    xy = a.at(now, points)
    # A wide difference shares no noise with xy, which would bias the offset.
    ahead, behind = (a.at(now + n * period_s, points) for n in (2, -2))
    velocity = (ahead - behind) / (4 * period_s)
    known = np.isfinite(xy + velocity).all(axis=1)
    if known.sum() < _LEAST_POINTS:
      return Fit(line, np.inf)
    times_s, velocity = times_s[known], velocity[known]
    distance, by_f, by_xy, weight = _epipolar(
      xy[known], b.xy[rows, points][known]
    )
    misfit = float(np.median(np.abs(distance)))
    if not unknowns:
      return Fit(line, misfit)

    # One Gauss-Newton step, with F free to follow.
    middle = times_s.mean()
    timing = np.column_stack([np.ones(len(times_s)), times_s - middle])
    by_time = np.vecdot(by_xy, velocity)[:, None] * timing[:, :unknowns]
    jacobian = np.hstack([by_time, by_f]) * weight[:, None]
    pulls = -np.linalg.pinv(jacobian)[:unknowns] * (distance * weight)
    pulls = np.pad(pulls, ((0, 2 - unknowns), (0, 0)))
    shift, stretch = pulls.sum(axis=1)
    offset_s, rate = offset_s + shift - stretch * middle, rate + stretch
    starts = np.arange(_BLOCKS) * len(times_s) // _BLOCKS
    blocks = np.add.reduceat(pulls, starts, axis=1)
  return Fit(
    Segment(line.start_s, line.end_s, float(offset_s), float(rate)),
    misfit,
    error_s=float(np.linalg.norm(timing[[0, -1]] @ blocks, axis=1).max()),
    rate_error=float(np.linalg.norm(blocks[1])),
  )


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
