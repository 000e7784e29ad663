"""A generated action set in two domains, whose classes differ only in motion.

A shape crosses a picture that wraps around at its edges, from a uniformly
random place. So every frame, taken alone, has the same distribution in every
class.
"""

import zlib
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8

from input_pipeline import files, video
from input_pipeline.errors import InputError

PREFIX = "generated:"
HEADINGS = {"down": 90, "left": 180, "right": 0, "up": 270}
CLIPS_PER_CLASS = {
  "day/train": 60,
  "day/test": 25,
  "night/train": 10,
  "night/val": 15,
  "night/test": 50,
}
_VERSION, _SIDE, _FRAMES, _FPS = 1, 32, 32, 16


def resolve(name: str) -> Path:
  """Returns the path `name`; for "generated:day/train", makes it first."""
  if not name.startswith(PREFIX):
    return files.locate(name)
  split = name.removeprefix(PREFIX)
  if split not in CLIPS_PER_CLASS:
    raise InputError(f"{name}: expected one of {', '.join(CLIPS_PER_CLASS)}")
  folder = files.cache_folder() / f"generated/actions-{_VERSION}" / split
  if not folder.is_dir():
    with files.writing(folder) as partial:
      write(partial, split, CLIPS_PER_CLASS[split])
  return folder


def write(folder: Path, split: str, clips_per_class: int) -> None:
  """Writes a folder per class, whose content follows from the split's name."""
  rng = np.random.default_rng(zlib.crc32(split.encode()))
  for action in HEADINGS:
    (folder / action).mkdir(parents=True)
    for number in range(clips_per_class):
      clip = render(rng, action, night=split.startswith("night"))
      video.write(folder / action / f"{number:03}.mp4", clip, _FPS, crf=12)


def render(
  rng: np.random.Generator, action: str, night: bool
) -> UInt8[np.ndarray, "T S S 3"]:
  """By day, a dark shape on light ground; by night, a pale one in noise."""
  ground, ink, noise = (
    ((20, 70), (110, 200), 8) if night else ((150, 230), (10, 100), 2)
  )
  patches = rng.uniform(*ground, (3, 3, 3))
  background = cv2.resize(patches, (_SIDE, _SIDE))
  heading = np.radians(HEADINGS[action] + rng.uniform(-15, 15))
  velocity = rng.uniform(0.5, 0.9) * np.array(
    [np.cos(heading), np.sin(heading)]
  )
  centres = rng.uniform(0, _SIDE, 2) + velocity * np.arange(_FRAMES)[:, None]

  pixels = np.stack(np.meshgrid(np.arange(_SIDE), np.arange(_SIDE)), axis=-1)
  away = (pixels - centres[:, None, None] + _SIDE / 2) % _SIDE - _SIDE / 2
  # These norms draw a diamond, a disc and a square.
  distance = np.linalg.norm(away, rng.choice([1, 2, np.inf]), axis=-1)
  cover = np.clip(rng.uniform(4, 7) - distance, 0, 1)[..., None]
  clip = background + cover * (rng.uniform(*ink, 3) - background)
  clip += rng.normal(0, noise, clip.shape)
  return clip.round().clip(0, 255).astype(np.uint8)
