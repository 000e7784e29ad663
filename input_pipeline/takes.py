"""Synchronised videos: one folder of cameras, or a folder of such takes."""

import math
from pathlib import Path

from input_pipeline import cube_sphere, video
from input_pipeline.errors import InputError, Problems
from input_pipeline.listing import Clip, Listing
from input_pipeline.prepared import PreparedSet


def resolve(name: str) -> Path:
  return (
    cube_sphere.folder()
    if name == cube_sphere.NAME
    else Path(name).expanduser()
  )


def read(folder: Path) -> Listing:
  """Lists the videos under `folder`, each labelled with its take's folder."""
  if not folder.is_dir():
    raise InputError(f"{folder}: no such folder")
  clips = tuple(Clip(path, str(path.parent)) for path in video.find(folder))
  if not clips:
    raise InputError(f"{folder}: holds no videos")
  names = tuple(dict.fromkeys(clip.label for clip in clips))
  Problems(
    f"{clips[take[0]].label}: holds one video, and a take needs two or more"
    for take in group(clips)
    if len(take) < 2
  ).raise_if_any()
  return Listing(folder, names, clips)


def group(clips: tuple[Clip, ...]) -> list[list[int]]:
  """Returns the numbers of each take's videos."""
  takes: dict[str, list[int]] = {}
  for number, clip in enumerate(clips):
    takes.setdefault(clip.label, []).append(number)
  return list(takes.values())


def mismatches(videos: PreparedSet, stride: int) -> Problems:
  """Names videos that differ from their take in length, or from any in rate."""
  problems, paths = Problems(), [clip.path for clip in videos.clips]
  for path, rate in zip(paths, videos.rates, strict=True):
    if not math.isclose(rate, videos.rates[0], rel_tol=5e-4):
      problems.append(
        f"{path}: runs at {rate * stride:.5g} fps, and {paths[0]} at "
        f"{videos.rates[0] * stride:.5g}"
      )
  lengths = videos.original_lengths
  for first, *others in group(videos.clips):
    problems += [
      f"{paths[i]}: has {lengths[i]} frames, and {paths[first]} has "
      f"{lengths[first]}"
      for i in others
      if lengths[i] != lengths[first]
    ]
  return problems
