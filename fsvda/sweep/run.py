"""Many adaptation runs from one config, sharing all the work that they can."""

import dataclasses
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from etils import epath
from ml_collections import ConfigDict

from fsvda import data, train, weights
from fsvda.program import Program
from fsvda.sweep import grid, plots, scores, tables
from fsvda.sweep.grid import Entry
from fsvda.trunk_cache import TrunkCache
from input_pipeline import files
from input_pipeline.errors import Problems
from train_lib import process
from train_lib import workdir as workdir_lib

FORMAT_VERSION = 1
_FAILURE = "failure.txt"


@dataclasses.dataclass(frozen=True)
class Outcome:
  """`runs` is what sweep.json holds, and `table` the Markdown."""

  runs: list[dict]
  table: str

  @property
  def failed(self) -> list[dict]:
    return [run for run in self.runs if run["failure"]]

  def __str__(self) -> str:
    done = sum(run["finished"] for run in self.runs)
    lines = [f"{run['folder']} failed: {run['failure']}" for run in self.failed]
    return "\n".join(
      [self.table, *lines, f"{done} of {len(self.runs)} runs are finished."]
    )


def sweep(
  config: ConfigDict, workdir: str | os.PathLike[str], shard: str = "0/1"
) -> Outcome:
  """Trains what is left of one shard, and reports on all finished runs."""
  process.tune()
  folder, entries = files.locate(workdir), grid.expand(config)
  groups = left_to_do(entries, folder, shard)
  shared, pictured = Shared(), plots.pictured([e.cell for e in entries])
  for number, group in enumerate(groups):
    logging.warning(
      "Group %d of %d: %s", number + 1, len(groups), group[0].cell.folder
    )
    more = sum(map(len, groups[number + 1 :]))
    _train(group, folder, shared, more)
    if not config.sweep.keep_models:
      for entry in group:
        _drop_weights(folder / entry.cell.folder, entry.cell in pictured)

  runs = [_record(entry, folder) for entry in entries]
  files.write_versioned(folder / "sweep.json", FORMAT_VERSION, {"runs": runs})
  accuracies = scores.accuracies(runs)
  plots.write(folder, config, accuracies, pictured)
  return Outcome(runs, tables.write(folder, config, runs, accuracies))


def left_to_do(
  entries: Sequence[Entry], folder: Path, shard: str
) -> list[list[Entry]]:
  """Returns a shard's unfinished runs, if no folder holds another's work."""
  problems = Problems()
  for entry in entries:
    if (workdir := folder / entry.cell.folder).exists():
      with problems.gather():
        inputs = data.digests(entry.listings)
        workdir_lib.require_same(workdir, entry.config, inputs, train.FREE)
  problems.raise_if_any()
  groups = [
    [e for e in group if not workdir_lib.is_finished(folder / e.cell.folder)]
    for group in grid.own_share(grid.groups(entries), shard)
  ]
  return list(filter(None, groups))


class Shared:
  """What runs inherit from earlier ones: weights, programs and tokens."""

  def __init__(self) -> None:
    self._weights: dict[str, weights.Loaded] = {}
    self._programs: dict[str, Program] = {}
    self._cache: dict[tuple, TrunkCache] = {}

  def weights_of(self, entry: Entry) -> weights.Loaded:
    config, key = entry.config, entry.backbone_key
    if key not in self._weights:
      loaded = weights.load(config.model, config.sampling.frames, config.seed)
      self._weights = {key: loaded}
    return self._weights[key]

  def run(self, entry: Entry, folder: Path) -> train.Run:
    config, loaded = entry.config, self.weights_of(entry)
    program = Program(config, entry.listings, loaded)
    program = self._programs.setdefault(program.key, program)
    notes = {"step_gflops": program.gflops(loaded)}
    workdir = folder / entry.cell.folder
    return train.Run(config, workdir, entry.listings, loaded, program, notes)

  def finish(self, entry: Entry, runs: list[train.Run], more: int) -> None:
    """Trains in lockstep. A cache that a failure may have spoilt is dropped."""
    key = entry.stream_key[:2]
    cache, self._cache = self._cache.get(key), {}
    if not (
      cache and cache.has_room_for(sum(r.program.plan.size for r in runs))
    ):
      del cache  # Two would not fit.
      cache = train.make_cache(runs, more)
    train.train_together(runs, cache)
    self._cache = {key: cache}


def _train(group: list[Entry], folder: Path, shared: Shared, more: int) -> None:
  """Trains together or, if that fails, singly, to find which run does."""
  shared.weights_of(group[0])  # Without them, no run could start.
  try:
    runs = [shared.run(entry, folder) for entry in group]
    return shared.finish(group[0], runs, more)
  except Exception as error:
    failure = str(error) or type(error).__name__
  if len(group) > 1:
    for entry in group:
      _train([entry], folder, shared, more)
    return
  workdir = folder / group[0].cell.folder
  logging.warning("%s failed: %s", workdir, failure)
  with files.writing(workdir / _FAILURE) as partial:
    partial.write_text(failure, "utf-8", "replace")


def _drop_weights(workdir: Path, keep_features: bool) -> None:
  if not workdir_lib.is_finished(workdir):
    return
  for name in ("checkpoints", "model"):
    epath.Path(workdir / name).rmtree(missing_ok=True)
  if not keep_features:
    (workdir / train.FEATURES).unlink(missing_ok=True)


def _record(entry: Entry, folder: Path) -> dict:
  workdir = folder / entry.cell.folder
  finished = workdir_lib.is_finished(workdir)
  results = workdir_lib.read_results(workdir) if finished else {}
  failed = not finished and (workdir / _FAILURE).exists()
  return entry.cell._asdict() | {
    "folder": entry.cell.folder,
    "finished": finished,
    "failure": (workdir / _FAILURE).read_text("utf-8") if failed else None,
    **{
      name: results.get(name)
      for name in ("accuracy", "unadapted_accuracy", "missing", "step_gflops")
    },
  }
