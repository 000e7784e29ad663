"""A finished STMD model: how it is saved, and what it makes of new videos."""

import dataclasses
import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import jax
import numpy as np
from jaxtyping import Float
from ml_collections import ConfigDict

from input_pipeline import files, frames, video
from input_pipeline.errors import InputError, NoAnswerError
from train_lib import parallel, process, saved_model
from videosync.stmd import (
  backbones,
  footage,
  heads,
  stage_one,
  stage_two,
  tracking,
)

PathLike = str | os.PathLike[str]
MODEL_KIND = "synchronisation model"
# The median gap, in levels of 255, up to which two backgrounds are one view.
_SAME_VIEW = 6


def save(
  workdir: Path,
  config: ConfigDict,
  videos: footage.Footage,
  learned: tracking.LearnedParts,
  fit: stage_two.Fit,
) -> None:
  settings = {
    "config": config.to_dict(),
    "resnet": dataclasses.asdict(learned.model.encoder.backbone.size),
    "fps": videos.fps,
    "cameras": videos.timeline.cameras().tolist(),
    "candidate": fit.candidate,
    "chance_score": fit.chance_score,
  }
  weights = {
    "parts": {name: learned.weights[name] for name in ("encoder", "palette")},
    "backgrounds": np.stack(videos.backgrounds),
    "head": fit.variables,
  }
  saved_model.save(workdir, MODEL_KIND, settings, weights)


def part_model(model: ConfigDict, resnet: dict) -> stage_one.PartModel:
  """From a saved model's settings."""
  fields: dict = resnet | {"depths": tuple(resnet["depths"])}
  return stage_one.PartModel.create(model, backbones.ResNetSize(**fields))


@dataclasses.dataclass(frozen=True)
class Track:
  """`positions` run from -1 to 1; `camera` is None for a view that is new."""

  times_s: Float[np.ndarray, " T"]
  positions: Float[np.ndarray, "T Q 2"]
  features: Float[np.ndarray, "T Q F"]
  camera: int | None


class Synchroniser:
  """The model in a workdir. It needs no other file, and no network."""

  def __init__(self, workdir: PathLike):
    process.tune()
    self._settings, self._weights = saved_model.load(
      files.locate(workdir), MODEL_KIND
    )
    config = self._config = ConfigDict(self._settings["config"])
    model = part_model(config.model, self._settings["resnet"])
    kind, self._feature = heads.KINDS[config.head.kind]
    self._head = kind(config.head.max_offset, tuple(config.head.widths))
    self._track = parallel.compile_inference(model.track, 32)
    self._apply = jax.jit(self._head.apply, static_argnames="method")
    self.max_offset: int = config.head.max_offset

  def track(self, path: PathLike) -> Track:
    """Follows the parts through a video, and knows its camera by its view."""
    data, known = self._config.data, self._weights["backgrounds"]
    framing = footage.framing(data)
    spread, _ = frames.uniform_clip(
      Path(path), framing, footage.BACKGROUND_FRAMES
    )
    background, camera, times = footage.median(spread), None, []
    gaps = np.abs(known - background.astype(np.int16)).reshape(len(known), -1)
    nearest = gaps.mean(axis=1).argmin()
    if np.median(gaps[nearest]) <= _SAME_VIEW:
      # A short clip's own median would hold the subject.
      background, camera = known[nearest], self._settings["cameras"][nearest]

    def pictures() -> Iterator[footage.Picture]:
      with video.Reader(path) as reader:
        for frame in reader:
          times.append(frame.time_s)
          picture = framing.crop(reader, frame)
          yield (
            cv2.absdiff(picture, background)
            if data.subtract_background
            else picture
          )

    rows = list(self._track(self._weights["parts"], pictures()))
    positions, features = (
      np.stack([row[name] for row in rows]) for name in ("mean", self._feature)
    )
    return Track(np.array(times), positions, features, camera)

  def compare(
    self, a: Track, b: Track, frames: Sequence[slice]
  ) -> tuple[dict[str, np.ndarray], Float[np.ndarray, " 2*K+1"]]:
    """Compares 2K `frames` of each of two known cameras.

    Returns the head's matrices by name, and each offset's score.
    """
    clips = np.stack([a.features[frames[0]], b.features[frames[1]]])
    cameras, weights = np.array([a.camera, b.camera]), self._weights["head"]
    matrices, scores = jax.device_get([
      self._apply(weights, clips, cameras, method=name)
      for name in ("matrices", "candidates")
    ])  # fmt: skip
    return matrices, scores[self._settings["candidate"]]

  def offset_s(self, a: PathLike, b: PathLike) -> float:
    """How much later clip `b` started than `a`, to a whole training frame.

    The clips must come from two of the training cameras. If they seem to start
    K frames or more apart, it raises NoAnswerError.
    """
    fps, k = self._settings["fps"], self.max_offset
    clips, cameras = [], []
    for path in (a, b):
      track = self.track(path)
      ticks = np.arange(round(track.times_s[-1] * fps) + 1) / fps
      shown = np.searchsorted(track.times_s, ticks + 0.05 / fps, "right") - 1
      if len(shown) < 2 * k:
        raise InputError(f"{path}: is shorter than {2 * k / fps:.2f} s")
      if track.camera is None or track.camera in cameras:
        cause = (
          "no camera of the training rig"
          if track.camera is None
          else f"the view of {a}"
        )
        raise InputError(f"{path}: shows {cause}")
      clips.append(track.features[shown])
      cameras.append(track.camera)
    starts = range(0, min(map(len, clips)) - 2 * k + 1, k)
    windows = np.array(
      [[clip[i : i + 2 * k] for clip in clips] for i in starts]
    )
    score = functools.partial(
      self._apply, self._weights["head"], method="candidates"
    )
    scores = jax.vmap(score, (0, None))(windows, np.array(cameras))
    scores = scores[:, self._settings["candidate"]].mean(axis=0)
    offset = int(scores.argmax()) - k
    # A score that is still rising at the last offset may peak beyond it.
    if abs(offset) == k or scores.max() <= self._settings["chance_score"]:
      raise NoAnswerError(
        f"{b}: no offset under {k / fps:.2f} s fits {a} better than chance"
      )
    return offset / fps


def signals(
  workdir: PathLike, path: PathLike
) -> tuple[Float[np.ndarray, " T"], Float[np.ndarray, "T D"]]:
  """For `sync --model`: each frame's time, and what its parts measure."""
  track = Synchroniser(workdir).track(path)
  features = track.features.reshape(len(track.features), -1)
  return track.times_s, features / (
    np.diff(features, axis=0).std(axis=0) + 1e-9
  )
