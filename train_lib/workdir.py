"""A run's folder: who is using it, what it was started with, its results."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import filelock
from flax.traverse_util import flatten_dict
from ml_collections import ConfigDict

from input_pipeline import files
from input_pipeline.errors import InputError
from train_lib import parallel

# Of run.json and the checkpoints beside it, and of results.json.
RUN_FORMAT_VERSION = RESULTS_FORMAT_VERSION = 1
_RUN, _RESULTS = "run.json", "results.json"
_OUTPUTS = ("checkpoints", "model", "report", "tensorboard", _RESULTS)


@contextlib.contextmanager
def claim(
  workdir: Path,
  config: ConfigDict,
  inputs: Mapping[str, str],
  free: tuple[str, ...],
) -> Iterator[None]:
  """Holds `workdir` for a new run, or for the very run that it has.

  Args:
    workdir: the run's folder.
    config: the run's settings.
    inputs: a digest of each thing that it reads, such as "training videos".
    free: how the names of fields and inputs start that may change, because the
      weights do not depend on them.
  """
  require_same(workdir, config, inputs, free)
  with contextlib.ExitStack() as held:
    busy = False
    if parallel.is_first_host() and not files.in_bucket(workdir):
      try:
        held.enter_context(filelock.FileLock(workdir / ".lock", timeout=0))
      except filelock.Timeout:
        busy = True
      except OSError as error:
        raise InputError(
          f"{workdir}: cannot be written: {error.strerror}"
        ) from error
    if parallel.on_any_host(busy)[0]:
      raise InputError(f"{workdir}: another run is using it right now")
    if parallel.is_first_host():
      run = {"config": json.loads(config.to_json()), "inputs": inputs}
      files.write_versioned(workdir / _RUN, RUN_FORMAT_VERSION, run)
    yield


def require_same(
  workdir: Path,
  config: ConfigDict,
  inputs: Mapping[str, str],
  free: tuple[str, ...],
) -> None:
  """Refuses a `workdir` that holds any other run's work. See `claim`."""
  if not (workdir / _RUN).exists():
    if taken := [name for name in _OUTPUTS if (workdir / name).exists()]:
      raise InputError(
        f"{workdir}: is not a run's folder, and a run would overwrite its "
        f"{', '.join(taken)}; give a new --workdir"
      )
  elif is_finished(workdir) or any(workdir.glob("checkpoints/*/*")):
    saved = files.read_versioned(workdir / _RUN, RUN_FORMAT_VERSION)
    before = flatten_dict(saved["config"], sep=".")
    now = flatten_dict(json.loads(config.to_json()), sep=".")
    changes = [
      f"{field} was {before[field]!r}, and is now {now[field]!r}"
      for field in sorted(before.keys() & now.keys())
      if before[field] != now[field] and not field.startswith(free)
    ] or [
      f"the {name} have changed"
      for name, digest in inputs.items()
      if saved["inputs"].get(name) != digest and not name.startswith(free)
    ]
    if changes:
      raise InputError(
        f"{workdir}: holds another run ({'; '.join(changes)}); give a new "
        "--workdir"
      )


def is_finished(workdir: Path) -> bool:
  return (workdir / _RESULTS).exists()


def write_results(workdir: Path, results: dict) -> None:
  """The last thing that a run does, so the file marks it as finished."""
  files.write_versioned(workdir / _RESULTS, RESULTS_FORMAT_VERSION, results)


def read_results(workdir: Path) -> dict:
  return files.read_versioned(workdir / _RESULTS, RESULTS_FORMAT_VERSION)
