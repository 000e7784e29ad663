"""From a config to an adapted classifier, its results and its report."""

import dataclasses
import functools
import os
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from fsvda import data, evaluation, inference, step, weights
from fsvda.methods.registry import METHODS
from fsvda.methods.ssa2lign import DISCREPANCIES
from input_pipeline.errors import Problems
from input_pipeline.listing import Listing
from train_lib import loop, parallel, saved_model, settings
from train_lib import workdir as workdir_lib
from train_lib.settings import FRACTION, NOT_NEGATIVE, POSITIVE, SEED
from train_lib.state import State

_RULES: dict[str, settings.Rule] = {
  "method": list(METHODS),
  "seed": SEED,
  "epochs": POSITIVE,
  "data.shots": NOT_NEGATIVE,
  "data.support_seed": SEED,
  "model.size": (16, 2048),
  "model.frozen_blocks": NOT_NEGATIVE,
  "model.drop_path": (0, 0.9),
  **{
    f"model.random.{f}": POSITIVE for f in ("width", "depth", "heads", "patch")
  },
  "sampling.source_videos": POSITIVE,
  "sampling.target_videos": POSITIVE,
  "sampling.snippets": POSITIVE,
  "sampling.frames": POSITIVE,
  "sampling.stride": POSITIVE,
  "sampling.gap": NOT_NEGATIVE,
  "loss.discrepancy": list(DISCREPANCIES),
  "loss.semantic_weight": NOT_NEGATIVE,
  "loss.statistical_weight": NOT_NEGATIVE,
  "loss.prototype_update": FRACTION,
  "loss.mix_alpha": (0.01, 100),
  **settings.optimizer_rules("optimizer"),
}
# The weights do not depend on these; the videos are compared by content.
_FREE_ON_RESUME = (
  "checkpoint_every_s",
  *(f"data.{f}" for f in ("source", "target", "val", "test")),
  "data.source_root",
  "data.target_root",
)


def check(config: ConfigDict) -> tuple[dict[str, Listing], weights.Loaded]:
  """Returns the clips and first weights, or names all that is wrong."""
  Problems(settings.violations(config, _RULES)).raise_if_any()
  plan = METHODS[config.method](config, 0).batch_plan()
  problems = Problems()
  with problems.gather():
    parallel.require_divisible(
      plan.size, "the batch (sampling.source_videos + target_videos × snippets)"
    )
  with problems.gather():
    listings = data.check(config, needs_target=plan.target_videos > 0)
  with problems.gather():
    backbone = weights.load(config.model, plan.frames, config.seed)
  problems.raise_if_any()
  if not plan.target_videos:
    listings.pop("target", None)
  return listings, backbone


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> dict:
  """Trains, or resumes, and evaluates. Returns what results.json holds."""
  workdir = Path(workdir)
  parallel.cache_compilations()
  listings, (arch, frozen, params) = check(config)
  task = data.open_task(config, listings)
  workdir_lib.claim(workdir, config, task.digest(), _FREE_ON_RESUME)
  method = METHODS[config.method](config, len(task.classes))
  plan = method.batch_plan()
  backbone = inference.make_backbone(arch)
  classify = inference.compile_classifier(method, backbone)

  def predict(state: State, role: str) -> np.ndarray:
    clips = task.splits[role].uniform_clips(plan.frames)
    return np.stack(list(classify(state.weights(), clips))).argmax(axis=1)

  def end_of_epoch(state: State, epochs_done: int) -> tuple[State, dict]:
    state = state.replace(memory=method.end_of_epoch(state.memory, epochs_done))
    if "val" not in task.splits:
      return state, {}
    correct = predict(state, "val") == task.splits["val"].labels
    return state, {"val_accuracy": float(correct.mean())}

  steps_per_epoch = plan.steps_per_epoch(len(task.splits["source"].labels))
  steps = config.epochs * steps_per_epoch
  state, train_step = step.build(method, backbone, frozen, params, steps)
  del frozen, params  # The device is about to hold them.
  batches = functools.partial(task.batches, plan, config.seed, config.epochs)
  stage = loop.Stage(
    config.method,
    train_step,
    batches,
    config.epochs,
    steps_per_epoch,
    end_of_epoch,
  )
  state, history = loop.run(stage, state, workdir, config.checkpoint_every_s)

  model = {
    "classes": task.classes,
    "architecture": dataclasses.asdict(arch),
    "clip_s": task.typical_clip_s(),
    "config": config.to_dict(),
  }
  saved_model.save(workdir, inference.MODEL_KIND, model, state.weights())
  results = {"method": config.method, "steps": steps}
  predicted = predict(state, "test") if "test" in task.splits else None
  results |= evaluation.summarise(task, predicted)
  evaluation.write_report(workdir, results, history)
  workdir_lib.write_results(workdir, results)
  return results


def describe(results: dict, workdir: str) -> str:
  return (
    f"{results['method']}: {evaluation.headline(results)}\n"
    f"Report: {Path(workdir, 'report', 'index.html')}"
  )
