"""A finished model in `W/model`: its weights, and the settings to use them."""

from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from input_pipeline import files
from input_pipeline.errors import InputError

FORMAT_VERSION = 1
_SETTINGS, _WEIGHTS = "model/settings.json", "model/weights.safetensors"


def save(workdir: Path, kind: str, settings: dict, weights: dict) -> None:
  """Saves `weights`, nested dicts of arrays; `kind` names the product."""
  write_arrays(workdir / _WEIGHTS, weights)
  content = {"kind": kind, **settings}
  files.write_versioned(workdir / _SETTINGS, FORMAT_VERSION, content)


def load(workdir: Path, *kinds: str) -> tuple[dict, dict]:
  """Returns the settings and the weights."""
  if not (workdir / _SETTINGS).exists():
    raise InputError(f"{workdir}: holds no finished run; train it first")
  settings = files.read_versioned(workdir / _SETTINGS, FORMAT_VERSION)
  if (found := settings.pop("kind")) not in kinds:
    raise InputError(f"{workdir}: holds a {found}, not a {kinds[0]}")
  return settings, read_arrays(workdir / _WEIGHTS)


def write_arrays(path: Path, arrays: dict) -> None:
  flat = flatten_dict(jax.device_get(arrays), sep="/")
  with files.writing(path) as partial:
    # safetensors reads an array's memory as if it were in C order.
    tensors = {name: np.asarray(x, order="C") for name, x in flat.items()}
    safetensors.numpy.save_file(tensors, partial, {"format": "pt"})


def read_arrays(path: Path) -> dict:
  try:
    flat = safetensors.numpy.load(path.read_bytes())
  except (OSError, safetensors.SafetensorError) as error:
    raise InputError(f"{path}: missing or damaged") from error
  return unflatten_dict(flat, sep="/")
