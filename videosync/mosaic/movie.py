"""A panoramic video: each moment's frames, on a canvas fixed to the ground."""

import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float

from input_pipeline import video
from input_pipeline.errors import NoAnswerError
from input_pipeline.photos import Picture
from videosync.mosaic import (
  canvas,
  compose,
  features,
  matching,
  moments,
  output,
  views,
)
from videosync.mosaic.canvas import Canvas
from videosync.mosaic.registration import Registration
from videosync.mosaic.views import Homography, View
from videosync.sync import bars, render
from videosync.sync.cues import Times
from videosync.sync.result import Camera, Result

Frame = tuple[View, Homography, Picture]


def write(
  path: Path, timing: Result, placed: Registration, page: Canvas, progress: bool
) -> list[tuple[View, Homography]]:
  """Returns every frame that was painted, with its pose."""
  times_s, fps = render.shared_moments(timing, path.name)
  if not len(times_s):
    raise NoAnswerError("no moment is in every video")
  _, patches = compose.sketch(placed, page)
  gains = dict(zip(placed.poses, compose.exposure_gains(patches), strict=True))
  files = {placed.described[number].view.path for number in placed.poses}
  streams = [
    _follow(camera, times_s, placed, gains)
    for camera in timing.cameras
    if files.intersection(camera.recording.source.files)
  ]
  painted: list[tuple[View, Homography]] = []

  def pictures() -> Iterator[Picture]:
    for moment in zip(*streams, strict=True):
      frames = list(filter(None, moment))
      painted.extend(frame[:2] for frame in frames)
      yield _feather(frames, page)

  shown = bars.bar("Painting", len(times_s), progress, pictures())
  video.write(path, shown, fps, comment=output.MARK)
  return sorted(painted, key=lambda each: each[0].path)


def _follow(
  camera: Camera,
  times_s: Times,
  placed: Registration,
  gains: dict[int, Float[np.ndarray, "3"]],
) -> Iterator[Frame | None]:
  """Places each frame by its nearest key frame, so that nothing drifts."""
  firsts = {
    chapter.path: chapter.first for chapter in camera.recording.chapters
  }
  keys = {
    firsts[view.path] + (view.frame or 0): number
    for number in placed.poses
    if (view := placed.described[number].view).path in firsts
  }
  key_frames, pose = np.sort(list(keys)), None
  halfway = (key_frames[1:] + key_frames[:-1]) / 2
  for number, picture in zip(
    camera.nearest(times_s), render.pictures_at(camera, times_s), strict=True
  ):
    nearest = keys[key_frames[np.searchsorted(halfway, number)]]
    key, key_pose = placed.described[nearest], placed.poses[nearest]
    working = cv2.resize(
      picture, key.texture.shape[::-1], None, 0, 0, cv2.INTER_AREA
    )
    link = None
    if pose is not None:
      now = dataclasses.replace(key, texture=features.even_texture(working))
      link = matching.by_tracking(key, now, np.linalg.solve(pose, key_pose))
    if link is None or not link.is_firm:
      link = matching.match(
        key, features.describe(key.view, working, features.sift)
      )
    step = link.homography() if link else None
    if step is None or not views.is_plausible(step, key.view.corners()):
      pose = None
      yield None
      continue
    pose = key_pose @ np.linalg.inv(step)
    path, frame = moments.locate(camera, int(number))
    view = dataclasses.replace(key.view, path=path, frame=frame)
    yield view, pose, compose.brighten(picture, gains[nearest])


def _feather(frames: list[Frame], page: Canvas) -> Picture:
  """Graph cuts would flicker, so each frame gives way over a narrow band."""
  width, height = page.size
  total = np.zeros((height, width, 3), np.float32)
  weights = np.full((height, width, 1), 1e-30, np.float32)
  for view, pose, picture in frames:
    onto = page.from_plane @ pose
    outline = views.transform(onto, view.corners())
    left, top, *extent = box = page.box(outline)
    if min(extent) > 0:
      size = view.scaled(math.sqrt(views.area(outline) / math.prod(view.size)))
      picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
      onto = onto @ view.to_unit(size)
      pixels = canvas.warp(picture, onto, box, cv2.BORDER_REPLICATE)
      weight = canvas.warp(
        canvas.inwardness(size), onto, box, cv2.BORDER_CONSTANT
      )
      weight = np.square(np.square(weight))[..., None]
      within = np.s_[top : top + extent[1], left : left + extent[0]]
      total[within] += weight * pixels
      weights[within] += weight
  return cv2.convertScaleAbs(total / weights)
