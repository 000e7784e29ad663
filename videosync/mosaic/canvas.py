"""The mosaic's pixels: how many, and where each view lands on them."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from input_pipeline import video
from videosync.mosaic import views
from videosync.mosaic.views import Homography, Points, View

_LONGEST_SIDE = 32_000  # OpenCV's warps count pixels in 16 bits.


@dataclasses.dataclass(frozen=True)
class Canvas:
  """`scale` is its pixels for each of a view's: 1, unless it was too large."""

  size: video.Size
  from_plane: Homography
  scale: float

  def box(self, outline: Points, margin: int = 0) -> video.Region:
    """The pixels around an `outline`, that are on the canvas."""
    left, top = np.maximum(np.floor(outline.min(axis=0)) - margin, 0).astype(
      int
    )
    far = np.minimum(np.ceil(outline.max(axis=0)) + margin + 1, self.size)
    return int(left), int(top), int(far[0] - left), int(far[1] - top)


def lay_out(
  pieces: Sequence[View],
  poses: Mapping[int, Homography],
  megapixels: float,
  longest_side: int = _LONGEST_SIDE,
) -> Canvas:
  """Keeps the first view upright, unless a turn saves much empty canvas."""
  outlines = [views.transform(x, pieces[i].corners()) for i, x in poses.items()]
  points = np.concatenate(outlines)
  density = np.median([
    math.sqrt(math.prod(pieces[i].size) / views.area(outline))
    for i, outline in zip(poses, outlines, strict=True)
  ])  # fmt: skip

  def turned(degrees: float) -> tuple[Homography, Points]:
    turn = np.vstack(
      [cv2.getRotationMatrix2D((0, 0), degrees, density), (0, 0, 1)]
    )
    return turn, views.transform(turn, points)

  x, y = outlines[0][1] + outlines[0][2] - outlines[0][0] - outlines[0][3]
  upright = math.degrees(math.atan2(y, x))
  snug = cv2.minAreaRect(points.astype(np.float32))[2]
  choices = turned(upright), turned(upright + (snug - upright + 45) % 90 - 45)
  areas = [np.ptp(points, axis=0).prod() for _, points in choices]
  turn, points = choices[int(areas[1] < 0.85 * areas[0])]

  extent = np.ptp(points, axis=0)
  scale = min(
    1, math.sqrt(megapixels * 1e6 / extent.prod()), longest_side / extent.max()
  )
  # Even sides, which video needs.
  width, height = (max(2, int(n * scale / 2) * 2) for n in extent)
  left, top = points.min(axis=0) * scale + 0.5
  from_plane = views.shift(-left, -top) @ np.diag([scale, scale, 1]) @ turn
  return Canvas((width, height), from_plane, float(scale))


def warp(
  picture: np.ndarray, onto_canvas: Homography, box: video.Region, edge: int
) -> np.ndarray:
  """Returns what lands in `box`; `edge` is OpenCV's rule for the rest."""
  onto_box = views.shift(-box[0], -box[1]) @ onto_canvas
  return cv2.warpPerspective(picture, onto_box, box[2:], borderMode=edge)


def cover(outline: Points, box: video.Region) -> np.ndarray:
  """A mask of the pixels of `box` that are inside `outline`."""
  mask = np.zeros((box[3], box[2]), np.uint8)
  corners = np.round(16 * (outline - box[:2])).astype(np.int32)
  return cv2.fillConvexPoly(mask, corners, (255,), shift=4)


def inwardness(size: video.Size) -> np.ndarray:
  """Falls from 1 in a picture's middle to about 0 at its edges."""
  x, y = (
    1 - np.linspace(-1, 1, n + 2, dtype=np.float32)[1:-1] ** 2 for n in size
  )
  return y[:, None] * x
