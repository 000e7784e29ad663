"""Trains stage I on a run's footage, and tracks its parts through it."""

import dataclasses
import functools
import math
from pathlib import Path

import numpy as np
from jaxtyping import Int
from ml_collections import ConfigDict

from input_pipeline import batches
from train_lib import loop, parallel, saved_model
from train_lib.checkpoints import History
from train_lib.state import State
from videosync.stmd import stage_one, timeline
from videosync.stmd.footage import Footage

# For each output of `PartModel.track`, each video's values in every frame.
Tracks = dict[str, list[np.ndarray]]


@dataclasses.dataclass(frozen=True)
class LearnedParts:
  """`earlier` holds the tracks after some epochs, if they were asked for."""

  model: stage_one.PartModel
  weights: dict
  history: History
  footage: Footage
  earlier: dict[int, Tracks]

  @functools.cached_property
  def tracks(self) -> Tracks:
    return track(self.model, self.weights, self.footage)


def track(
  model: stage_one.PartModel, weights: dict, footage: Footage
) -> Tracks:
  run = parallel.compile_inference(model.track, rows_per_device=32)
  rows = list(run(weights, footage.read_all()))
  return {name: footage.by_video(row[name] for row in rows) for name in rows[0]}


def learn(
  config: ConfigDict,
  footage: Footage,
  first: stage_one.Initialised,
  workdir: Path,
  name: str,
  keep_epochs: tuple[int, ...] = (),
) -> LearnedParts:
  """Trains from the `first` weights, or resumes."""
  model, views = first[0], footage.timeline.views()
  moments = int(footage.timeline.edges[:, 1].sum())
  steps = config.steps_per_epoch or math.ceil(moments / config.batch_size)
  kept = {e: workdir / f"tracks/{name}_{e}.safetensors" for e in keep_epochs}

  def load(row: Int[np.ndarray, "3"]) -> np.ndarray:
    return np.stack([footage.read(video, row[2]) for video in row[:2]])

  def end_of_epoch(state: State, epochs_done: int) -> tuple[State, dict]:
    if epochs_done in kept and parallel.is_first_host():
      tracks = track(model, state.params | state.memory, footage)
      joined = {k: np.concatenate(videos) for k, videos in tracks.items()}
      saved_model.write_arrays(kept[epochs_done], joined)
    return state, {}

  def rows(epoch: int) -> Int[np.ndarray, "steps B 3"]:
    drawn = timeline.epoch_rows(
      views, steps, config.batch_size, config.seed, epoch
    )
    return parallel.own_rows(drawn, axis=1)

  state, step = stage_one.build(config, *first, config.epochs * steps)
  stage = loop.Stage(
    workdir,
    name,
    state,
    parallel.compile_step(step),
    config.epochs,
    steps,
    end_of_epoch,
    config.checkpoint_every_s,
  )
  stream = functools.partial(
    batches.for_training, rows, load, parallel.shard_examples, config.epochs
  )
  state, history = loop.run(stage, stream)
  earlier = {
    epoch: {
      k: footage.by_video(x) for k, x in saved_model.read_arrays(path).items()
    }
    for epoch, path in kept.items()
  }
  weights = state.params | state.memory
  return LearnedParts(model, weights, history, footage, earlier)
