"""Films a generated scene with several cameras, whose timing is known.

`python -m input_pipeline.rig DIR` writes the two videos of the demo.
"""

import argparse
import dataclasses
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from input_pipeline import video

Times = Float[np.ndarray, " T"]
_PARTS = 5  # A body, and four limbs around it.
_WAVES = 24


@dataclasses.dataclass(frozen=True)
class Scene:
  """Creatures of spheres that wander and fidget, in a room a few metres wide.

  Attributes:
    cycle_s: if set, the motion repeats exactly, this often.
  """

  seed: int = 0
  animals: int = 1
  cycle_s: float | None = None

  def points(self, times_s: Times) -> Float[np.ndarray, "T N 3"]:
    """Returns each sphere's centre; the third axis points up."""
    rng = np.random.default_rng(self.seed)
    shape = (self.animals, _PARTS, 3, _WAVES)
    hertz = np.exp(rng.uniform(np.log(0.05), np.log(4), shape))
    if self.cycle_s:
      hertz = np.ceil(hertz * self.cycle_s) / self.cycle_s
    reach = 0.05 / np.hypot(0.3, hertz) * np.array([[1], [1], [0.4]])
    sway = np.zeros((len(times_s), *shape[:3]))
    for wave, phase in enumerate(rng.uniform(0, 7, (_WAVES, *shape[:3]))):
      angle = 2 * np.pi * hertz[..., wave] * times_s[:, None, None, None]
      sway += reach[..., wave] * np.sin(angle + phase)
    sway[:, :, 1:] = sway[:, :, :1] + 0.6 * sway[:, :, 1:]
    homes = rng.uniform(-0.6, 0.6, (self.animals, 1, 3)) * [1, 1, 0.3]
    return (sway + homes).reshape(len(times_s), -1, 3)


@dataclasses.dataclass(frozen=True)
class Camera:
  """Looks at the scene's middle from `angle` degrees around it.

  Attributes:
    shake: how far a hand turns it, in degrees.
  """

  angle: float = 0
  size: video.Size = (320, 240)
  shake: float = 0

  def keypoints(
    self, scene: Scene, times_s: Times
  ) -> Float[np.ndarray, "T N 2"]:
    """Returns the spheres' centres in the picture, were it held still."""
    seen = self._seen(scene, times_s)
    return seen[..., :2] / seen[..., 2:]

  def frames(
    self, scene: Scene, times_s: Times
  ) -> Iterator[UInt8[np.ndarray, "H W 3"]]:
    rng = np.random.default_rng([scene.seed, round(self.angle) % 360])
    tiles = rng.integers(90, 170, (18, 24, 1)) + rng.integers(
      0, 20, (18, 24, 3)
    )
    room = cv2.resize(tiles.astype(np.uint8), self.size, None, 0, 0, 0)
    room = cv2.GaussianBlur(room, (3, 3), 0)
    seen = self._seen(scene, times_s)
    colours = np.random.default_rng(scene.seed).integers(0, 256, (99, 3))
    hand = Scene(int(rng.integers(1 << 30))).points(times_s)[:, 0]
    turns = (hand - hand.mean(axis=0)) * np.radians(self.shake) / 0.4
    lens = self._lens()
    for spheres, turn in zip(seen, turns, strict=True):
      picture = room.copy()
      for part in np.argsort(-spheres[:, 2]):
        radius = lens[0, 0] * (0.08 if part % _PARTS else 0.16)
        x, y, r = 16 * np.append(spheres[part, :2], radius) / spheres[part, 2]
        centre, colour = (round(x), round(y)), colours[part].tolist()
        cv2.circle(picture, centre, round(r), colour, -1, cv2.LINE_AA, 4)
      if self.shake:
        warp = lens @ cv2.Rodrigues(turn)[0] @ np.linalg.inv(lens)
        border = cv2.BORDER_REFLECT
        picture = cv2.warpPerspective(
          picture, warp, self.size, borderMode=border
        )
      yield picture

  def film(
    self, path: Path, scene: Scene, start_s: float, frames: int, fps: float = 30
  ) -> Path:
    times_s = start_s + np.arange(frames) / fps
    video.write(path, self.frames(scene, times_s), fps, crf=23)
    return path

  def _lens(self) -> np.ndarray:
    width, height = self.size
    return np.array([[width, 0, width / 2], [0, width, height / 2], [0, 0, 1]])

  def _seen(self, scene: Scene, times_s: Times) -> Float[np.ndarray, "T N 3"]:
    """Returns the centres in homogeneous pixels, with their depth last."""
    angle = np.radians(self.angle)
    eye = np.array([4 * np.cos(angle), 4 * np.sin(angle), 1.8])
    ahead = -eye / np.linalg.norm(eye)
    right = np.array([-np.sin(angle), np.cos(angle), 0])
    pose = np.stack([right, np.cross(ahead, right), ahead])
    return (scene.points(times_s) - eye) @ (self._lens() @ pose).T


def main() -> None:
  parser = argparse.ArgumentParser(description=__doc__)
  parser.add_argument("folder", type=Path)
  folder, scene, late_s = parser.parse_args().folder, Scene(animals=2), 1.234
  folder.mkdir(parents=True, exist_ok=True)
  a = Camera(0).film(folder / "tripod.mp4", scene, 0, 300)
  b = Camera(70, shake=1).film(folder / "handheld.mp4", scene, late_s, 250, 25)
  print(f"Filmed {a} at 30 fps and, from {late_s} s later, {b} at 25 fps.")


if __name__ == "__main__":
  main()
