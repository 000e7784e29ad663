"""Generated flights over flat ground, whose paths are known."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float

from input_pipeline import rig, video
from input_pipeline.photos import Picture

# From a picture's pixels to the ground's.
Pose = Float[np.ndarray, "3 3"]


def ground(size: video.Size, seed: int, row_gap: int = 0) -> Picture:
  """Soil at every scale; with a `row_gap`, under rows of identical plants."""
  rng, (width, height) = np.random.default_rng(seed), size
  soil = np.full((height, width, 3), (130, 115, 90), np.float32)
  for grain in (3, 6, 14, 40, 150):
    shape = (height // grain + 2, width // grain + 2, 1)
    noise = rng.normal(0, 9, shape) + rng.normal(0, 3, (*shape[:2], 3))
    soil += cv2.resize(
      noise.astype("float32"), size, interpolation=cv2.INTER_CUBIC
    )
  if row_gap:
    y, x = np.ogrid[:height, :width]
    waves = (
      np.cos(2 * np.pi * y / row_gap) + np.cos(4 * np.pi * x / row_gap) / 2
    )
    cover = np.clip(2 * waves, 0, 1).astype("float32")[..., None]
    soil += cover * (np.array([40, 90, 30], "float32") - soil)
  return soil.clip(0, 255).astype(np.uint8)


def pose(
  size: video.Size,
  centre: Sequence[float],
  heading: float = 0,
  scale: float = 1,
  tilt: Sequence[float] = (0, 0),
) -> Pose:
  """Looks down on `centre`; a pixel spans `scale`, and angles are degrees."""
  width, height = size
  rays = np.array(
    [[1, 0, (1 - width) / 2], [0, 1, (1 - height) / 2], [0, 0, width]]
  )
  turns = [
    cv2.Rodrigues(np.radians(a))[0] for a in ([0.0, 0, heading], [*tilt, 0.0])
  ]
  onto = np.array(
    [[scale * width, 0, centre[0]], [0, scale * width, centre[1]], [0, 0, 1]]
  )
  return onto @ turns[0] @ turns[1] @ rays


def photograph(land: Picture, where: Pose, size: video.Size) -> Picture:
  flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
  return cv2.warpPerspective(land, where, size, flags=flags)


def survey(
  folder: Path,
  size: video.Size,
  strips: int,
  per_strip: int,
  seed: int = 0,
  row_gap: int = 0,
  scale: float = 1,
) -> dict[Path, Pose]:
  """Photographs strips to and fro, overlapping by 70% along and 50% across."""
  rng, span = np.random.default_rng(seed), scale * np.array(size)
  steps = span * (0.5, 0.3)
  extent = 1.5 * span + steps * (strips - 1, per_strip - 1)
  land = ground((int(extent[0]), int(extent[1])), seed, row_gap)
  poses: dict[Path, Pose] = {}
  folder.mkdir(parents=True, exist_ok=True)
  for number in rng.permutation(strips * per_strip):  # Names tell nothing.
    strip, place = divmod(len(poses), per_strip)
    centre = 0.75 * span + steps * rng.normal((strip, place), 0.04)
    heading, zoom = 180 * (strip % 2) + rng.normal(0, 3), rng.normal(1, 0.02)
    where = pose(
      size, centre, heading, scale * zoom, rng.normal(0, 1.5, 2).tolist()
    )
    picture = cv2.convertScaleAbs(
      photograph(land, where, size), alpha=rng.uniform(0.85, 1.15)
    )
    poses[path := folder / f"{number:03}.jpg"] = where
    cv2.imwrite(str(path), picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])
  return poses


def film(
  land: Picture,
  poses: Sequence[Pose],
  size: video.Size,
  herd: rig.Scene | None = None,
  start_s: float = 0,
) -> Iterator[Picture]:
  """Yields a frame for each pose, at 30 fps; a `herd` roams the middle."""
  middle = np.array(land.shape[1::-1]) / 2
  times_s = start_s + np.arange(len(poses)) / 30
  animals = (
    herd.points(times_s)[..., :2] if herd else np.zeros((len(poses), 0, 2))
  )
  for where, points in zip(poses, animals, strict=True):
    now = land.copy()
    for x, y in (16 * (middle + 0.15 * size[0] * point) for point in points):
      cv2.circle(
        now, (round(x), round(y)), 96, (250, 250, 255), -1, cv2.LINE_AA, 4
      )
    yield photograph(now, where, size)
