"""From a config to an adapted classifier, its results and its report."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from fsvda import (
  data,
  evaluation,
  inference,
  memory,
  step,
  stream,
  trunk_cache,
  weights,
)
from fsvda.checks import check
from fsvda.methods.registry import METHODS
from input_pipeline.listing import Listing
from train_lib import loop, parallel, process, saved_model
from train_lib import workdir as workdir_lib
from train_lib.checkpoints import History
from train_lib.state import State

# The weights do not depend on these; the videos are compared by content.
_FREE_ON_RESUME = (
  "checkpoint_every_s",
  *(f"data.{field}" for field in ("source", "target", "val", "test")),
  *(f"data.{field}_root" for field in ("source", "target")),
  *(f"sweep.{field}" for field in ("methods", "shots", "supports", "seeds")),
)


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> dict:
  """Trains, or resumes, and evaluates. Returns what results.json holds."""
  process.tune()
  run = Run(config, Path(workdir), *check(config))
  return train_together([run], make_cache([run]))[0]


def describe(results: dict, workdir: str) -> str:
  return (
    f"{results['method']}: {evaluation.headline(results)}\n"
    f"Report: {Path(workdir, 'report', 'index.html')}"
  )


class Run:
  """One config's data, method and workdir, checked and ready to train."""

  def __init__(
    self,
    config: ConfigDict,
    workdir: Path,
    listings: dict[str, Listing],
    loaded: weights.Loaded,
  ):
    self.config, self.workdir, self.loaded = config, workdir, loaded
    self.task = data.open_task(config, listings)
    digest = f"{self.task.digest()}-{loaded.checksum:08x}"
    workdir_lib.claim(workdir, config, digest, _FREE_ON_RESUME)
    self.method = METHODS[config.method](config, len(self.task.classes))
    self.plan = self.method.batch_plan()
    self.backbone = inference.make_backbone(loaded.arch)
    self.steps_per_epoch = self.plan.steps_per_epoch(
      len(self.task.lengths()[0])
    )
    self.steps = config.epochs * self.steps_per_epoch

  def stage(self, program: "Program") -> loop.Stage:
    config = self.config

    def end_of_epoch(state: State, epochs_done: int) -> tuple[State, dict]:
      state = state.replace(
        memory=self.method.end_of_epoch(state.memory, epochs_done)
      )
      if "val" not in self.task.splits:
        return state, {}
      correct = (
        self._predict(program, state, "val") == self.task.splits["val"].labels
      )
      return state, {"val_accuracy": float(correct.mean())}

    return loop.Stage(
      self.workdir,
      config.method,
      program.start(self.loaded.params, config.seed),
      program.step,
      config.epochs,
      self.steps_per_epoch,
      end_of_epoch,
      config.checkpoint_every_s,
    )

  def finish(self, program: "Program", state: State, history: History) -> dict:
    """Saves the model, tests it, and writes the report and the results."""
    model = {
      "classes": self.task.classes,
      "architecture": dataclasses.asdict(self.loaded.arch),
      "clip_s": self.task.typical_clip_s(),
      "config": self.config.to_dict(),
    }
    saved_model.save(
      self.workdir, inference.MODEL_KIND, model, self._weights(state)
    )
    tested = "test" in self.task.splits
    predicted = self._predict(program, state, "test") if tested else None
    results = {"method": self.config.method, "steps": self.steps}
    results |= evaluation.summarise(self.task, predicted)
    evaluation.write_report(self.workdir, results, history)
    workdir_lib.write_results(self.workdir, results)
    return results

  def _weights(self, state: State) -> dict:
    return {
      "frozen": self.loaded.frozen,
      "params": state.params,
      "memory": state.memory,
    }

  def _predict(self, program: "Program", state: State, role: str) -> np.ndarray:
    clips = self.task.splits[role].uniform_clips(self.plan.frames)
    return np.stack(list(program.classify(self._weights(state), clips))).argmax(
      axis=1
    )


class Program:
  """A method's compiled functions, which serve any seed and any supports."""

  def __init__(self, run: Run):
    self.start, train_step = step.build(run.method, run.backbone, run.steps)
    self.step = parallel.compile_step(train_step)
    self.classify = inference.compile_classifier(run.method, run.backbone)


def make_cache(runs: Sequence[Run], more: int = 0) -> trunk_cache.TrunkCache:
  """Returns a cache for runs of one trunk, and for `more` runs to come."""
  run = runs[0]
  batch = max(run.plan.size for run in runs)
  draws = run.steps * batch * (len(runs) + more)
  capacity = min(draws, memory.cache_capacity(run.backbone, batch))
  return trunk_cache.TrunkCache(
    run.backbone, run.loaded.frozen, capacity, batch * len(runs)
  )


def train_together(
  runs: Sequence[Run],
  cache: trunk_cache.TrunkCache,
  programs: dict[str, Program] | None = None,
) -> list[dict]:
  """Trains runs that differ only in method and supports, on one frozen pass.

  `programs` holds each method's, and gains those that it lacks.
  """
  programs = {} if programs is None else programs
  for run in runs:
    if run.config.method not in programs:
      programs[run.config.method] = Program(run)
  own = [programs[run.config.method] for run in runs]
  config, tasks = runs[0].config, [(run.task, run.plan) for run in runs]
  batches = functools.partial(
    stream.token_batches, tasks, cache, config.seed, config.epochs
  )
  stages = list(map(Run.stage, runs, own))
  ends = loop.run_together(stages, batches)
  return [
    run.finish(program, *end)
    for run, program, end in zip(runs, own, ends, strict=True)
  ]
