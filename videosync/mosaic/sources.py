"""From the files that were named to the views that will be stitched."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from input_pipeline import chapters, photos, threads, video
from input_pipeline.errors import InputError, Problems
from videosync.mosaic import keyframes, output
from videosync.mosaic.result import Piece
from videosync.mosaic.views import View

if TYPE_CHECKING:
  from videosync.sync.result import Result

MOST_VIEWS = 2000


@dataclasses.dataclass(frozen=True)
class Plan:
  """What to stitch. With a `timing`, the views are a movie's key frames."""

  views: list[View]
  notes: list[str] = dataclasses.field(default_factory=list)
  left_out: list[Piece] = dataclasses.field(default_factory=list)
  timing: "Result | None" = None


def find(names: Sequence[str | os.PathLike[str]]) -> list[Path]:
  """Lists files, and folders' photos or else their videos, each once."""
  found: dict[Path, Path] = {}
  for path in map(Path, names):
    paths = [path]
    if path.is_dir():
      paths = _inputs(path, photos.SUFFIXES) or _inputs(path, video.SUFFIXES)
    if not paths:
      raise InputError(f"{path}: holds no photos or videos")
    found |= {each.resolve(): each for each in paths}
  require_few(len(found))
  return list(found.values())


def _inputs(folder: Path, suffixes: frozenset[str]) -> list[Path]:
  return [p for p in video.find(folder, suffixes) if not output.is_mosaic(p)]


def are_videos(paths: Sequence[Path]) -> bool:
  kinds = {path.suffix.lower() in video.SUFFIXES: path for path in paths}
  if len(kinds) > 1:
    raise InputError(
      f"{kinds[False]} and {kinds[True]}: give photos or videos, not both"
    )
  return True in kinds


def require_few(count: int) -> None:
  if count > MOST_VIEWS:
    raise InputError(
      f"more than the limit of {MOST_VIEWS} photos or key frames"
    )


def of_photos(paths: Iterable[Path]) -> list[View]:
  """In the order of their names, so that the given order changes nothing."""
  pieces, problems = [], Problems()
  for path in sorted(paths, key=lambda path: (path.name, path)):
    with problems.gather():
      pieces.append(View(path, photos.read(path)))
  problems.raise_if_any()
  return pieces


def of_flights(paths: Sequence[Path], scratch: Path) -> list[View]:
  """Every video's key frames."""

  def pick(path: Path) -> list[View]:
    with video.Reader(path) as reader:
      picked = keyframes.pick(reader, scratch)
      return list(itertools.islice(picked, MOST_VIEWS + 1))

  pieces = list(itertools.chain(*threads.in_parallel(pick, paths)))
  require_few(len(pieces))
  return pieces


def is_one_recording(paths: Sequence[Path]) -> bool:
  return len(chapters.group(paths)) == 1
