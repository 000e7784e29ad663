"""Writes a mosaic with a mark, by which it is told from a user's own picture.

So running a command again replaces it, and does not stitch it in.
"""

import zlib
from pathlib import Path

from PIL import ExifTags, Image

from input_pipeline.photos import Picture

MARK = "Stitched by vidalign"
_JPEG = {"quality": 92}
_OPTIONS: dict[str, dict] = {
  ".png": {"compress_level": 1, "compress_type": zlib.Z_RLE},
  ".jpg": _JPEG,
  ".jpeg": _JPEG,
}


def save(path: Path, picture: Picture) -> None:
  exif = Image.Exif()
  exif[ExifTags.Base.Software] = MARK
  options = _OPTIONS.get(path.suffix.lower(), {})
  Image.fromarray(picture).save(path, exif=exif.tobytes(), **options)


def is_mosaic(path: Path) -> bool:
  """A picture has the mark near its start, and a video near its end."""
  with path.open("rb") as file:
    start = file.read(4096)
    file.seek(max(0, path.stat().st_size - 4096))
    return MARK.encode() in start + file.read()
