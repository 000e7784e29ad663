"""Writes synchronised videos: each trimmed alike, or all side by side."""

import logging
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from input_pipeline import video
from videosync.sync import bars, recording
from videosync.sync.cues import Times
from videosync.sync.result import Camera, Result

_TILE = (480, 360)


def trim(folder: Path, result: Result, progress: bool) -> None:
  """Writes cam_N.mp4, in which frame i is the same moment for every N."""
  times_s, fps = shared_moments(result, folder.name)
  for number, camera in result.placed.items() if len(times_s) else ():
    folder.mkdir(exist_ok=True)
    path = folder / f"cam_{number}.mp4"
    _encode(path, pictures_at(camera, times_s), len(times_s), fps, progress)


def preview(path: Path, result: Result, progress: bool) -> None:
  times_s, fps = shared_moments(result, path.name)
  streams = [pictures_at(c, times_s, _TILE) for c in result.placed.values()]
  count = len(streams)
  columns = count if count <= 3 else math.ceil(math.sqrt(count))
  (width, height), rows = _TILE, math.ceil(count / columns)

  def sheet(pictures: tuple[np.ndarray, ...]) -> np.ndarray:
    page = np.zeros((rows * height, columns * width, 3), np.uint8)
    for i, (number, pixels) in enumerate(
      zip(result.placed, pictures, strict=True)
    ):
      top = i // columns * height + (height - pixels.shape[0]) // 2
      left = i % columns * width + (width - pixels.shape[1]) // 2
      page[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
      page[top : top + 24, left : left + 72] //= 4
      where, font = (left + 6, top + 17), cv2.FONT_HERSHEY_SIMPLEX
      cv2.putText(page, f"cam_{number}", where, font, 0.5, (255, 255, 255))
    return page

  if len(times_s):
    sheets = map(sheet, zip(*streams, strict=True))
    _encode(path, sheets, len(times_s), fps, progress)


def shared_moments(result: Result, output: str) -> tuple[Times, float]:
  """Returns even times that all cameras saw, at the slowest one's rate."""
  cameras = list(result.placed.values())
  slowest = max(cameras, key=lambda c: round(c.recording.period_s, 5))
  period_s = slowest.recording.period_s
  step_s, origin_s = period_s * (slowest.rate or 1), slowest.times_s()[0]
  start_s, end_s = result.shared_span_s()
  steps = np.arange(
    np.ceil((start_s - origin_s) / step_s), (end_s - origin_s) / step_s
  )
  if not len(steps):
    logging.warning("No moment is in every video, so there is no %s.", output)
  return origin_s + steps * step_s, 1 / period_s


def pictures_at(
  camera: Camera, times_s: Times, box: video.Size | None = None
) -> Iterator[np.ndarray]:
  """Yields the camera's nearest frame to each time, scaled to fit `box`."""
  counts = np.bincount(camera.nearest(times_s))
  frames, size = recording.frames_of(camera.recording.source), None
  for count, (reader, frame) in zip(counts, frames, strict=False):
    if size is None:
      scale = min(np.divide(box or reader.size, reader.size))
      width, height = (max(round(n * scale) // 2 * 2, 2) for n in reader.size)
      size = width, height
    if count:
      yield from [reader.pixels(frame, size)] * count


def _encode(
  path: Path,
  frames: Iterable[np.ndarray],
  count: int,
  fps: float,
  progress: bool,
) -> None:
  video.write(path, bars.bar(path.name, count, progress, frames), fps)
