"""A mosaic's pieces, and the coordinates in which they are compared.

A view's "unit" coordinates have their origin in its middle, and its corners at
a distance of 1, so no tolerance depends on the camera's resolution.
"""

import dataclasses
import math
import uuid
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float

from input_pipeline import video
from input_pipeline.photos import Photo

Homography = Float[np.ndarray, "3 3"]
Points = Float[np.ndarray, "N 2"]


@dataclasses.dataclass(frozen=True)
class View:
  """A photo, or a frame of the video at `path` that is kept as a photo."""

  path: Path
  photo: Photo
  frame: int | None = None

  @property
  def size(self) -> video.Size:
    return self.photo.size

  def to_unit(self, size: video.Size | None = None) -> Homography:
    """From the pixels of the view, scaled to `size`, to unit coordinates."""
    width, height = size or self.size
    x, y = np.divide(self.size, (width, height)) * 2 / math.hypot(*self.size)
    return np.array(
      [[x, 0, x * (1 - width) / 2], [0, y, y * (1 - height) / 2], [0, 0, 1]]
    )

  def corners(self) -> Points:
    """Of its outer edge, in unit coordinates."""
    signs = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    return signs * self.size / math.hypot(*self.size)

  def scaled(self, factor: float) -> video.Size:
    """Its size when shrunk by `factor`. It is never enlarged."""
    width, height = (max(1, round(n * min(1, factor))) for n in self.size)
    return width, height


def of_frame(
  scratch: Path, reader: video.Reader, number: int, frame: video.Frame
) -> View:
  """Keeps a video's frame on disk, so that memory does not grow with them."""
  kept = scratch / f"{uuid.uuid4().hex}.png"
  kept.write_bytes(
    cv2.imencode(".png", reader.pixels(frame)[..., ::-1])[1].data
  )
  return View(reader.path, Photo(kept, reader.size), number)


def transform(homography: Homography, points: Points) -> Points:
  moved = points @ homography[:, :2].T + homography[:, 2]
  return moved[:, :2] / moved[:, 2:]


def shift(x: float, y: float) -> Homography:
  return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def area(corners: Points) -> float:
  """It is negative for a mirror image."""
  return cv2.contourArea(corners.astype(np.float32), oriented=True)


def is_plausible(homography: Homography, corners: Points) -> bool:
  """Whether it keeps a view unmirrored, and well short of the horizon."""
  depths = corners @ homography[2, :2] + homography[2, 2]
  if (
    not np.isfinite(homography).all()
    or not (depths / depths.mean() > 0.3).all()
  ):
    return False
  return 1 / 25 < area(transform(homography, corners)) / area(corners) < 25
