"""Measures what moves in a video, apart from the camera itself."""

import cv2
import numpy as np

from videosync.sync import background
from videosync.sync.background import Gray, Points
from videosync.sync.cues import Cue, Times

# Lengths are in pixels of the working picture, whose area is in this range.
_AREA = (160 * 120, 480 * 288)
_CELL = 16  # Side of the cells over which the picture's change is pooled.
_POINTS = 64  # Tracked on whatever moves.
_RESEED_FRAMES = 4


class _Rows:
  """Arrays of one shape, end to end; a list of them would fragment memory."""

  def __init__(self) -> None:
    self._bytes = bytearray()

  def append(self, row: np.ndarray) -> None:
    self._bytes += row.tobytes()
    self._layout = np.dtype((row.dtype, row.shape))

  def array(self, kept: np.ndarray | None = None) -> np.ndarray:
    rows = np.frombuffer(self._bytes, self._layout)
    if kept is None or kept.all():
      return rows
    rows[: kept.sum()] = rows[kept]
    return rows[: kept.sum()]


class Motion:
  """Takes a video's frames one by one, and keeps about 2.5 KB of each."""

  def __init__(self) -> None:
    self._rng = np.random.default_rng(0)
    self._points = np.full((_POINTS, 2), np.nan, np.float32)
    self._activity = np.zeros(_POINTS, np.float32)  # Each one's recent speed.
    self._background = background.Background()
    self._wander = np.zeros(2)  # How far the view is from its recent mean.
    self._size: tuple[int, int] | None = None
    self._moves = _Rows()
    self._changes = _Rows()
    self._energies = _Rows()
    self._peaks: list[float] = []  # The most energy in a cell.
    self._stirs: list[float] = []  # Above 1, something moved.
    self._keyframes: list[bool] = []
    self._shakes = _Rows()

  def add(self, luma: Gray, keyframe: bool = False) -> None:
    first = self._size is None
    picture = self._scaled(luma)
    half = cv2.pyrDown(picture).astype(np.float32)
    if not first:
      self._compare(picture, half)
      self._keyframes.append(keyframe)
    self._picture, self._half = picture, half

  def subject(self, times_s: Times) -> list[Cue]:
    """Returns the cues in the scene's motion; none if nothing moved.

    Call it once, after the last frame: it works in place.
    """
    times_s, fresh = _without_repeats(times_s, np.array(self._peaks))
    moves, changes, energy = (
      rows.array(fresh) for rows in (self._moves, self._changes, self._energies)
    )
    stirs, keyframes = (
      np.array(self._stirs)[fresh],
      np.array(self._keyframes)[fresh],
    )
    # A keyframe redraws the whole picture, which would pass for a jolt.
    jolts = np.flatnonzero(keyframes[1:-1] & ~keyframes[:-2]) + 1
    energy[jolts] = energy[jolts - 1] / 2 + energy[jolts + 1] / 2
    # Without motion, what is left is the codec's rhythm, and two cameras of
    # one make share that. So frames far from any motion are blanked.
    stirs[jolts] = 0
    nearby = np.ones(15)
    if np.convolve(stirs > 1, nearby).max() < 4:
      return []
    moving = np.convolve(stirs > 0.6, nearby)[7:-7] >= 3
    moves[~moving] = changes[~moving] = energy[~moving] = 0
    periods = np.diff(times_s)[:, None]
    periods = (periods / np.median(periods)).astype(np.float32)
    sample = np.flatnonzero(moving)[:: moving.sum() // 256 + 1]
    floor = np.quantile(energy[sample].astype(float), 0.9)
    for start in range(0, len(energy), 1024):  # In place, to bound memory.
      rows = slice(start, start + 1024)
      level = energy[rows] / (periods[rows] * np.float32(floor + 0.1))
      energy[rows] = np.log1p(level) * periods[rows]
    return [
      Cue(times_s, moves, "points"),
      Cue(times_s, energy[..., None]),
      Cue(times_s, changes[..., None]),
    ]

  def camera(self, times_s: Times) -> list[Cue]:
    """Returns the cue in the camera's own motion; none if it stood still."""
    shakes = self._shakes.array()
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
    before, half_before = self._picture, self._half
    if light := background.relighting(_pooled(half_before), _pooled(half)):
      before = cv2.addWeighted(before, light[0], before, 0, light[1])
      half_before = half_before * light[0] + light[1]
    # One call tracks both kinds of point, except when the second is renewed.
    anchors, points = self._background.anchors(half_before), self._points
    reseeding = len(self._peaks) % _RESEED_FRAMES == 0
    both = anchors if reseeding else np.concatenate([anchors, points])
    tracked = _track(before, picture, both)
    shake = self._background.shake(tracked[: len(anchors)])
    change = background.unexplained(half_before, half, shake)
    after = tracked[len(anchors) :]
    if reseeding:
      self._reseed(change)
      after = _track(before, picture, points)

    corners = np.array([[0, 0], picture.shape[::-1]], np.float32)
    drift = background.carried(corners, shake) - corners
    self._shakes.append(drift)
    moves = after - background.carried(points, shake)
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
    self._peaks.append(energy.max())
    self._stirs.append(self._peaks[-1] / _motion_floor(noise))
    # A small subject has few cells, and the noise of the rest would swamp it.
    gain = energy**2 / (energy**2 + (3 * noise) ** 2 + 1e-9)
    root = np.copysign(np.sqrt(np.abs(pooled)), pooled)
    self._changes.append((root * gain).astype(np.float16))
    self._energies.append((energy * gain).astype(np.float16))

  def _reseed(self, change: np.ndarray) -> None:
    """Frees idle and crowded points, and puts free ones where things move."""
    points = self._points
    spots, energy = background.maxima(cv2.blur(change * change, (3, 3)), 4)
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


def _without_repeats(
  times_s: Times, peaks: np.ndarray
) -> tuple[Times, np.ndarray]:
  """Returns the times of the frames that are new, and which steps reach one.

  Encoders keep a constant rate by repeating frames, and that stutter would
  match another file's.
  """
  near = np.pad(peaks, 2)
  around = np.minimum(near[:-4] + near[1:-3], near[3:-1] + near[4:])
  lively = around > 10
  fresh = ~(lively & (peaks < around / 30))
  times_s = times_s[np.append(True, fresh)]
  if (~fresh).sum() > lively.sum() / 10 and len(times_s) > 7:
    # So many come from a change of rate, and the frames were evenly taken.
    times_s[3:-3] = np.convolve(times_s, np.ones(7) / 7, "valid")
  return times_s, fresh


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
