"""Imports point one way, and light commands stay light."""

import ast
import fnmatch
import functools
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = [
  "benchmarks",
  "configs",
  "fsvda",
  "input_pipeline",
  "train_lib",
  "videosync",
]
TRAINING = {"jax", "flax", "optax", "orbax", "grain", "tensorflow_datasets"}
LOADING = {"av", "grain", "tensorflow_datasets"}


@functools.cache
def imported_by(path):
  """The top-level names of all that importing `path` loads, at any depth."""
  names = set()
  for node in ast.parse(path.read_text()).body:
    if isinstance(node, ast.Import):
      names |= {alias.name for alias in node.names}
    elif isinstance(node, ast.ImportFrom):
      names |= {node.module, *(f"{node.module}.{a.name}" for a in node.names)}
  found = {name.split(".")[0] for name in names}
  for name in names:
    if (module := ROOT / f"{name.replace('.', '/')}.py").is_file():
      found |= imported_by(module)
  return found


@pytest.mark.parametrize(
  ("pattern", "forbidden"),
  [
    ("main.py", TRAINING | {"av", "numpy", "fsvda", "videosync"}),
    ("fsvda/*.py", {"configs", "videosync"}),
    ("videosync/*.py", {"configs", "fsvda"}),
    ("input_pipeline/*.py", {"configs", "fsvda", "videosync", "train_lib"}),
    ("train_lib/*.py", {"configs", "fsvda", "videosync"}),
    ("input_pipeline/video.py", TRAINING),
    ("videosync/sync/*.py", TRAINING | {"train_lib"}),
    ("videosync/mosaic/[!l]*.py", TRAINING | {"train_lib"}),
    ("fsvda/methods/*.py", LOADING),
    ("fsvda/step.py", LOADING),
    ("benchmarks/train_step.py", LOADING | {"ml_collections", "safetensors"}),
    ("videosync/stmd/stage_one.py", LOADING),
    ("videosync/stmd/baselines.py", LOADING),
    ("[!b]*.py", {"tensorflow", "torch", "transformers", "benchmarks"}),
  ],
)
def test_module_does_not_import(pattern, forbidden):
  ours = [
    ROOT / "main.py",
    *(p for d in PACKAGES for p in (ROOT / d).rglob("*.py")),
  ]
  paths = [p for p in ours if fnmatch.fnmatch(p, f"{ROOT}/{pattern}")]
  assert paths
  assert {
    p.name: imported_by(p) & forbidden
    for p in paths
    if imported_by(p) & forbidden
  } == {}


def test_packages_import_nothing():
  inits = [p for d in PACKAGES for p in (ROOT / d).rglob("__init__.py")]
  assert inits and not any(imported_by(path) for path in inits)
