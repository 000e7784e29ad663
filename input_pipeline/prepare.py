"""Decodes listed videos once, into a prepared set."""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from input_pipeline import (
  files,
  frames,
  listing,
  prepared,
  runs,
  threads,
  video,
)
from input_pipeline.errors import InputError, Problems
from input_pipeline.listing import Clip, Listing


@dataclasses.dataclass(frozen=True)
class Recipe:
  """What is stored of each video.

  Attributes:
    framing: the crop and size.
    stride: every `stride`-th frame is kept.
    exact: stores them without loss.
    test_frames: if set, only this many evenly spread frames are kept.
  """

  framing: frames.Framing
  stride: int = 1
  exact: bool = False
  test_frames: int = 0


def read_listing(
  origin: Path, root: str = "", names: Sequence[str] = ()
) -> Listing:
  """Lists a folder per class, a list file or a prepared set."""
  if files.in_bucket(origin):
    origin = prepared.local_copy(origin)
  if prepared.is_prepared(origin):
    return prepared.listing(origin)
  return listing.read(origin, root, names)


def check(clips: Listing, recipe: Recipe, problems: Problems) -> Listing:
  """Returns `clips` with their digests; unreadable ones go in `problems`."""
  if prepared.is_prepared(clips.origin):
    return clips
  folder = _cache_entry(clips, recipe)
  if prepared.is_prepared(folder):
    digests = [clip.digest for clip in prepared.listing(folder).clips]
  else:
    paths = [clip.path for clip in clips.clips]
    with problems.gather():
      threads.require_readable(paths)
    digests = list(
      threads.in_parallel(lambda path: _digest(path, files.stamp(path)), paths)
    )
  checked = tuple(
    dataclasses.replace(clip, digest=digest)
    for clip, digest in zip(clips.clips, digests, strict=True)
  )
  return dataclasses.replace(clips, clips=checked)


def open_set(checked: Listing, recipe: Recipe) -> prepared.PreparedSet:
  """Opens the clips that `check` returned, preparing them on first use."""
  folder = checked.origin
  if not prepared.is_prepared(folder):
    folder = _cache_entry(checked, recipe)
    if not prepared.is_prepared(folder):
      _write(checked, recipe, folder)
  return prepared.PreparedSet(folder, recipe.framing.size, checked.clips)


def export(origin: str, out: str, size: int, root: str = "") -> str:
  """The `prepare` command: writes the set to `out`, and describes it."""
  folder, recipe = files.locate(out), Recipe(frames.Framing(size))
  if not 16 <= size <= 2048:
    raise InputError(f"--size: expected 16 to 2048 pixels, got {size}")
  files.require_empty(folder)
  problems = Problems()
  clips = check(listing.read(Path(origin), root), recipe, problems)
  problems.raise_if_any()
  megabytes = _write(clips, recipe, folder) / 1e6
  return (
    f"{out}: {len(clips.clips)} videos in {len(clips.classes)} classes, "
    f"{megabytes:.1f} MB"
  )


def bytes_to_add(clips: Listing, recipe: Recipe) -> int:
  """Estimates what `open_set` would add to the cache, from three videos."""
  if any(
    map(prepared.is_prepared, (clips.origin, _cache_entry(clips, recipe)))
  ):
    return 0
  sample = clips.clips[:: math.ceil(len(clips.clips) / 3)]
  sizes = [sum(map(len, _encode(clip, recipe).runs)) for clip in sample]
  return round(np.mean(sizes) * len(clips.clips))


def _write(clips: Listing, recipe: Recipe, folder: Path) -> int:
  """Returns the set's size in bytes."""
  videos = threads.in_parallel(
    lambda clip: _encode(clip, recipe), clips.clips, f"Preparing {clips.origin}"
  )
  with files.writing(folder) as partial:
    prepared.write(partial, videos, clips.classes, recipe.framing.size)
    return sum(path.stat().st_size for path in partial.iterdir())


def _encode(clip: Clip, recipe: Recipe) -> prepared.EncodedVideo:
  def compress(pixels: Iterator[np.ndarray]) -> list[bytes]:
    parts = iter(lambda: list(itertools.islice(pixels, runs.LENGTH)), [])
    return [runs.encode(np.stack(part), recipe.exact) for part in parts]

  if count := recipe.test_frames:
    pixels, seconds = frames.uniform_clip(clip.path, recipe.framing, count)
    encoded = compress(iter(pixels))
    return prepared.EncodedVideo(clip, count, count, count / seconds, encoded)
  with video.Reader(clip.path, threads=1) as reader:
    fps, steady = frames.at_steady_rate(reader)
    counter = itertools.count()
    encoded = compress(
      recipe.framing.crop(reader, frame)
      for frame in steady
      if next(counter) % recipe.stride == 0
    )
  total = next(counter)
  kept = math.ceil(total / recipe.stride)
  return prepared.EncodedVideo(clip, kept, total, fps / recipe.stride, encoded)


def _cache_entry(clips: Listing, recipe: Recipe) -> Path:
  """Names a folder that changes whenever a file or the recipe does."""
  key = hashlib.sha256(repr((prepared.FORMAT_VERSION, recipe)).encode())
  for clip in clips.clips:
    key.update(ascii((clip.path.resolve(), files.stamp(clip.path))).encode())
  return files.cache_folder() / "prepared" / key.hexdigest()[:24]


@functools.cache  # A sweep asks again for each of its runs.
def _digest(path: Path, stamp: object) -> str:
  with contextlib.suppress(OSError), path.open("rb") as file:
    return hashlib.file_digest(file, "sha256").hexdigest()[:32]
  return ""  # The file is reported as unreadable.
