"""Synchronises several videos, and chooses the frames to stitch."""

import dataclasses
import itertools
from pathlib import Path

import numpy as np

from input_pipeline import threads, video
from input_pipeline.errors import InputError, NoAnswerError
from videosync.mosaic import sources, views
from videosync.mosaic.result import Piece
from videosync.mosaic.views import View
from videosync.sync import cameras as synchronisation
from videosync.sync.result import Camera, Result


def plan(
  paths: list[Path],
  scratch: Path,
  at_s: float | None,
  movie: bool,
  progress: bool,
) -> sources.Plan:
  """A still scene cannot be synchronised, and does not need to be."""
  timing = synchronisation.sync(paths, progress=progress)
  notes = [
    f"{camera.path} started {camera.offset_s:+.3f} s from {paths[0]}."
    if camera.offset_s is not None
    else f"{camera.path} is not synchronised: {camera.reason}. Anything that "
    "moves in it is shown at another moment."
    for camera in timing.cameras[1:]
  ]
  if movie:
    usable = [
      _on_own_clock(camera)
      for camera in timing.cameras
      if camera.offset_s is not None or not camera.recording.subject
    ]
    if len(usable) < 2:
      raise NoAnswerError(
        f"a video needs synchronised cameras: {timing.reason}"
      )
    files = [path for c in usable for path in c.recording.source.files]
    reason = "it could not be synchronised"
    left_out = [
      Piece(path, reason=reason) for path in paths if path not in files
    ]
    return sources.Plan(
      sources.of_flights(files, scratch), notes, left_out, Result(usable)
    )
  if len(timing.placed) < 2 and at_s is None:
    return sources.Plan(sources.of_flights(paths, scratch), notes)
  frames, at_s = _frames_at(timing, at_s, scratch)
  return sources.Plan(
    frames, [f"It shows {at_s:.3f} s of {timing.cameras[0].path}.", *notes]
  )


def _on_own_clock(camera: Camera) -> Camera:
  """Takes a camera that has no offset to have started with the reference."""
  if camera.offset_s is not None:
    return camera
  return dataclasses.replace(camera, offset_s=0.0, rate=1.0)


def _frames_at(
  timing: Result, at_s: float | None, scratch: Path
) -> tuple[list[View], float]:
  """Each camera's frame at `at_s` or, by default, amid what all of them saw."""
  cameras = list(map(_on_own_clock, timing.cameras))
  start_s, end_s = Result(cameras).shared_span_s()
  if start_s > end_s:
    raise NoAnswerError("no moment is in every video")
  at_s = (start_s + end_s) / 2 if at_s is None else at_s
  if not start_s <= at_s <= end_s:
    raise InputError(
      f"--at: every video covers only {max(0, start_s):.2f} to {end_s:.2f} s "
      f"of {cameras[0].path}"
    )
  # A frame's own time, so that the others are nearest to what it shows.
  at_s = float(cameras[0].times_s()[cameras[0].nearest(np.array(at_s))])

  def grab(camera: Camera) -> View:
    path, number = locate(camera, int(camera.nearest(np.array(at_s))))
    with video.Reader(path) as reader:
      frame = next(itertools.islice(reader, number, None))
      return views.of_frame(scratch, reader, number, frame)

  return list(threads.in_parallel(grab, cameras)), at_s


def locate(camera: Camera, frame: int) -> tuple[Path, int]:
  """The chapter that holds a recording's `frame`, and its number there."""
  chapter = [c for c in camera.recording.chapters if c.first <= frame][-1]
  return chapter.path, frame - chapter.first
