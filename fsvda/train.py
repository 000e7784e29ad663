"""From a config to an adapted classifier, its results and its report."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from fsvda import data, evaluation, inference, memory, stream, weights
from fsvda.checks import check
from fsvda.program import Program
from fsvda.trunk_cache import TrunkCache
from input_pipeline import files
from input_pipeline.listing import Listing
from train_lib import checkpoints, loop, parallel, process, saved_model
from train_lib import workdir as workdir_lib
from train_lib.state import State

FEATURES = "test_features.safetensors"
# The weights do not depend on these; the videos are compared by content.
FREE = (
  "checkpoint_every_s",
  "sweep.",
  *(f"data.{field}" for field in ("folder", "source", "target", "val", "test")),
)


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> dict:
  """Trains, or resumes, and evaluates. Returns what results.json holds."""
  process.tune()
  listings, loaded = check(config)
  program = Program(config, listings, loaded)
  run = Run(config, files.locate(workdir), listings, loaded, program)
  return train_together([run], make_cache([run]))[0]


def describe(results: dict, workdir: str) -> str:
  return (
    f"{results['method']}: {evaluation.headline(results)}\n"
    f"Report: {files.locate(workdir) / 'report/index.html'}"
  )


@dataclasses.dataclass
class Run:
  """One config, checked and ready to train. `notes` join its results."""

  config: ConfigDict
  workdir: Path
  listings: dict[str, Listing]
  loaded: weights.Loaded
  program: Program
  notes: dict = dataclasses.field(default_factory=dict)

  @functools.cached_property
  def task(self) -> data.Task:
    return data.open_task(self.config, self.listings)

  def claim(self) -> contextlib.AbstractContextManager:
    inputs = data.digests(self.listings)
    if self.config.model.init != weights.RANDOM:  # Checkpoints omit these.
      inputs["frozen weights"] = str(checkpoints.checksum(self.loaded.frozen))
    free = (*FREE, "test videos")
    return workdir_lib.claim(self.workdir, self.config, inputs, free)

  def stage(self) -> loop.Stage:
    config, program = self.config, self.program

    def end_of_epoch(state: State, epochs_done: int) -> tuple[State, dict]:
      remembered = program.method.end_of_epoch(state.memory, epochs_done)
      state = state.replace(memory=remembered)
      if "val" not in self.task.splits:
        return state, {}
      scores = self._classify(self._weights(state), "val")["probabilities"]
      correct = scores.argmax(axis=1) == self.task.splits["val"].labels
      return state, {"val_accuracy": float(correct.mean())}

    return loop.Stage(
      self.workdir,
      config.method,
      program.start(self.loaded.params, config.seed),
      program.step,
      config.epochs,
      program.steps_per_epoch,
      end_of_epoch,
      config.checkpoint_every_s,
    )

  def finish(self, state: State, history: checkpoints.History) -> dict:
    """Saves the model, tests it, and writes the report and the results."""
    method, trained = self.program.method, self._weights(state)
    if parallel.is_first_host():
      model = {
        "classes": self.task.classes,
        "architecture": dataclasses.asdict(self.loaded.arch),
        "linear": method.is_linear(),
        "clip_s": self.task.typical_clip_s(),
        "config": self.config.to_dict() | {"sweep": {}},
      }
      saved_model.save(self.workdir, inference.MODEL_KIND, model, trained)
    results = {"method": self.config.method, "steps": self.program.steps}
    results |= self.notes | evaluation.describe_data(self.task)
    if "test" in self.task.splits:
      results |= self._test(trained)
    if parallel.is_first_host():
      evaluation.write_report(self.workdir, results, history)
      workdir_lib.write_results(self.workdir, results)
    return results

  def _test(self, trained: dict) -> dict:
    method, labels = self.program.method, self.task.splits["test"].labels
    outputs = self._classify(trained, "test")
    features = outputs["features"]
    results = evaluation.score(self.task, outputs["probabilities"].argmax(1))
    unadapted = method.unadapted(trained["memory"])
    if unadapted and "target" in self.task.splits:
      logits = method.logits(trained["params"]["heads"], unadapted, features)
      results["unadapted_accuracy"] = float(np.mean(logits.argmax(1) == labels))
    if parallel.is_first_host():
      arrays = {"features": features, "labels": labels}
      saved_model.write_arrays(self.workdir / FEATURES, arrays)
    return results

  def _weights(self, state: State) -> dict:
    trained = {
      "frozen": self.loaded.frozen,
      "params": state.params,
      "memory": state.memory,
    }
    if self.program.method.enrols:
      trained["memory"] = state.memory | {
        "supports": self._classify(trained, "target")["features"],
        "support_labels": self.task.splits["target"].labels,
      }
    return trained

  def _classify(self, trained: dict, role: str) -> dict:
    clips = self.task.splits[role].uniform_clips(self.program.plan.frames)
    rows = list(self.program.classify(trained, clips))
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def make_cache(runs: Sequence[Run], more: int = 0) -> TrunkCache:
  """Returns a cache for runs of one trunk, and for `more` runs to come."""
  program = runs[0].program
  batch = max(run.program.plan.size for run in runs)
  draws = program.steps * batch * (len(runs) + more)
  capacity = min(draws, memory.cache_capacity(program.backbone, batch))
  frozen = runs[0].loaded.frozen
  return TrunkCache(program.backbone, frozen, capacity, batch * len(runs))


def train_together(runs: Sequence[Run], cache: TrunkCache) -> list[dict]:
  """Trains runs that draw alike from one source, on one frozen pass."""
  with contextlib.ExitStack() as held:
    for run in runs:
      held.enter_context(run.claim())
    held.enter_context(
      parallel.explaining_memory(
        "sampling.source_videos and sampling.target_videos, or model.size"
      )
    )
    config = runs[0].config
    tasks = [(run.task, run.program.plan) for run in runs]
    batches = functools.partial(
      stream.token_batches, tasks, cache, config.seed, config.epochs
    )
    ends = loop.run_together([run.stage() for run in runs], batches)
    return [run.finish(*end) for run, end in zip(runs, ends, strict=True)]
