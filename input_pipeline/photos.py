"""Reads photos as a viewer shows them, no larger than they are needed."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageOps

from input_pipeline import video
from input_pipeline.errors import InputError

SUFFIXES = frozenset(
  {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
)
# Pillow goes by content, and hands some other formats to outside programs.
_FORMATS = ("BMP", "JPEG", "PNG", "TIFF", "WEBP")
_MOST_PIXELS = 120_000_000

Picture = UInt8[np.ndarray, "H W 3"]


@dataclasses.dataclass(frozen=True)
class Photo:
  """`size` is upright, and `place` is the latitude and longitude in degrees."""

  path: Path
  size: video.Size
  place: tuple[float, float] | None = None

  def pixels(self, size: video.Size) -> Picture:
    """Returns the upright RGB picture, scaled to `size`."""
    with _open(self.path) as image:
      # A JPEG decodes faster at a fraction of its size; a whole one is exact.
      whole = math.gcd(*self.size, 8)
      while whole > 1 and self.size[0] < whole * size[0]:
        whole //= 2
      image.draft(None, (image.width // whole, image.height // whole))
      ImageOps.exif_transpose(image, in_place=True)
      if image.mode.startswith("I;16"):
        image = image.point(lambda level: level / 257)
      picture = np.asarray(image.convert("RGB"))
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def read(path: Path) -> Photo:
  """Reads the header alone."""
  with _open(path) as image:
    (width, height), exif = image.size, image.getexif()
    if width * height > _MOST_PIXELS:
      raise Image.DecompressionBombError
    if image.mode in ("I", "F"):
      raise InputError(f"{path}: has 32-bit pixels; save it with 8 or 16")
    turned = exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    if turned and image.format != "TIFF":  # Pillow has turned a TIFF already.
      width, height = height, width
    return Photo(path, (width, height), _place(exif))


def _place(exif: Image.Exif) -> tuple[float, float] | None:
  gps, tags = exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPS

  def degrees(value: int, side: int) -> float:
    angle = sum(float(x) / 60**i for i, x in enumerate(gps[value]))
    return -angle if gps.get(side) in ("S", "W") else angle

  try:
    place = (
      degrees(tags.GPSLatitude, tags.GPSLatitudeRef),
      degrees(tags.GPSLongitude, tags.GPSLongitudeRef),
    )
  except (KeyError, TypeError, ValueError, ZeroDivisionError):
    return None
  # Cameras that have no fix write zeros, or 0/0.
  return place if any(place) and math.isfinite(sum(place)) else None


@contextlib.contextmanager
def _open(path: Path) -> Iterator[Image.Image]:
  if not path.is_file():
    raise InputError(f"{path}: no such file")
  try:
    with Image.open(path, formats=_FORMATS) as image:
      yield image
  except Image.DecompressionBombError as error:
    raise InputError(
      f"{path}: is past the limit of {_MOST_PIXELS // 10**6} megapixels"
    ) from error
  except Image.UnidentifiedImageError as error:
    raise InputError(f"{path}: not a {', '.join(_FORMATS)} picture") from error
  except (OSError, SyntaxError) as error:
    raise InputError(f"{path}: cannot be read: {error}") from error
