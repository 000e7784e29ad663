"""Where derived data is kept, and how it is written whole or not at all."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from input_pipeline.errors import InputError


def cache_folder() -> Path:
  """Holds only what can be made again, so it is always safe to delete."""
  return Path(os.getenv("VIDALIGN_CACHE") or Path.home() / ".cache/vidalign")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Path]:
  """Yields a path for a file or folder, which becomes `path` on success."""
  try:
    path.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=".partial-", dir=path.parent))
  except OSError as error:
    raise InputError(f"{path}: cannot be written: {error.strerror}") from error
  try:
    yield staging / path.name
    # A folder that appeared meanwhile is another run's copy of the same data.
    if not (path.is_dir() and any(path.iterdir())):
      (staging / path.name).replace(path)
  finally:
    shutil.rmtree(staging)


def write_versioned(path: Path, version: int, content: dict) -> None:
  """Writes `content` as JSON that carries its format's version."""
  text = json.dumps({"format_version": version, **content}, indent=1)
  with writing(path) as partial:
    partial.write_text(text + "\n")


def read_versioned(path: Path, version: int) -> dict:
  """Reads what `write_versioned` wrote, up to format `version`."""
  try:
    content = json.loads(path.read_bytes())
    found = content.pop("format_version")
  except (OSError, ValueError, KeyError, TypeError) as error:
    raise InputError(f"{path}: damaged, or not written by vidalign") from error
  if found > version:
    raise InputError(
      f"{path}: has format {found}, which needs a newer vidalign"
    )
  return content
