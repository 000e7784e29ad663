"""Reads video files as a player shows them, and writes plain ones."""

import dataclasses
import itertools
import logging
import os
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from jaxtyping import UInt8

from input_pipeline.errors import InputError

SUFFIXES = frozenset({
  ".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".h264", ".h265", ".m2ts",
  ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv",
  ".ts", ".vob", ".webm", ".wmv", ".y4m",
})  # fmt: skip
# FFmpeg goes by content, and its playlist formats open other files and
# addresses. These hold their own frames.
_FORMATS = (
  "asf,avi,dv,flv,gif,h264,hevc,m4v,matroska,mov,mpeg,mpegts,mpegvideo,mxf,"
  "ogg,yuv4mpegpipe"
)

# Layouts whose first plane is the brightness, a byte a pixel.
_PLAIN_LUMA = frozenset(
  {"gray", "nv12", "yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p"}
)

MOST_PIXELS = 8192 * 8192  # Twice an 8K frame.

Size = tuple[int, int]  # Width, height.
Region = tuple[int, int, int, int]  # Left, top, width, height.


@dataclasses.dataclass(frozen=True)
class Frame:
  """A decoded frame, which `Reader.pixels` converts only if it is wanted."""

  time_s: float  # From the file's first frame.
  raw: av.VideoFrame


class Reader:
  """One pass over a video's frames, upright and at their true times.

  Attributes:
    size: of the first frame, upright and with square pixels.
    fps: the nominal rate. Frames may be dropped: trust `Frame.time_s`.
    duration_s: the header's claim, if it makes one.
    start_s: the first frame's time on the clock that the file's sound shares.
    damage: after the pass, what was wrong with a file that was read in part.
  """

  def __init__(
    self, path: str | os.PathLike[str], threads: int = 0, rough: bool = False
  ):
    """Opens `path`, to decode it with `threads` threads (0: every core).

    A reader that will shrink large frames can be `rough`: those that no other
    frame builds on are then not deblocked, which saves a tenth of the time.
    """
    self.path = Path(path)
    self.damage: str | None = None
    self._container = open_container(self.path)
    self._reformatter = av.video.reformatter.VideoReformatter()
    try:
      self._start(threads, rough)
    except InputError:
      self._container.close()
      raise

  def _start(self, threads: int, rough: bool) -> None:
    cover_art = av.stream.Disposition.attached_pic
    streams = self._container.streams.video
    stream = next((s for s in streams if not s.disposition & cover_art), None)
    if stream is None:
      raise InputError(f"{self.path}: holds no video stream")
    if stream.codec_context is None:
      raise InputError(f"{self.path}: its video codec is unknown")
    width, height = stream.codec_context.width, stream.codec_context.height
    if width * height > MOST_PIXELS:
      raise InputError(
        f"{self.path}: its frames are {width}x{height}; the limit is "
        f"{MOST_PIXELS // 10**6} megapixels"
      )
    stream.codec_context.thread_type = "AUTO"
    stream.codec_context.thread_count = threads
    if rough and stream.codec_context.height >= 720:
      stream.codec_context.options = {"skip_loop_filter": "noref"}
    self.fps = float(stream.guessed_rate or stream.average_rate or 25)
    self.duration_s: float | None = None
    if stream.duration:
      self.duration_s = float(stream.duration * stream.time_base)
    elif self._container.duration and len(self._container.streams) == 1:
      self.duration_s = self._container.duration / av.time_base

    decoded = self._decode(stream)
    first = next(decoded, None)
    if first is None:
      raise InputError(f"{self.path}: no frame can be decoded")
    self._decoded = itertools.chain([first], decoded)
    self.start_s: float = first.time or 0.0
    self._turns = round(first.rotation / 90) % 4
    width = round(first.width * float(stream.sample_aspect_ratio or 1))
    self.size = self._turned((width, first.height))

  def __enter__(self) -> Self:
    return self

  def __exit__(self, *_: object) -> None:
    self._container.close()

  def __iter__(self) -> Iterator[Frame]:
    # AVI has no presentation times, and FFmpeg's guesses are out of order.
    stamp_name = "dts" if self._container.format.name == "avi" else "pts"
    period, origin, previous = 1 / self.fps, None, -1 / self.fps
    for raw in self._decoded:
      time_s = previous + period
      if (stamp := getattr(raw, stamp_name)) is not None:
        clock = float(stamp * raw.time_base)
        if origin is None or clock - origin < previous - 1:
          origin = clock - time_s  # The first frame, or the clock restarted.
        time_s = max(clock - origin, previous + period / 100)
      yield Frame(time_s, raw)
      previous = time_s
    end_s = previous + max(period, float(raw.duration * (raw.time_base or 0)))
    if (self.duration_s or 0) - end_s > max(4 * period, 0.02 * end_s):
      self.damage = f"is cut short, at {end_s:.2f} of {self.duration_s:.2f} s"
    if self.damage:
      logging.warning("%s %s; using what can be read.", self.path, self.damage)

  def pixels(
    self, frame: Frame, size: Size | None = None, layout: str = "rgb24"
  ) -> UInt8[np.ndarray, "H W *C"]:
    """Returns `frame` upright, scaled to `size`, as "rgb24" or "gray"."""
    width, height = self._turned(size or self.size)
    scaled = self._reformatter.reformat(
      frame.raw,
      width,
      height,
      layout,
      # Without exact rounding the picture darkens by a level, which is much
      # in a dark video.
      interpolation=_AREA if layout == "gray" else _AREA | _EXACT,
      dst_color_range="JPEG",
      threads=1,
    )
    return np.ascontiguousarray(np.rot90(scaled.to_ndarray(), self._turns))

  def luma(
    self, frame: Frame, region: Region | None = None
  ) -> UInt8[np.ndarray, "H W"]:
    """Returns the brightness of a `region` of the upright picture, as stored.

    It is not turned, scaled or, for most codecs, even copied: this is for
    measuring motion, at a fraction of the cost of `pixels`.
    """
    raw = frame.raw
    if raw.format.name not in _PLAIN_LUMA:
      raw = self._reformatter.reformat(raw, format="gray", threads=1)
    rows = np.frombuffer(raw.planes[0], np.uint8)
    stored = rows.reshape(-1, raw.planes[0].line_size)[:, : raw.width]
    if region is None:
      return stored
    upright = np.rot90(stored, self._turns)
    scale = np.tile(np.divide(upright.shape[::-1], self.size), 2)
    left, top, width, height = np.round(region * scale).astype(int)
    part = upright[top : top + height, left : left + width]
    return np.rot90(part, -self._turns)

  def _turned(self, size: Size) -> Size:
    return (size[1], size[0]) if self._turns % 2 else size

  def _decode(self, stream: Any) -> Iterator[av.VideoFrame]:
    try:
      for packet in self._container.demux(stream):
        try:
          yield from packet.decode()
        except av.FFmpegError:
          self.damage = "has damaged frames"
    except av.FFmpegError:
      self.damage = "has a damaged end"


