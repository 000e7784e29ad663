"""Picks the frames of a flight that overlap enough, and no more."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8

from input_pipeline import video
from videosync.mosaic import views
from videosync.mosaic.views import View

_SIDE = 160
# Of the shorter side: the travel between key frames, and before a last one.
_STRIDE, _LAST_STRIDE = 0.25, 0.03


def pick(reader: video.Reader, scratch: Path) -> Iterator[View]:
  """Yields the first frame, and one each time that the view has moved on."""
  width, height = (round(n * _SIDE / min(reader.size)) for n in reader.size)
  before, travel = None, np.zeros((9, 2))
  for number, frame in enumerate(reader):
    grey = reader.pixels(frame, (width, height), "gray")
    travel += np.inf if before is None else _motion(before, grey)
    before = grey
    if _distance(travel) > _STRIDE:
      yield views.of_frame(scratch, reader, number, frame)
      travel[:] = 0
  if _distance(travel) > _LAST_STRIDE:
    yield views.of_frame(scratch, reader, number, frame)


def _distance(travel: np.ndarray) -> float:
  return float(np.linalg.norm(travel, axis=1).mean()) / _SIDE


def _motion(
  before: UInt8[np.ndarray, "H W"], after: UInt8[np.ndarray, "H W"]
) -> np.ndarray:
  """How nine places across the picture moved; infinitely far, at a cut."""
  corners = cv2.goodFeaturesToTrack(before, 60, 0.01, 10)
  if corners is None or len(corners) < 6:
    return np.zeros((9, 2))  # Sky or water: nothing to stitch.
  ends, _, _ = cv2.calcOpticalFlowPyrLK(
    before, after, corners, corners.copy(), winSize=(11, 11)
  )
  step, agree = cv2.estimateAffinePartial2D(
    corners, ends, ransacReprojThreshold=1
  )
  if step is None or agree.mean() < 0.25:
    return np.full((9, 2), np.inf)
  places = np.indices((3, 3)).reshape(2, -1).T / 2 * before.shape[::-1]
  return places @ step[:, :2].T + step[:, 2] - places
