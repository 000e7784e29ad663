"""The answer of `mosaic`, as objects, as JSON and in words."""

import dataclasses
from pathlib import Path
from typing import Any

from input_pipeline import video
from videosync.mosaic.views import Homography

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Piece:
  """A photo, or a video's `frame`, with a `homography` or else a `reason`.

  The homography takes its upright pixels to the mosaic's.
  """

  path: Path
  frame: int | None = None
  homography: Homography | None = None
  reason: str | None = None

  def to_json(self) -> dict[str, Any]:
    entry = {
      "path": str(self.path),
      "frame": self.frame,
      "homography": None
      if self.homography is None
      else self.homography.tolist(),
      "reason": self.reason,
    }
    return {name: value for name, value in entry.items() if value is not None}


@dataclasses.dataclass(frozen=True)
class Mosaic:
  """What was written to `path`.

  Attributes:
    scale: its pixels for each of a photo's; below 1 if the limit shrank it.
    error_px: the median miss of the fitted matches, in a photo's pixels.
    notes: what else the user should know, such as the moment that it shows.
  """

  path: Path
  size: video.Size
  scale: float
  error_px: float
  placed: list[Piece]
  left_out: list[Piece]
  notes: list[str]

  def to_json(self) -> dict[str, Any]:
    return {
      "format_version": FORMAT_VERSION,
      "size": list(self.size),
      "scale": self.scale,
      "error_px": self.error_px,
      "placed": [piece.to_json() for piece in self.placed],
      "left_out": [piece.to_json() for piece in self.left_out],
      "notes": self.notes,
    }

  def __str__(self) -> str:
    count = len(self.placed)
    lines = [
      f"{self.path}: {self.size[0]}x{self.size[1]} pixels, from {count} of "
      f"{count + len(self.left_out)} pictures, which agree to "
      f"{self.error_px:.2f} px."
    ]
    if self.scale < 1:
      lines.append(
        f"It is at {self.scale:.0%} of their scale; see --megapixels."
      )
    for piece in self.left_out:
      frame = "" if piece.frame is None else f", frame {piece.frame}"
      lines.append(f"Left out {piece.path}{frame}: {piece.reason}.")
    return "\n".join(lines + self.notes)