_FLAGS = av.video.reformatter.Interpolation
_AREA = _FLAGS.AREA
_EXACT = _FLAGS.ACCURATE_RND | _FLAGS.FULL_CHR_H_INT


def open_container(path: Path) -> av.container.InputContainer:
  """Opens a local media file, or raises an InputError that says why not."""
  if not path.is_file():
    raise InputError(f"{path}: no such file")
  if not path.stat().st_size:
    raise InputError(f"{path}: the file is empty")
  try:
    return av.open(
      f"file:{path}", container_options={"format_whitelist": _FORMATS}
    )
  except OSError as error:
    raise InputError(f"{path}: {error.strerror}") from error
  except av.FFmpegError as error:
    raise InputError(
      f"{path}: not a video, or cut off before its index was written"
    ) from error


def write(
  path: str | os.PathLike[str],
  frames: Iterable[UInt8[np.ndarray, "H W 3"]],
  fps: float,
  crf: int = 18,
  comment: str = "",
) -> None:
  """Encodes RGB frames of even width and height as constant-rate H.264."""
  with av.open(f"file:{path}", "w") as container:
    container.metadata["comment"] = comment
    rate = Fraction(fps).limit_denominator(1001)
    # With the last two, the same frames always give the same bytes.
    options = {"crf": str(crf), "preset": "veryfast", "threads": "4"}
    options["x264-params"] = "cpu-independent=1"
    stream = container.add_stream("libx264", rate, options)
    codec = stream.codec_context
    for index, pixels in enumerate(frames):
      if index == 0:
        codec.height, codec.width = pixels.shape[:2]
      frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
      container.mux(stream.encode(frame))
    container.mux(stream.encode())


def find(folder: Path, suffixes: frozenset[str] = SUFFIXES) -> list[Path]:
  """Returns the videos, or other such files, under `folder`; no hidden ones."""
  found = []
  for path in sorted(folder.iterdir()):
    if is_hidden(path):
      continue
    if path.is_dir():
      found += find(path, suffixes)
    elif path.suffix.lower() in suffixes:
      found.append(path)
  return found


def is_hidden(path: Path) -> bool:
  """Whether a system left `path`, as with .DS_Store, ._a.mp4 or __MACOSX."""
  return path.name.startswith((".", "__MACOSX", "@eaDir", "$RECYCLE.BIN"))
