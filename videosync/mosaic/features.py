"""What matching needs of a view: keypoints to find it, texture to pin it."""

import dataclasses
import math
from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from input_pipeline.photos import Picture
from videosync.mosaic import views
from videosync.mosaic.views import Points, View

# From a picture to its keypoints, the strongest first, and their descriptors.
Detector = Callable[[Picture], tuple[Points, Float[np.ndarray, "N D"]]]
# Keypoints only have to find a pair, so they come from a small picture.
_TEXTURE_PIXELS, COARSE_PIXELS, FINE_PIXELS = 1.3e6, 0.14e6, 0.5e6
_PIXELS_A_KEYPOINT, _THUMBNAIL_PIXELS = 155, 0.03e6


def sift(picture: Picture) -> tuple[Points, Float[np.ndarray, "N D"]]:
  finder = cv2.SIFT.create(
    picture[..., 0].size // _PIXELS_A_KEYPOINT, contrastThreshold=0.02
  )
  grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
  found, descriptors = finder.detectAndCompute(grey, None)
  if not found:
    return np.zeros((0, 2)), np.zeros((0, 128), np.float32)
  order = np.argsort([-point.response for point in found], kind="stable")
  return np.array([found[i].pt for i in order]), np.sqrt(descriptors[order])


@dataclasses.dataclass(frozen=True)
class Features:
  """A view, reduced to a megabyte or two.

  Attributes:
    texture: its detail at an even contrast, whatever the exposure.
    keypoints: in unit coordinates.
    descriptors: of length 1.
    thumbnail: for exposure and seams.
  """

  view: View
  texture: UInt8[np.ndarray, "H W"]
  keypoints: Points
  descriptors: Float[np.ndarray, "N D"]
  thumbnail: Picture

  def to_unit(self) -> views.Homography:
    """From the texture's pixels."""
    return self.view.to_unit((self.texture.shape[1], len(self.texture)))


def working_size(view: View) -> tuple[int, int]:
  """A half, a quarter or so of its size, which a JPEG decodes to directly."""
  halvings = math.ceil(math.log(math.prod(view.size) / _TEXTURE_PIXELS, 4))
  return view.scaled(2.0**-halvings)


def even_texture(picture: Picture) -> UInt8[np.ndarray, "H W"]:
  grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
  detail = cv2.GaussianBlur(grey, (3, 3), 0) - cv2.blur(grey, (21, 21))
  contrast = cv2.blur(np.abs(detail), (21, 21)) + 3
  return np.clip(128.5 + 40 * detail / contrast, 0, 255).astype(np.uint8)


def describe(
  view: View,
  picture: Picture,
  detector: Detector,
  pixels: float = COARSE_PIXELS,
) -> Features:
  """`picture` is at the `working_size`; keypoints are found in `pixels`."""
  size = view.scaled(math.sqrt(pixels / math.prod(view.size)))
  small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
  points, descriptors = detector(small)
  lengths = np.linalg.norm(descriptors, axis=1, keepdims=True) + 1e-9
  thumbnail = view.scaled(math.sqrt(_THUMBNAIL_PIXELS / math.prod(view.size)))
  return Features(
    view,
    even_texture(picture),
    views.transform(view.to_unit(size), points),
    (descriptors / lengths).astype(np.float32),
    cv2.resize(small, thumbnail, interpolation=cv2.INTER_AREA),
  )
