"""Finds a config by path or name, and applies `--config.a.b=v` overrides."""

import ast
import difflib
import importlib
import re
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from input_pipeline.errors import InputError, Problems


def load(name: str, overrides: Mapping[str, str]) -> ConfigDict:
  """Returns the config in file `name`, or the bundled one of that name."""
  bundled = Path(__file__).parent / f"{name.removeprefix('configs/')}"
  paths = [Path(name), bundled.with_suffix(".py")]
  path = next((p for p in paths if p.is_file() and p.suffix == ".py"), None)
  if path is None:
    raise InputError(f"{name}: no such config file")
  module = runpy.run_path(str(path))
  if "get_config" not in module:
    raise InputError(f"{path}: a config must define get_config()")
  try:
    config = module["get_config"]().lock()
  except (AttributeError, KeyError, TypeError) as error:
    raise InputError(f"{path}: {error.args[0]}") from error

  problems = Problems()
  for field, text in overrides.items():
    with problems.gather():
      _override(config, field, text)
  if problems:
    # Name what else is wrong too, rather than on the user's next try.
    with problems.gather():
      importlib.import_module(config.trainer).check(config)
  problems.raise_if_any()
  return config


def _override(config: ConfigDict, field: str, text: str) -> None:
  defaults = dict(_leaves(config))
  if field not in defaults:
    close = difflib.get_close_matches(field, defaults, n=1)
    hint = f"; did you mean {close[0]}?" if close else ""
    raise InputError(f"--config.{field}: no such field{hint}")
  kind = type(defaults[field])
  try:
    value = text if kind is str else _parse(text, kind)
    if (
      kind is tuple
      and len({isinstance(x, str) for x in (*value, *defaults[field])}) > 1
    ):
      raise TypeError(text)  # Words among numbers, or the reverse.
  except (ValueError, SyntaxError, TypeError) as error:
    raise InputError(
      f"--config.{field}: expected {kind.__name__}, got {text!r}"
    ) from error
  config.update_from_flattened_dict({field: value})


def _parse(text: str, kind: type) -> Any:
  if kind is tuple:
    words = (word.strip(" '\"") for word in text.strip("()[]").split(","))
    return tuple(_number_or_word(word) for word in words if word)
  value = ast.literal_eval(text.capitalize() if kind is bool else text)
  if type(value) is not kind and (type(value), kind) != (int, float):
    raise TypeError(text)
  return kind(value)


def _number_or_word(word: str) -> Any:
  return ast.literal_eval(word) if re.fullmatch(r"-?[\d.]+", word) else word


def _leaves(config: ConfigDict, prefix: str = "") -> Iterator[tuple[str, Any]]:
  for name, value in config.items():
    if isinstance(value, ConfigDict):
      yield from _leaves(value, f"{prefix}{name}.")
    else:
      yield prefix + name, value
