"""Each video's keypoint file, in step with the frames that a run keeps."""

import dataclasses
import glob
from pathlib import Path

import numpy as np
from jaxtyping import Float
from ml_collections import ConfigDict

from input_pipeline import keypoints, takes, video
from input_pipeline.errors import InputError, Problems
from videosync.stmd.footage import Footage


@dataclasses.dataclass(frozen=True)
class Points:
  """For each video: its points in the crop's -1..1, and in picture widths."""

  in_crop: list[Float[np.ndarray, "T N 2"]]
  in_widths: list[Float[np.ndarray, "T N 2"]]


def read(data: ConfigDict, footage: Footage) -> Points:
  """Reads `data.keypoints`, which is laid out and named like `data.videos`."""
  videos, root = takes.resolve(data.videos), takes.resolve(data.keypoints)
  corner, far_corner = np.reshape(data.crop, (2, 2))
  points, problems = Points([], []), Problems()
  for clip, length in zip(
    footage.videos.clips, footage.videos.lengths, strict=True
  ):
    with problems.gather():
      path = _file_for(root / clip.path.relative_to(videos))
      pixels = _at_frames(path, footage.stride * np.arange(length)) + 0.5
      with video.Reader(clip.path) as reader:
        size = np.array(reader.size)
      points.in_crop.append(
        2 * (pixels / size - corner) / (far_corner - corner) - 1
      )
      points.in_widths.append(pixels / size[0])
  if len({xy.shape[1] for xy in points.in_crop}) > 1:
    problems.append(f"{root}: its files differ in their number of points")
  problems.raise_if_any()
  return points


def _file_for(path: Path) -> Path:
  """Finds cam1.csv, cam1_json or cam1DLC_x.h5 for cam1.mp4, never cam10.csv."""
  found = [
    other
    for other in path.parent.glob(f"{glob.escape(path.stem)}*")
    if keypoints.holds_keypoints(other)
    and not other.name[len(path.stem) :][:1].isdigit()
  ]
  if len(found) != 1:
    raise InputError(
      f"{path.parent}: expected one keypoint file whose name starts with "
      f"{path.stem}, found {len(found)}"
    )
  return found[0]


def _at_frames(path: Path, frames: np.ndarray) -> Float[np.ndarray, "T N 2"]:
  """Interpolates over gaps; a point that is never seen stays at the origin."""
  file = keypoints.read(path)
  columns = []
  for values in file.xy.reshape(len(file.xy), -1).T:
    seen = np.isfinite(values)
    columns.append(
      np.interp(frames, file.frames[seen], values[seen])
      if seen.any()
      else 0 * frames
    )
  return np.stack(columns, axis=1).reshape(len(frames), -1, 2)
