"""Takes the camera's own doings out of a video: its shake and its exposure."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

Gray = UInt8[np.ndarray, "H W"]
Points = Float[np.ndarray, "N 2"]
Homography = Float[np.ndarray, "3 3"]

_ANCHORS = 32
_REANCHOR_FRAMES = 16
_STEADY = 0.05  # A camera that shifts by fewer pixels stands still.


class Background:
  """Follows the background by anchors: corners from all over the picture."""

  def __init__(self) -> None:
    self._frames = 0
    self._agreement = 0.0  # Recent share of anchors that moved as one.

  def anchors(self, half: np.ndarray) -> Points:
    """Returns the points to track out of the picture, given at half size."""
    if self._frames % _REANCHOR_FRAMES == 0:
      self._anchors = _corners(half)
    return self._anchors

  def shake(self, after: Points) -> Homography | None:
    """Returns the background's motion, given where the anchors went.

    That is None if the camera stood still, or the subject fills the picture.
    """
    self._frames += 1
    shake = self._fitted(after)
    self._anchors = carried(self._anchors, shake)
    return shake

  def _fitted(self, after: Points) -> Homography | None:
    found = np.isfinite(after[:, 0])
    before, after = self._anchors[found], after[found]
    shifts = np.sort(np.hypot(*(after - before).T))
    if len(shifts) < 8:
      return None
    memory = max(0.2, 1 / self._frames)
    if shifts[len(shifts) * 2 // 5] < _STEADY:
      self._agreement += memory * (np.mean(shifts < 0.5) - self._agreement)
      return None
    rigid, inliers = cv2.estimateAffinePartial2D(
      before, after, ransacReprojThreshold=0.5, maxIters=50
    )
    share = 0 if rigid is None else inliers.sum() / len(found)
    self._agreement += memory * (share - self._agreement)
    if self._agreement < 1 / 3 or share < 0.2:
      return None
    # A turning lens moves the picture's edges more than its middle.
    shake = np.vstack([rigid, [0, 0, 1]])
    for _ in range(2):
      errors = np.hypot(*(carried(before, shake) - after).T)
      limit = 3 * np.sort(errors)[inliers.sum() // 2] + 0.01
      close = errors < limit
      if close.sum() < 12:
        break
      refined, _ = cv2.findHomography(before[close], after[close])
      shake = shake if refined is None else refined
    return shake


def carried(points: Points, shake: Homography | None) -> Points:
  if shake is None:
    return points
  moved = points @ shake[:, :2].T + shake[:, 2]
  return (moved[:, :2] / moved[:, 2:]).astype(np.float32)


def relighting(
  before: Float[np.ndarray, " cells"], after: Float[np.ndarray, " cells"]
) -> tuple[float, float] | None:
  """Returns the gain and bias by which exposure or a lamp's flicker changed."""
  order, count = np.argsort(before), len(before) // 2
  halves = order[: 2 * count].reshape(2, count)  # The dark and the bright.
  dark, bright = before[halves[:, count // 2]]
  low, high = np.sort((after - before)[halves])[:, count // 2]
  if max(abs(low), abs(high)) < 0.3:
    return None
  slope = (high - low) / max(bright - dark, 16)
  return float(1 + slope), float(low - slope * dark)


def unexplained(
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
  both = after + before
  dx, dy = cv2.Sobel(both, -1, 1, 0), cv2.Sobel(both, -1, 0, 1)
  contrast = cv2.blur(dx * dx + dy * dy, (3, 3))
  usual = cv2.mean(contrast)[0] / 5 + 1
  change = (after - before) / np.sqrt(1 + contrast / usual)
  change = cv2.GaussianBlur(change, (3, 3), 0)
  change[:2] = change[-2:] = change[:, :2] = change[:, -2:] = 0
  return change


def maxima(image: np.ndarray, cell: int) -> tuple[Points, np.ndarray]:
  """Returns the place and value of each square cell's maximum, row by row."""
  rows, columns = len(image) // cell, image.shape[1] // cell
  blocks = image[: rows * cell, : columns * cell].reshape(rows, cell, -1, cell)
  cells = blocks.swapaxes(1, 2).reshape(rows * columns, -1)
  best, index = cells.argmax(axis=1), np.arange(len(cells))
  x = index % columns * cell + best % cell
  y = index // columns * cell + best // cell
  return np.column_stack([x, y]).astype(np.float32), cells[index, best]


def _corners(half: np.ndarray) -> Points:
  margin = min(half.shape) // 20 + 1
  corners = cv2.cornerMinEigenVal(half, 5)[margin:-margin, margin:-margin]
  cell = min(int(np.sqrt(corners.size / (1.5 * _ANCHORS))), *corners.shape)
  spots, strength = maxima(corners, cell)
  return 2 * (spots[np.argsort(-strength)[:_ANCHORS]] + margin)
