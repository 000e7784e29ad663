"""A run's folder: what it was started with, and its results."""

import json
from collections.abc import Collection
from pathlib import Path

from flax.traverse_util import flatten_dict
from ml_collections import ConfigDict

from input_pipeline import files
from input_pipeline.errors import InputError

# Of run.json and the checkpoints beside it, and of results.json.
RUN_FORMAT_VERSION = RESULTS_FORMAT_VERSION = 1
_OUTPUTS = ("checkpoints", "model", "report", "results.json", "tensorboard")


def claim(
  workdir: Path, config: ConfigDict, data: str, free: Collection[str] = ()
) -> None:
  """Starts a run in `workdir`, or checks that this is the run it holds.

  Args:
    workdir: the run's folder.
    config: the run's settings.
    data: a digest of what the run trains on, and from.
    free: fields that may change, because the weights do not depend on them.
  """
  path = workdir / "run.json"
  run = {"config": json.loads(config.to_json()), "data": data}
  if not path.exists():
    if taken := [name for name in _OUTPUTS if (workdir / name).exists()]:
      raise InputError(
        f"{workdir}: is not a run's folder, and a run would overwrite its "
        f"{', '.join(taken)}; give a new --workdir"
      )
  elif any(workdir.glob("checkpoints/*/*")):
    saved = files.read_versioned(path, RUN_FORMAT_VERSION)
    before, now = (flatten_dict(r["config"], sep=".") for r in (saved, run))
    changes = [
      f"{field} was {before[field]!r}, and is now {now[field]!r}"
      for field in sorted(before.keys() & now.keys() - set(free))
      if before[field] != now[field]
    ]
    if changes or saved["data"] != data:
      cause = (
        "; ".join(changes)
        or "the training videos or first weights have changed"
      )
      raise InputError(
        f"{workdir}: holds another run ({cause}); give a new --workdir"
      )
  files.write_versioned(path, RUN_FORMAT_VERSION, run)


def write_results(workdir: Path, results: dict) -> None:
  files.write_versioned(
    workdir / "results.json", RESULTS_FORMAT_VERSION, results
  )
