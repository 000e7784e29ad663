"""Measures what moves in a video, apart from the camera itself."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from videosync.sync.cues import Cue, Times

Gray = UInt8[np.ndarray, "H W"]
Points = Float[np.ndarray, "N 2"]
Homography = Float[np.ndarray, "3 3"]

# Lengths are in pixels of the working picture, whose area is in this range.
_AREA = (160 * 120, 480 * 288)
_CELL = 16  # Side of the cells over which the picture's change is pooled.
_POINTS = 64  # Tracked on whatever moves.
_ANCHORS = 32  # Tracked on the background.
_RESEED_FRAMES = 4
_REANCHOR_FRAMES = 16
_STEADY = 0.05  # A camera that shifts less than this stands still.


class Motion:
  """Takes a video's frames one by one, and keeps about 2 KB of each."""

  def __init__(self) -> None:
    self._rng = np.random.default_rng(0)
    self._points = np.full((_POINTS, 2), np.nan, np.float32)
    self._activity = np.zeros(_POINTS, np.float32)  # Each one's recent speed.
    self._agreement = 0.0  # Recent share of anchors that moved as one.
    self._wander = np.zeros(2)  # How far the view is from its recent mean.
    self._size: tuple[int, int] | None = None
    self._moves: list[np.ndarray] = []
    self._changes: list[np.ndarray] = []
    self._energies: list[np.ndarray] = []
    self._stirs: list[float] = []  # Above 1, something moved.
    self._keyframes: list[bool] = []
    self._shakes: list[np.ndarray] = []

  def add(self, luma: Gray, keyframe: bool = False) -> None:
    self._keyframes.append(keyframe)
    first = self._size is None
    picture = self._scaled(luma)
    half = cv2.pyrDown(picture).astype(np.float32)
    if not first:
      self._compare(picture, half)
    self._picture, self._half = picture, half

  def subject(self, times_s: Times) -> list[Cue]:
    """Returns the cues in the scene's motion; none if nothing moved."""
    moves = np.array(self._moves)
    changes = np.array(self._changes)[..., None]
    energy = np.array(self._energies)[..., None]
    # A keyframe redraws the whole picture, which would pass for a jolt.
    keyframes = np.array(self._keyframes)
    jolts = np.flatnonzero(keyframes[2:-1] & ~keyframes[1:-2]) + 1
    energy[jolts] = energy[jolts - 1] / 2 + energy[jolts + 1] / 2
    # Without motion, what is left is the codec's rhythm, and two cameras of
    # one make share that. So frames far from any motion are blanked.
    stirs = np.array(self._stirs)
    stirs[jolts] = 0
    nearby = np.ones(15)
    if np.convolve(stirs > 1, nearby).max() < 4:
      return []
    moving = np.convolve(stirs > 0.6, nearby)[7:-7] >= 3
    moves[~moving] = changes[~moving] = energy[~moving] = 0
    periods = np.diff(times_s)[:, None, None]
    periods = (periods / np.median(periods)).astype(np.float32)
    sample = np.flatnonzero(moving)[:: moving.sum() // 256 + 1]
    floor = np.quantile(energy[sample].astype(float), 0.9)
    for start in range(0, len(energy), 1024):  # In place, to bound memory.
      rows = slice(start, start + 1024)
      level = energy[rows] / (periods[rows] * np.float32(floor + 0.1))
      energy[rows] = np.log1p(level) * periods[rows]
    return [
      Cue(times_s, moves, "points"),
      Cue(times_s, energy),
      Cue(times_s, changes),
    ]

  def camera(self, times_s: Times) -> list[Cue]:
    """Returns the cue in the camera's own motion; none if it stood still."""
    shakes = np.array(self._shakes)
    return (
      [Cue(times_s, shakes)] if shakes.any(axis=(1, 2)).mean() > 0.5 else []
    )

  def _scaled(self, luma: Gray) -> Gray:
    if self._size is None:
      scale = np.sqrt(np.clip(luma.size, *_AREA) / luma.size)
      # Halving is quick, so a size that it nearly reaches is kept.
      halved = 2.0 ** np.round(np.log2(scale))
      scale = halved if 0.85 < halved / scale < 1.1 else scale
      height, width = (max(round(n * scale), 2 * _CELL) for n in luma.shape)
      self._size = width, height
    while luma.shape[1] >= 2 * self._size[0] and len(luma) > 1:
      luma = cv2.resize(luma, (luma.shape[1] // 2, len(luma) // 2))
    return cv2.resize(luma, self._size)

  def _compare(self, picture: Gray, half: np.ndarray) -> None:
    if len(self._moves) % _REANCHOR_FRAMES == 0:
      self._anchors = _anchors(self._half)
    reseeding = len(self._moves) % _RESEED_FRAMES == 0
    points = self._points
    alive = np.isfinite(points[:, 0]) & (not reseeding)
    both = np.concatenate([self._anchors, points[alive]])
    tracked = _track(self._picture, picture, both)
    shake = self._shake(tracked[: len(self._anchors)])
    change = _change(self._half, half, shake)
    if reseeding:
      self._reseed(change)
      after = _track(self._picture, picture, points)
    else:
      after = np.full_like(points, np.nan)
      after[alive] = tracked[len(self._anchors) :]

    corners = np.array([[0, 0], picture.shape[::-1]], np.float32)
    drift = _carried(corners, shake) - corners
    self._shakes.append(drift)
    self._anchors = _carried(self._anchors, shake)
    moves = after - _carried(points, shake)
    self._moves.append(moves)
    speed = np.hypot(moves[:, 0], moves[:, 1])
    self._activity += 0.25 * (speed - self._activity)
    np.copyto(self._activity, speed, where=np.isnan(self._activity))
    self._points = after

    # Cells follow the scene through shake, and the camera through a pan.
    self._wander = 0.98 * self._wander + (drift[0] + drift[1]) / 4
    if (back := -self._wander.round()).any():
      shift = np.column_stack([np.eye(2), back])
      change = cv2.warpAffine(change, shift, change.shape[::-1])
    pooled, energy = _pooled(change), _pooled(change * change)
    noise = _noise(energy)
    self._stirs.append(energy.max() / _motion_floor(noise))
    # A small subject has few cells, and the noise of the rest would swamp it.
    gain = energy**2 / (energy**2 + (3 * noise) ** 2 + 1e-9)
    root = np.copysign(np.sqrt(np.abs(pooled)), pooled)
    self._changes.append((root * gain).astype(np.float16))
    self._energies.append((energy * gain).astype(np.float16))

  def _shake(self, after: Points) -> Homography | None:
    """Returns the background's motion; None if it has none, or is unseen."""
    found = np.isfinite(after[:, 0])
    before, after = self._anchors[found], after[found]
    shifts = np.sort(np.hypot(*(after - before).T))
    if len(shifts) < 8:
      return None
    memory = max(0.2, 1 / (len(self._moves) + 1))
    if shifts[len(shifts) * 2 // 5] < _STEADY:
      self._agreement += memory * (np.mean(shifts < 0.5) - self._agreement)
      return None
    rigid, inliers = cv2.estimateAffinePartial2D(
      before, after, ransacReprojThreshold=0.5, maxIters=50
    )
    share = 0 if rigid is None else inliers.sum() / len(found)
    self._agreement += memory * (share - self._agreement)
    if self._agreement < 1 / 3 or share < 0.2:
      return None  # The subject fills the picture.
    # A turning lens moves the picture's edges more than its middle.
    shake = np.vstack([rigid, [0, 0, 1]])
    for _ in range(2):
      errors = np.hypot(*(_carried(before, shake) - after).T)
      limit = 3 * np.sort(errors)[inliers.sum() // 2] + 0.01
      close = errors < limit
      if close.sum() < 12:
        break
      refined, _ = cv2.findHomography(before[close], after[close])
      shake = shake if refined is None else refined
    return shake

  def _reseed(self, change: np.ndarray) -> None:
    """Frees idle and crowded points, and puts free ones where things move."""
    points = self._points
    spots, energy = _maxima(cv2.blur(change * change, (3, 3)), 4)
    floor = max(_motion_floor(_noise(energy)) / 3, 0.01 * energy.max())
    alive = np.flatnonzero(np.isfinite(points[:, 0]))
    if len(alive):
      activity = self._activity[alive]
      alive = alive[activity >= 0.15 * np.sort(activity)[len(alive) * 3 // 4]]
    column, row = (points[alive] // 8).astype(int).T
    cells = (row * (change.shape[1] // 4) + column).clip(0, len(energy) - 1)
    cells, first = np.unique(cells, return_index=True)
    energy[cells] = 0
    free = np.ones(_POINTS, bool)
    free[alive[first]] = False
    points[free], self._activity[free] = np.nan, np.nan
    # A random share, so that the strongest subject does not take them all.
    moving = np.flatnonzero(energy > floor)
    claims = energy[moving] * self._rng.random(len(moving)) ** 2
    chosen = moving[np.argsort(-claims)[: free.sum()]]
    points[np.flatnonzero(free)[: len(chosen)]] = 2 * spots[chosen]


def _track(before: Gray, after: Gray, points: Points) -> Points:
  """Returns where `points` went, or NaN."""
  result = np.full_like(points, np.nan)
  if (alive := np.isfinite(points[:, 0])).any():
    moved, found, _ = cv2.calcOpticalFlowPyrLK(  # type: ignore[call-overload]
      before,
      after,
      points[alive],
      None,
      winSize=(8, 8),
      maxLevel=3,
      criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
    )
    result[alive] = np.where(found, moved, np.nan)
  return result


def _carried(points: Points, shake: Homography | None) -> Points:
  if shake is None:
    return points
  moved = points @ shake[:, :2].T + shake[:, 2]
  return (moved[:, :2] / moved[:, 2:]).astype(np.float32)


def _change(
  before: np.ndarray, after: np.ndarray, shake: Homography | None
) -> np.ndarray:
  """Returns what the shake does not explain between two half-size pictures."""
  if shake is not None:
    before = cv2.warpPerspective(
      before,
      shake * [[1, 1, 0.5], [1, 1, 0.5], [2, 2, 1]],
      after.shape[::-1],
      dst=after.copy(),
      borderMode=cv2.BORDER_TRANSPARENT,
    )
  # The least error in the shake, and a codec's, show on sharp edges; and a
  # dark subject should count like a bright one. So divide by the contrast.
  dx, dy = (cv2.Sobel(after + before, -1, *d) for d in ((1, 0), (0, 1)))
  contrast = cv2.blur(dx * dx + dy * dy, (3, 3))
  change = (after - before) / np.sqrt(1 + contrast / (contrast.mean() / 5 + 1))
  change = cv2.GaussianBlur(change, (3, 3), 0)
  change[:2] = change[-2:] = change[:, :2] = change[:, -2:] = 0
  return change


def _noise(energy: np.ndarray) -> float:
  """Returns the median, capped because a subject may fill the picture."""
  return min(np.partition(energy, len(energy) // 2)[len(energy) // 2], 6)


def _motion_floor(noise: float) -> float:
  """Returns the squared change that clears noise and a codec's rounding."""
  return 8 * noise + 1


def _pooled(half: np.ndarray) -> np.ndarray:
  scale = 2 / _CELL
  area = cv2.INTER_AREA
  return cv2.resize(half, None, fx=scale, fy=scale, interpolation=area).ravel()


def _anchors(half: np.ndarray) -> Points:
  """Returns good corners from all over the picture."""
  margin = min(half.shape) // 20 + 1
  corners = cv2.cornerMinEigenVal(half, 5)[margin:-margin, margin:-margin]
  cell = min(int(np.sqrt(corners.size / (1.5 * _ANCHORS))), *corners.shape)
  spots, strength = _maxima(corners, cell)
  return 2 * (spots[np.argsort(-strength)[:_ANCHORS]] + margin)


def _maxima(image: np.ndarray, cell: int) -> tuple[Points, np.ndarray]:
  """Returns the place and value of each square cell's maximum, row by row."""
  rows, columns = len(image) // cell, image.shape[1] // cell
  cells = image[: rows * cell, : columns * cell].reshape(rows, cell, -1, cell)
  cells = cells.swapaxes(1, 2).reshape(rows * columns, -1)
  best, index = cells.argmax(axis=1), np.arange(len(cells))
  x = index % columns * cell + best % cell
  y = index // columns * cell + best // cell
  return np.column_stack([x, y]).astype(np.float32), cells[index, best]
