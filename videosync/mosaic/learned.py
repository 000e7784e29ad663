"""Keypoints from STMD's parts, and training those parts on a flight."""

import copy
import dataclasses
import hashlib
import os
import tempfile
from pathlib import Path

import cv2
import jax
import numpy as np
import scipy.ndimage
from jaxtyping import Float
from ml_collections import ConfigDict

from input_pipeline import files, video
from input_pipeline.errors import InputError
from input_pipeline.photos import Picture
from train_lib import parallel, process, saved_model
from train_lib import workdir as workdir_lib
from videosync.mosaic import features, sources
from videosync.mosaic.views import Points
from videosync.stmd import tracking, trained
from videosync.stmd import train as stmd

MODEL_KIND = "model of parts"
_SIDE = 320  # Views are shrunk to this, for training and for matching.
_TILES, _KEYPOINTS = 600, 1200
_AROUND = 8 * (np.indices((3, 3)).reshape(2, -1).T - 1)


def detector(workdir: str | os.PathLike[str]) -> features.Detector:
  """Takes every peak of every part's heatmap, described by all the heatmaps.

  The paper takes each part's one position, which two views share only if they
  show almost the same ground.
  """
  process.tune()
  kinds = (MODEL_KIND, trained.MODEL_KIND)
  settings, weights = saved_model.load(files.locate(workdir), *kinds)
  config = ConfigDict(settings["config"]).model
  config.heatmap_size = _SIDE
  heatmaps = jax.jit(trained.part_model(config, settings["resnet"]).heatmaps)

  def detect(picture: Picture) -> tuple[Points, Float[np.ndarray, "N D"]]:
    small = _shrink(picture)
    height, width = small.shape[:2]
    padding = ((0, _SIDE - height), (0, _SIDE - width), (0, 0))
    square = np.pad(small, padding, "symmetric")
    maps = np.asarray(heatmaps(weights["parts"], square[None] / 255))[0]
    maps = scipy.ndimage.gaussian_filter(maps[:height, :width], (2, 2, 0))
    maps = (maps - maps.mean(axis=(0, 1))) / (maps.std(axis=(0, 1)) + 1e-9)
    peaks = maps == scipy.ndimage.maximum_filter(maps, (9, 9, 1))
    strongest = np.argsort(-maps[peaks], kind="stable")[:_KEYPOINTS]
    places = np.argwhere(peaks)[strongest, :2] // 2 * 2
    places = places[np.sort(np.unique(places, axis=0, return_index=True)[1])]
    y, x = np.clip(places[:, None] + _AROUND, 0, (height - 1, width - 1)).T
    around = maps[y.T, x.T]
    around -= around.mean(axis=1, keepdims=True)
    points = (places[:, ::-1] + 1) * picture.shape[1] / width - 0.5
    return points, around.reshape(len(points), -1)

  return detect


def check(config: ConfigDict) -> list[Path]:
  if not config.data.videos:
    raise InputError("data.videos: not set; give --config.data.videos=FOLDER")
  return sources.find([config.data.videos])


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> dict:
  """Runs STMD's stage I on tiles of the photos or videos in `data.videos`."""
  process.tune()
  folder, on_tiles = files.locate(workdir), copy.deepcopy(config)
  on_tiles.data.videos = str(_tiles(check(config), config.data.size))
  inputs = stmd.check(on_tiles)
  digests = {"training videos": inputs.footage.digest()}
  with workdir_lib.claim(folder, config, digests, stmd.FREE):
    parts = tracking.learn(
      on_tiles, inputs.footage, inputs.first, folder, "parts"
    )
    results = {"parts": config.model.parts, "loss": parts.history[-1]["loss"]}
    if parallel.is_first_host():
      size = dataclasses.asdict(parts.model.encoder.backbone.size)
      settings = {"config": config.to_dict(), "resnet": size}
      weights = {"parts": {"encoder": parts.weights["encoder"]}}
      saved_model.save(folder, MODEL_KIND, settings, weights)
      workdir_lib.write_results(folder, results)
  return results


def describe(results: dict, workdir: str) -> str:
  return f"Learned {results['parts']} parts; give `mosaic` --model {workdir}"


def _tiles(paths: list[Path], side: int) -> Path:
  """Cuts two "cameras" from the footage, which see nearly the same tiles."""
  key = ascii([side, *((path.resolve(), files.stamp(path)) for path in paths)])
  folder = (
    files.cache_folder()
    / "tiles"
    / hashlib.sha256(key.encode()).hexdigest()[:24]
  )
  if folder.is_dir():
    return folder
  with tempfile.TemporaryDirectory() as scratch:
    pieces = (
      sources.of_flights(paths, Path(scratch))
      if sources.are_videos(paths)
      else sources.of_photos(paths)
    )
    pictures = [
      _shrink(view.photo.pixels(features.working_size(view)))
      for view in pieces[:: len(pieces) // _TILES + 1]
    ]
  rng = np.random.default_rng(0)
  cameras: tuple[list[Picture], ...] = ([], [])
  for number in range(_TILES):
    picture = pictures[number % len(pictures)]
    centre = rng.uniform(0.2, 0.8, 2) * picture.shape[1::-1]
    for camera in cameras:
      nearby = (centre + rng.normal(0, side / 16, 2)).tolist()
      camera.append(cv2.getRectSubPix(picture, (side, side), nearby))
  with files.writing(folder) as partial:
    partial.mkdir()
    for name, tiles in zip("ab", cameras, strict=True):
      video.write(partial / f"{name}.mp4", tiles, 30, crf=10)
  return folder


def _shrink(picture: Picture) -> Picture:
  scale = _SIDE / max(picture.shape[:2])
  size = [max(1, round(n * scale)) for n in picture.shape[1::-1]]
  return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
