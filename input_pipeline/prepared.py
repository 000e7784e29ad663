"""The prepared data set: a TFDS split of runs of frames, and an index to it."""

import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np
import tensorflow_datasets as tfds
from jaxtyping import UInt8

from input_pipeline import files, runs
from input_pipeline.errors import InputError
from input_pipeline.listing import Clip, Listing

FORMAT_VERSION = 1
_INDEX, _SPLIT = "videos.json", "runs"
# Few-shot videos and STMD's frames recur, so recent runs stay decoded.
_DECODED_BYTES = 128 << 20


@dataclasses.dataclass(frozen=True)
class EncodedVideo:
  clip: Clip
  length: int
  original_length: int
  fps: float
  runs: list[bytes]


class PreparedSet:
  """Random access to the frames of some or all of a prepared set's videos.

  Attributes:
    clips: the videos, which the other attributes follow.
    keys: equal for two videos, of any sets, whose stored frames are equal.
    lengths: in stored frames.
    original_lengths: before frames were skipped.
    rates: in frames a second.
  """

  def __init__(
    self, folder: Path, size: int, clips: Sequence[Clip] | None = None
  ):
    """Opens `folder`, to read `clips` (default: all) at `size`."""
    index = _read_index(folder)
    if index["size"] < size:
      raise InputError(
        f"{folder}: holds frames of {index['size']} px, and the model takes "
        f"{size}; prepare it again with --size={size}"
      )
    videos = index["videos"]
    if clips is not None:
      by_digest = {video["digest"]: video for video in videos}
      videos = [by_digest[clip.digest] for clip in clips]
    self.clips = tuple(clips or map(_clip, videos))
    self.keys = [(video["digest"], index["size"]) for video in videos]
    self.lengths: list[int] = [video["length"] for video in videos]
    self.original_lengths = [video["original_length"] for video in videos]
    self.rates: list[float] = [video["fps"] for video in videos]
    self._first_runs = [video["first_run"] for video in videos]
    self._size = size
    self._records = tfds.builder_from_directory(folder).as_data_source(_SPLIT)
    capacity = _DECODED_BYTES // (runs.LENGTH * size * size * 3)
    self._run = functools.lru_cache(capacity)(self._decode_run)

  def read(
    self, video: int, frames: Iterable[int]
  ) -> UInt8[np.ndarray, "T S S 3"]:
    """Returns a video's `frames`, decoding only the runs that hold them."""
    places = (divmod(int(frame), runs.LENGTH) for frame in frames)
    first = self._first_runs[video]
    return np.stack([self._run(first + run)[i] for run, i in places])

  def _decode_run(self, record: int) -> list[UInt8[np.ndarray, "S S 3"]]:
    frames = runs.decode(self._records[record]["frames"])
    if len(frames[0]) == self._size:
      return frames
    size = (self._size, self._size)
    return [cv2.resize(f, size, interpolation=cv2.INTER_AREA) for f in frames]


def is_prepared(folder: Path) -> bool:
  return (folder / _INDEX).exists() and (folder / "features.json").exists()


def local_copy(remote: Path) -> Path:
  """Copies a bucket's set into the cache, once: snippets are small reads."""
  if not is_prepared(remote):
    raise InputError(
      f"{remote}: holds no prepared set; write one there with `prepare`"
    )
  name = hashlib.sha256((remote / _INDEX).read_bytes()).hexdigest()[:24]
  folder = files.cache_folder() / "prepared" / name
  if not is_prepared(folder):
    with files.writing(folder) as partial:
      files.copy(remote, partial)
  return folder


def listing(folder: Path) -> Listing:
  index = _read_index(folder)
  clips = tuple(map(_clip, index["videos"]))
  return Listing(folder, tuple(index["classes"]), clips)


def write(
  folder: Path,
  videos: Iterable[EncodedVideo],
  classes: Sequence[str],
  size: int,
) -> None:
  """Stores `videos` in the new `folder`, holding one at a time."""
  folder.mkdir()
  identity = tfds.core.DatasetIdentity(
    name="vidalign_runs",
    version=tfds.core.Version(f"{FORMAT_VERSION}.0.0"),
    data_dir=str(folder),
    module_name=__name__,
  )
  features = tfds.features.FeaturesDict({
    "video": np.int64,
    "start": np.int64,
    "frames": tfds.features.Tensor(shape=(), dtype=np.bytes_),
  })  # fmt: skip
  info = tfds.core.DatasetInfo(builder=identity, features=features)
  writer = tfds.core.SequentialWriter(info, 50_000, file_format="array_record")
  writer.initialize_splits([_SPLIT])
  rows, first_run = [], 0
  for number, video in enumerate(videos):
    starts = itertools.count(0, runs.LENGTH)
    records = [
      {"video": number, "start": start, "frames": run}
      for start, run in zip(starts, video.runs, strict=False)
    ]
    writer.add_examples({_SPLIT: records})
    rows.append({
      "path": str(video.clip.path),
      "label": video.clip.label,
      "digest": video.clip.digest,
      "length": video.length,
      "original_length": video.original_length,
      "fps": video.fps,
      "first_run": first_run,
    })  # fmt: skip
    first_run += len(records)
  writer.close_all()
  index = {
    "size": size,
    "classes": classes,
    "videos": rows,
  }
  files.write_versioned(folder / _INDEX, FORMAT_VERSION, index)


def _read_index(folder: Path) -> dict:
  return files.read_versioned(folder / _INDEX, FORMAT_VERSION)


def _clip(video: dict) -> Clip:
  return Clip(Path(video["path"]), video["label"], video["digest"])
