"""Cube&Sphere: two objects move through 60 random places before two cameras."""

import csv
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from scipy.interpolate import PchipInterpolator

from input_pipeline import files, video

NAME = "generated:cube_sphere"
FRAMES, FPS, PLACES = 1200, 24, 60
AZIMUTHS = (-15, 15)
SIZE = 128

_VERSION = 1
_RAYS = 2 * SIZE  # Four rays to a pixel smooth the edges.
_DISTANCE, _ELEVATION, _FOCAL = 8.0, np.radians(20), 2.6
_REACH = np.array([1.7, 1.3, 1.5])  # Of the centres, in x, y (up) and z.
_HALF_SIDE, _RADIUS = 0.4, 0.5
_COLOURS = np.array([[220, 70, 50], [60, 110, 230]])
_LIGHT = np.array([0.36, 0.8, 0.48])

Vectors = Float[np.ndarray, "*N 3"]


def folder() -> Path:
  """Returns the data set's folder, which is written on first use."""
  path = files.cache_folder() / f"generated/cube_sphere-{_VERSION}"
  if not path.is_dir():
    with files.writing(path) as partial:
      write(partial)
  return path


def write(path: Path, frames: int = FRAMES) -> None:
  """Writes camN.mp4, and camN.csv with the true centres in pixels."""
  path.mkdir()
  places = np.random.default_rng(0).uniform(-_REACH, _REACH, (PLACES, 2, 3))
  # Like an animation suite's curves, this eases and never overshoots.
  glide = PchipInterpolator(np.linspace(0, FRAMES - 1, PLACES), places)
  centres = glide(np.arange(frames))
  for number, azimuth in enumerate(AZIMUTHS):
    camera = Camera(azimuth)
    video.write(
      path / f"cam{number}.mp4", map(camera.render, centres), FPS, crf=10
    )
    with (path / f"cam{number}.csv").open("w", newline="") as file:
      table = csv.writer(file)  # In DeepLabCut's layout.
      table.writerow(["scorer"] + ["truth"] * 6)
      table.writerow(["bodyparts"] + ["cube"] * 3 + ["sphere"] * 3)
      table.writerow(["coords"] + ["x", "y", "likelihood"] * 2)
      for frame, (cube, sphere) in enumerate(camera.project(centres).round(3)):
        table.writerow([frame, *cube, 1, *sphere, 1])


class Camera:
  """A pinhole camera that looks down at the origin, and traces rays."""

  def __init__(self, azimuth_degrees: float):
    turn = np.radians(azimuth_degrees)
    level = np.cos(_ELEVATION)
    back = np.array(
      [np.sin(turn) * level, np.sin(_ELEVATION), np.cos(turn) * level]
    )
    right = np.array([np.cos(turn), 0, -np.sin(turn)])
    self._axes = np.stack([right, np.cross(right, back), -back])
    self._position = _DISTANCE * back
    x, y = np.meshgrid(*[(2 * np.arange(_RAYS) + 1) / _RAYS - 1] * 2)
    rays = np.stack([x, y, np.full_like(x, _FOCAL)], axis=-1) @ self._axes
    self._rays = rays / np.linalg.norm(rays, axis=-1, keepdims=True)
    # A chequered floor, which fades into the distance.
    depth = (self._position[1] + 2) / np.maximum(-self._rays[..., 1:2], 1e-3)
    tile = np.floor(self._position + depth * self._rays)[..., ::2].sum(axis=-1)
    shade = 70 + 30 * (tile[..., None] % 2 - 0.5) * np.exp(-depth / 15)
    self._background = np.repeat(shade, 3, axis=-1).astype(np.uint8)

  def project(self, points: Vectors) -> Float[np.ndarray, "*N 2"]:
    """Returns x and y in pixels, with 0 at the first pixel's centre."""
    local = (points - self._position) @ self._axes.T
    return (_FOCAL * local[..., :2] / local[..., 2:] + 1) * SIZE / 2 - 0.5

  def render(
    self, centres: Float[np.ndarray, "2 3"]
  ) -> UInt8[np.ndarray, "S S 3"]:
    picture, nearest = self._background.copy(), np.full((_RAYS, _RAYS), np.inf)
    for centre, colour, hit in zip(
      centres, _COLOURS, (_hit_cube, _hit_sphere), strict=True
    ):
      # Only rays near the object can meet it.
      x, y = (2 * self.project(centre)).astype(int)
      near = np.s_[max(0, y - 44) : y + 44, max(0, x - 44) : x + 44]
      depth, normal = hit(self._position - centre, self._rays[near])
      seen = depth < nearest[near]
      light = 0.45 + 0.55 * np.maximum(normal[seen] @ _LIGHT, 0)
      picture[near][seen] = light[:, None] * colour
      nearest[near][seen] = depth[seen]
    return cv2.resize(picture, (SIZE, SIZE), interpolation=cv2.INTER_AREA)


def _hit_sphere(origin: Vectors, rays: Vectors) -> tuple[np.ndarray, Vectors]:
  """Each ray's distance to the surface (inf: a miss), and the normal."""
  along = -rays @ origin
  inside = _RADIUS**2 - origin @ origin + along**2
  depth = along - np.sqrt(np.abs(inside))
  normal = (origin + depth[..., None] * rays) / _RADIUS
  return np.where(inside > 0, depth, np.inf), normal


def _hit_cube(origin: Vectors, rays: Vectors) -> tuple[np.ndarray, Vectors]:
  enters = (-np.sign(rays) * _HALF_SIDE - origin) / rays
  leaves = enters + 2 * _HALF_SIDE / np.abs(rays)
  depth = enters.max(axis=-1)
  normal = -np.sign(rays) * (enters == depth[..., None])
  return np.where(depth < leaves.min(axis=-1), depth, np.inf), normal
