"""A run's synchronised videos: checked, prepared, and freed of background."""

import dataclasses
import hashlib
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from jaxtyping import UInt8
from ml_collections import ConfigDict

from input_pipeline import (
  frames,
  prepare,
  sampling,
  takes,
  threads,
  video,
)
from input_pipeline.errors import InputError, Problems
from input_pipeline.listing import Listing
from input_pipeline.prepared import PreparedSet
from videosync.stmd.timeline import Timeline

Picture = UInt8[np.ndarray, "S S 3"]
BACKGROUND_FRAMES = 100
_ADVICE = "`sync --trim` writes videos of one length and rate"


@dataclasses.dataclass(frozen=True)
class Footage:
  """`backgrounds` are the medians of each video's training frames."""

  videos: PreparedSet
  timeline: Timeline
  backgrounds: list[Picture]
  subtract_background: bool
  stride: int

  @property
  def fps(self) -> float:
    return self.videos.rates[0]

  def digest(self) -> str:
    content = [
      [self.videos.clips[i].digest for i in take]
      for take in self.timeline.takes
    ]
    return hashlib.sha256(ascii(content).encode()).hexdigest()

  def raw(self, number: int, frame: int) -> Picture:
    return self.videos.read(number, [frame])[0]

  def read(self, number: int, frame: int) -> Picture:
    """A frame as the model sees it."""
    picture = self.raw(number, frame)
    if not self.subtract_background:
      return picture
    return cv2.absdiff(picture, self.backgrounds[number])

  def read_all(self) -> Iterator[Picture]:
    for number, length in enumerate(self.videos.lengths):
      yield from (self.read(number, frame) for frame in range(length))

  def by_video(self, rows: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Splits what was worked out from `read_all`."""
    return np.split(np.stack(list(rows)), np.cumsum(self.videos.lengths)[:-1])


def framing(data: ConfigDict) -> frames.Framing:
  return frames.Framing(data.size, tuple(data.crop))


def median(pictures: UInt8[np.ndarray, "T S S 3"]) -> Picture:
  return np.median(pictures, axis=0).round().astype(np.uint8)


def open_footage(config: ConfigDict) -> Footage:
  """Prepares `data.videos` on first use, or names all that is wrong."""
  data, k = config.data, config.head.max_offset
  if not data.videos:
    raise InputError("data.videos: not set; give --config.data.videos=FOLDER")
  listing = takes.read(takes.resolve(data.videos))
  stride = data.stride or _automatic_stride(listing, k)
  # Lossy runs would pulse in step in every camera, and give the offset away.
  recipe = prepare.Recipe(framing(data), stride, exact=True)
  problems = Problems()
  listing = prepare.check(listing, recipe, problems)
  problems.raise_if_any()
  videos = prepare.open_set(listing, recipe)

  problems += (f"{p}; {_ADVICE}" for p in takes.mismatches(videos, stride))
  timeline = Timeline.split(
    takes.group(videos.clips),
    videos.lengths,
    data.val_fraction,
    data.test_fraction,
    k,
  )
  problems += (
    f"{videos.clips[first].path}: its {videos.lengths[first]} frames at stride "
    f"{stride} are too few for head.max_offset={k}: training, validation and "
    f"test each need {3 * k}"
    for first, *_ in timeline.short_takes()
  )
  problems.raise_if_any()

  backgrounds = [
    median(
      videos.read(i, sampling.uniform_frames(len(train), BACKGROUND_FRAMES))
    )
    for i, train in sorted(timeline.frames("train").items())
  ]
  return Footage(
    videos, timeline, backgrounds, data.subtract_background, stride
  )


def _automatic_stride(listing: Listing, max_offset: int) -> int:
  """Aims at 30 fps, so that a clip holds motion, but keeps 24K frames."""
  threads.require_readable([clip.path for clip in listing.clips])
  strides = []
  for first, *_ in takes.group(listing.clips):
    with video.Reader(listing.clips[first].path) as reader:
      length = (reader.duration_s or 0) * reader.fps
      strides.append(
        min(round(reader.fps / 30), int(length / (24 * max_offset)))
      )
  return max(1, min(strides))
