"""Pretrained weights from a folder or the Hugging Face Hub, never a pickle."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path

import huggingface_hub as hub
import ml_dtypes  # noqa: F401  Teaches NumPy the bfloat16 of some checkpoints.
import numpy as np
import safetensors
from huggingface_hub import errors

from input_pipeline.errors import InputError

_CONFIG, _WEIGHTS, _CARD = "config.json", "model.safetensors", "README.md"
# The Hub's own bot, which offers each pickled model as safetensors.
_CONVERTER = "SFconvertbot"


class Checkpoint:
  """A published model: its `config`, and the `keys` of its tensors."""

  def __init__(self, name: str):
    """Opens the folder `name`, or else downloads the model of that name."""
    self.name = name
    config, weights = _locate(name)
    try:
      self.config: dict = json.loads(config.read_bytes())
      self._file = safetensors.safe_open(weights, "numpy")
    except (ValueError, safetensors.SafetensorError) as error:
      raise InputError(f"{name}: a damaged checkpoint: {error}") from error
    self.keys = frozenset(self._file.keys())

  def take(
    self, shapes: Mapping[str, tuple[int, ...]], dropped: tuple[str, ...]
  ) -> dict[str, np.ndarray]:
    """Returns the tensors in `shapes` as float32, or names every mismatch.

    Args:
      shapes: the name and shape of each tensor that the model needs.
      dropped: prefixes of those that it knowingly leaves, such as a classifier.
    """
    extra = {k for k in self.keys - shapes.keys() if not k.startswith(dropped)}
    problems = [f"tensor {k} is missing" for k in shapes.keys() - self.keys]
    problems += [f"tensor {k} is not part of the model" for k in extra]
    for key in shapes.keys() & self.keys:
      found = tuple(self._file.get_slice(key).get_shape())
      if found != shapes[key]:
        problems.append(f"tensor {key} is {found}, not {shapes[key]}")
    if problems:
      raise InputError(*sorted(f"{self.name}: {p}" for p in problems))
    return {k: np.asarray(self._file.get_tensor(k), np.float32) for k in shapes}


def _locate(name: str) -> tuple[Path, Path]:
  folder = Path(name).expanduser()
  try:
    if not name or not folder.is_dir():
      return _download(name)
    cause = f"the folder lacks {_CONFIG} or {_WEIGHTS}"
    if (folder / _CONFIG).is_file() and (folder / _WEIGHTS).is_file():
      return folder / _CONFIG, folder / _WEIGHTS
  except (OSError, ValueError) as error:
    cause = f"no such folder, and no download: {type(error).__name__}"
  raise InputError(
    f"{name}: these weights cannot be had ({cause}). Put the model's "
    f"{_CONFIG} and {_WEIGHTS} in a folder, and give that folder in place of "
    "the name. Pickles such as pytorch_model.bin are never loaded: "
    "docs/adapting.md says how to convert one."
  )


def licence(name: str) -> str | None:
  """What the model's card declares, if there is a card to be had."""
  folder = Path(name).expanduser()
  with contextlib.suppress(OSError, ValueError):
    card = folder / _CARD if folder.is_dir() else _fetch(name, _CARD)
    return (hub.metadata_load(card) or {}).get("license")
  return None


def _fetch(name: str, file: str, revision: str | None = None) -> Path:
  # A cached copy needs no network, and cannot change under a resumed run.
  with contextlib.suppress(errors.LocalEntryNotFoundError):
    return Path(
      hub.hf_hub_download(name, file, revision=revision, local_files_only=True)
    )
  return Path(hub.hf_hub_download(name, file, revision=revision))


def _download(name: str) -> tuple[Path, Path]:
  config = _fetch(name, _CONFIG)
  try:
    return config, _fetch(name, _WEIGHTS)
  except errors.RemoteEntryNotFoundError:
    for offer in hub.get_repo_discussions(
      name, author=_CONVERTER, discussion_type="pull_request"
    ):
      return config, _fetch(name, _WEIGHTS, offer.git_reference)
    raise
