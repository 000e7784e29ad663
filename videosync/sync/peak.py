"""Refines a course between samples, and tests it for drift and small jumps."""

import dataclasses

import numpy as np

from videosync.sync.correlation import Table, doubled
from videosync.sync.path import LEAST_JUMP, Course

_REACH, _ZOOM = 64, 16  # The band around the course: samples, and steps in one.
_SURE = 5  # Standard errors, for drift or a jump that no search has shown.


def refined(table: Table, course: Course) -> Course:
  """Climbs to the peak, keeping only the drift and jumps that are sure."""
  band = _Band(table, course)
  course, doubt = band.climbed(course, sloping=True)
  for _ in table.rows:
    if not (changed := _merged(course) or band.split(course)):
      break
    course, doubt = band.climbed(changed, sloping=True)
  certainty = abs(course.slope) / (doubt + 1e-12)
  if certainty > (3 if band.sloped else _SURE) and (
    band.sloped or band.shared.sum() >= 16
  ):
    return course
  segment, weights = course.segments(), band.shared + 1e-6
  totals = np.bincount(segment, weights * table.centres)
  middles = totals / np.bincount(segment, weights)
  level = Course(course.levels + course.slope * middles[segment], 0)
  return band.climbed(level, sloping=False)[0]


def _merged(course: Course) -> Course | None:
  """Returns the course without its first jump that is too small, if any."""
  steps = np.abs(np.diff(course.levels))
  if not (small := (steps > 0) & (steps < LEAST_JUMP)).any():
    return None
  row, segment = small.argmax(), course.segments()
  after = segment == segment[row + 1]
  levels = np.where(after, course.levels[row], course.levels)
  return dataclasses.replace(course, levels=levels)


class _Band:
  """Each window's score near a course, as a smooth function of the lag."""

  def __init__(self, table: Table, course: Course):
    self._table, self._path = table, course.path(table)
    self.sloped = bool(course.slope)
    around = self._path + np.arange(-_REACH, _REACH + 1)[:, None]
    band = table.along(table.sharpened(self._path), around).T.astype(float)
    for _ in range(int(np.log2(_ZOOM))):
      band = doubled(band)
    self._rise = np.gradient(band, 1 / _ZOOM, axis=1)
    self._bend = -np.gradient(self._rise, 1 / _ZOOM, axis=1)
    variances = table.along(table.variances, self._path)
    self.shared = variances > 1e-3 * variances.max()

  def climbed(self, course: Course, sloping: bool) -> tuple[Course, float]:
    """Newton's method; returns the course, and its slope's standard error."""
    segment, span = course.segments(), self._table.centres[-1]
    design = self._design(course, sloping)
    for _ in range(30):
      pull, curvature = self._pulls(course)
      inverse = np.linalg.pinv(design.T * curvature.clip(0) @ design)
      step = inverse @ design.T @ pull
      size = np.abs(design @ step).max()
      step /= max(size, 1)
      slope = course.slope + sloping * step[-1] / span
      course = Course(course.levels + step[segment], float(slope))
      if size < 1e-4:
        break
    # How far the windows pull apart gives the error (a sandwich estimate).
    inverse = np.linalg.pinv(design.T * curvature @ design)
    count = max(self.shared.sum(), 1)
    spare = max(count - len(step), 0.5) / count
    influence = design @ inverse * pull[:, None] / np.sqrt(spare)
    errors = np.linalg.norm(design[self.shared] @ influence.T, axis=1)
    course = dataclasses.replace(course, error=float(errors.max(initial=0)))
    return course, float(np.linalg.norm(influence[:, -1])) / span

  def split(self, course: Course) -> Course | None:
    """Returns the course with one more jump, if drift is hiding one."""
    pull, curvature = self._pulls(course)
    rows = np.flatnonzero(self.shared & (curvature > 0.05 * curvature.max()))
    design = self._design(course, sloping=True)[rows]
    weight, spare = np.sqrt(curvature[rows]), len(rows) - design.shape[1] - 1
    best, surest = None, _SURE
    for row in rows[3:-2] if spare >= 6 else ():
      weighted = np.column_stack([design, rows >= row]) * weight[:, None]
      inverse, target = np.linalg.pinv(weighted), pull[rows] / weight
      noise = np.linalg.norm(target - weighted @ inverse @ target) / spare**0.5
      jump = inverse[-1] @ target
      certainty = abs(jump) / (noise * np.linalg.norm(inverse[-1]) + 1e-12)
      if certainty > surest and abs(jump) > LEAST_JUMP:
        levels = course.levels + jump * (self._table.rows >= row)
        best, surest = Course(levels, course.slope), certainty
    return best

  def _design(self, course: Course, sloping: bool) -> np.ndarray:
    """Returns how each unknown moves each window: levels, then the slope."""
    segment, centres = course.segments(), self._table.centres
    levels = np.eye(segment[-1] + 1)[segment]
    return (
      np.column_stack([levels, centres / centres[-1]]) if sloping else levels
    )

  def _pulls(self, course: Course) -> tuple[np.ndarray, np.ndarray]:
    """Returns each window's first and negated second derivative by its lag."""
    lags = course.levels + course.slope * self._table.centres - self._path
    at = (lags + _REACH) * _ZOOM
    nearest = np.round(at).astype(int)
    curvature = self._table.along(self._bend, nearest)
    rise = self._table.along(self._rise, nearest)
    return rise - curvature * (at - nearest) / _ZOOM, curvature
