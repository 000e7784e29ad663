"""Finds how the lag runs through a table: level, sloping, or with jumps."""

import dataclasses

import numpy as np
from jaxtyping import Float, Int

from videosync.sync.correlation import Grid, Path, Table
from videosync.sync.similarity import SAMPLES_PER_FRAME

MAX_DRIFT = 0.015
LEAST_JUMP = 1.5 * SAMPLES_PER_FRAME  # Webcams jitter by less.
# The score that a stretch needs to claim a lag of its own. It is lower near
# the lag so far, where chance has few lags to choose from.
_NEAR, _NEAR_SCORE, _FAR_SCORE = 60 * SAMPLES_PER_FRAME, 5.0, 8.0


@dataclasses.dataclass(frozen=True)
class Course:
  """Window w lies at column `levels[w] + slope * centres[w]` of a table.

  Attributes:
    error: the standard error of that column, where it is largest.
  """

  levels: Float[np.ndarray, " windows"]
  slope: float
  error: float = np.inf

  def path(self, table: Table) -> Path:
    return np.round(self.levels + self.slope * table.centres).astype(int)

  def segments(self) -> Int[np.ndarray, " windows"]:
    """Numbers the stretches between jumps."""
    return np.cumsum(np.diff(self.levels, prepend=self.levels[0]) != 0)


def find(table: Table, allowed: np.ndarray) -> Course:
  """Returns the best course; more drift or jumps must earn their keep."""

  def merit(course: Course) -> float:
    score = _score(table, course.path(table)) * 0.95 ** course.segments()[-1]
    return 0.95 * score - 1 if course.slope else score

  slopes = dict.fromkeys([0.0, *_slopes(table)])
  return max((_with_jumps(table, s, allowed) for s in slopes), key=merit)


def _score(table: Table, path: Path) -> float:
  sums = (table.along(x, path).sum() for x in (table.products, table.variances))
  return float(table.score(next(sums), next(sums), len(path)))


def _favourites(products: Grid) -> tuple[np.ndarray, np.ndarray]:
  """Returns the middle and best column of runs of 1, 2, 4... windows."""
  middles, columns, width = [], [], 1
  while len(products):
    middles.append(np.arange(len(products)) + width // 2)
    columns.append(products.argmax(axis=1))
    products, width = products[width:] + products[:-width], 2 * width
  return np.concatenate(middles), np.concatenate(columns)


def _slopes(table: Table) -> list[float]:
  """Returns the best line's slope: overall, and in each half, lest it jump."""
  steps = int(MAX_DRIFT * table.centres[-1])
  slopes = np.arange(-steps, steps + 1) / table.centres[-1]
  half = len(table.rows) // 2
  best = np.full((3, len(slopes)), -np.inf)
  for middle, column in zip(*_favourites(table.products), strict=True):
    lines = column + slopes[:, None] * (table.centres - table.centres[middle])
    products = table.along(table.products, np.round(lines).astype(int))
    early, late = products[:, :half].sum(axis=1), products[:, half:].sum(axis=1)
    np.maximum(best, [early + late, early, late], out=best)
  return slopes[best.argmax(axis=1)].tolist()


def _with_jumps(table: Table, slope: float, allowed: np.ndarray) -> Course:
  """Starts from the best line, and moves stretches that clearly disagree."""
  count, middle = len(table.rows), table.centres.mean()
  shifts = np.round(slope * (table.centres - middle)).astype(int)
  products = table.sheared(table.products, shifts)
  variances = table.sheared(table.variances, shifts)
  line = table.score(products.sum(axis=0), variances.sum(axis=0), count)
  levels = np.full(count, np.where(allowed, line, -np.inf).argmax())
  rivals = np.unique(_favourites(products)[1])
  first, last = np.triu_indices(count + 1, min(2, count))

  def stretches(values: np.ndarray) -> np.ndarray:
    sums = np.pad(np.cumsum(values, axis=0, dtype=float), ((1, 0), (0, 0)))
    return sums[last] - sums[first]

  def scores(values: np.ndarray) -> np.ndarray:
    spread = stretches(variances[:, rivals])
    return table.score(stretches(values), spread, (last - first)[:, None])

  own = scores(products[:, rivals])
  # One burst of motion resembles many others, so no window may count for more
  # than 4 deviations, unless it is far past anything that chance gives.
  capped = np.minimum(products[:, rivals], 4 * np.sqrt(variances[:, rivals]))
  support = np.maximum(scores(capped), own / 4)
  for _ in range(count):
    gain = own - scores(products[table.rows, levels][:, None])
    distance = np.abs(rivals - levels[:, None])
    # A stretch that the lag so far leaves outside the overlap is unopposed.
    unopposed = (
      variances[table.rows, levels][:, None] < variances[:, rivals] / 2
    )
    far = (
      stretches((distance > _NEAR) | unopposed) > (last - first)[:, None] / 3
    )
    needed = np.where(far, _FAR_SCORE, _NEAR_SCORE)
    claims = (support > needed) & (gain > np.maximum(own / 3, _NEAR_SCORE - 1))
    claims &= stretches(distance <= LEAST_JUMP) == 0
    if not claims.any():
      break
    stretch, rival = np.unravel_index((gain * claims).argmax(), gain.shape)
    levels[first[stretch] : last[stretch]] = rivals[rival]

  # Scraps that are left at the old lag go with their nearest neighbour.
  segment = Course(levels, 0).segments()
  sums = [
    np.bincount(segment, x[table.rows, levels]) for x in (products, variances)
  ]
  strength = table.score(sums[0], sums[1], np.bincount(segment))[segment]
  kept = np.flatnonzero(strength >= min(_NEAR_SCORE - 1, strength.max()))
  levels = levels[kept[np.abs(table.rows[:, None] - kept).argmin(axis=1)]]
  return Course(levels - slope * middle, slope)
