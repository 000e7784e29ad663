"""Picks and crops a video's frames, alike for training and for prediction."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8

from input_pipeline import sampling, video
from input_pipeline.errors import InputError

# About an hour at 30 fps. A longer gap between two frames is a broken clock.
_LONGEST_GAP = 100_000


@dataclasses.dataclass(frozen=True)
class Framing:
  """Which part of a picture is kept, as a square of `size` pixels.

  Attributes:
    size: the square's side.
    box: left, top, right and bottom as fractions of the picture, which is
      stretched to the square. None keeps the largest central square.
  """

  size: int
  box: tuple[float, ...] | None = None

  def crop(
    self, reader: video.Reader, frame: video.Frame
  ) -> UInt8[np.ndarray, "S S 3"]:
    width, height = reader.size
    x, y = ((1 - min(reader.size) / side) / 2 for side in (width, height))
    left, top, right, bottom = self.box or (x, y, 1 - x, 1 - y)
    width = round(self.size / (right - left))
    height = round(self.size / (bottom - top))
    x = min(round(left * width), width - self.size)
    y = min(round(top * height), height - self.size)
    pixels = reader.pixels(frame, (width, height))
    return pixels[y : y + self.size, x : x + self.size].copy()


def random_crop(
  clip: UInt8[np.ndarray, "T S S 3"], seed: int
) -> UInt8[np.ndarray, "T S S 3"]:
  """Enlarges one square, of 70% or more of the side, from every frame."""
  rng, size = np.random.default_rng(seed), clip.shape[1]
  side = round(size * rng.uniform(0.7, 1))
  top, left = rng.integers(0, size - side, 2, endpoint=True)
  squares = clip[:, top : top + side, left : left + side]
  return np.stack([cv2.resize(square, (size, size)) for square in squares])


def at_steady_rate(reader: video.Reader) -> tuple[float, Iterator[video.Frame]]:
  """Returns a rate, and the frame that is showing at each of its ticks.

  A dropped frame's place is held by the one before, so that an index means a
  time whether or not the file's rate varies.
  """
  decoded = iter(reader)
  head = list(itertools.islice(decoded, 12))
  fps = reader.fps
  if len(head) > 1:
    usual = 1 / float(np.median(np.diff([frame.time_s for frame in head])))
    if not 0.75 < usual / fps < 1.33:  # The header's rate is not the real one.
      fps = usual

  def ticks(frames: Iterator[video.Frame]) -> Iterator[video.Frame]:
    showing, count = next(frames), 0
    for frame in frames:
      repeats = math.ceil(frame.time_s * fps - 0.5) - count
      if repeats > _LONGEST_GAP:
        raise InputError(
          f"{reader.path}: its clock jumps from {showing.time_s:.0f} s to "
          f"{frame.time_s:.0f} s"
        )
      yield from itertools.repeat(showing, repeats)
      showing, count = frame, count + repeats
    yield showing

  return fps, ticks(itertools.chain(head, decoded))


def uniform_clip(
  path: Path, framing: Framing, count: int, length: int | None = None
) -> tuple[UInt8[np.ndarray, "T S S 3"], float]:
  """Returns `count` frames spread evenly over a video, and its duration.

  `length` is the video's number of frames. If it is not given, the header is
  believed until the frames show otherwise, which costs a second pass.
  """
  with video.Reader(path, threads=1) as reader:
    fps, frames = at_steady_rate(reader)
    length = length or max(1, round((reader.duration_s or 0) * fps))
    wanted, kept = sampling.uniform_frames(length, count).tolist(), {}
    for index, frame in enumerate(frames):
      if index in wanted:
        kept[index] = framing.crop(reader, frame)
  if index + 1 != length:
    return uniform_clip(path, framing, count, index + 1)
  return np.stack([kept[i] for i in wanted]), length / fps


def sliding_clips(
  path: Path, framing: Framing, count: int, window_s: float
) -> Iterator[tuple[UInt8[np.ndarray, "T S S 3"], float, float]]:
  """Yields clips of `window_s`, overlapping by half, with their start and end.

  Only one window is held. A video shorter than a window gives one clip.
  """
  period, hop = window_s / count, max(1, count // 2)
  window: list[np.ndarray] = []
  taken = 0
  with video.Reader(path) as reader:
    fps, frames = at_steady_rate(reader)
    waiting = None  # The last window is stretched to the end of the video.
    for ticks, frame in enumerate(frames, 1):
      while (taken + 0.5) * period < ticks / fps:
        window = [*window, framing.crop(reader, frame)][-count:]
        taken += 1
        if taken >= count and (taken - count) % hop == 0:
          if waiting:
            yield waiting
          waiting = np.stack(window), (taken - count) * period, taken * period
  if waiting is None:
    yield uniform_clip(path, framing, count, ticks)[0], 0.0, ticks / fps
    return
  if (taken - count) % hop:
    yield waiting
  yield np.stack(window), (taken - count) * period, ticks / fps
