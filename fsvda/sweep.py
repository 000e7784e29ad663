"""Many adaptation runs from one config, sharing all the work that they can."""

import copy
import itertools
import os
from pathlib import Path

from ml_collections import ConfigDict

from fsvda import checks, train, weights
from input_pipeline import files
from input_pipeline.errors import InputError, Problems
from train_lib import process, text

FORMAT_VERSION = 1
# Each of these `sweep` fields lists values for a field of the config.
_AXES = {
  "seeds": "seed",
  "methods": "method",
  "shots": "data.shots",
  "supports": "data.support_seed",
}
# Runs in lockstep each hold their weights and their optimiser's state.
_TOGETHER = 5


def expand(config: ConfigDict) -> dict[Path, ConfigDict]:
  """Returns each run's config, under its folder within the sweep's."""
  if "sweep" not in config:
    raise InputError("sweep: takes an adaptation config, such as ssa2lign_cpu")
  lists = [
    config.sweep[axis] or [config[field]] for axis, field in _AXES.items()
  ]
  runs = {}
  for values in itertools.product(*lists):
    run = copy.deepcopy(config)
    try:
      run.update_from_flattened_dict(
        dict(zip(_AXES.values(), values, strict=True))
      )
    except TypeError as error:
      raise InputError(f"sweep: {error}") from error
    seed, method, shots, support = values
    runs[Path(method, f"shots{shots}", f"support{support}", f"seed{seed}")] = (
      run
    )
  return runs


def sweep(config: ConfigDict, workdir: str | os.PathLike[str]) -> list[dict]:
  """Trains or resumes every run. Returns the rows that sweep.json holds."""
  process.tune()
  configs, problems, listings = expand(config), Problems(), {}
  for folder, run in configs.items():
    with problems.gather():
      listings[folder] = checks.check_clips(run)
  problems.raise_if_any()

  rows: list[dict] = []
  loaded = cache = None
  programs: dict[str, train.Program] = {}
  for seed, folders in itertools.groupby(configs, lambda f: configs[f].seed):
    if loaded is None or config.model.init == weights.RANDOM:
      loaded, cache = (
        weights.load(config.model, config.sampling.frames, seed),
        None,
      )
    while group := list(itertools.islice(folders, _TOGETHER)):
      runs = [
        train.Run(configs[f], Path(workdir, f), listings[f], loaded)
        for f in group
      ]
      if cache is None or not cache.has_room_for(
        sum(r.plan.size for r in runs)
      ):
        cache = train.make_cache(
          runs, more=len(configs) - len(rows) - len(runs)
        )
      for run, results in zip(
        runs, train.train_together(runs, cache, programs), strict=True
      ):
        row = {field: run.config[field] for field in _AXES.values()}
        rows.append(
          row
          | {"accuracy": results.get("accuracy"), "workdir": str(run.workdir)}
        )
  files.write_versioned(
    Path(workdir, "sweep.json"), FORMAT_VERSION, {"runs": rows}
  )
  return rows


def describe(rows: list[dict]) -> str:
  table = [["accuracy", "run"]]
  for row in sorted(rows, key=lambda row: row["workdir"]):
    tested = row["accuracy"] is not None
    table.append(
      [f"{row['accuracy']:.1%}" if tested else "no test set", row["workdir"]]
    )
  return text.columns(table)
