"""Where derived data is kept, and how it is written whole or not at all."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from input_pipeline.errors import InputError, explaining_full_disk


def cache_folder() -> Path:
  """Holds only what can be made again, so it is always safe to delete."""
  return Path(os.getenv("VIDALIGN_CACHE") or Path.home() / ".cache/vidalign")


def in_bucket(path: str | os.PathLike[str]) -> bool:
  return "://" in str(path)


def locate(name: str | os.PathLike[str]) -> Path:
  """Returns a local path, or one like it for gs://bucket/folder."""
  if not in_bucket(name):
    return Path(name).expanduser()
  if not str(name).startswith("gs://"):
    raise InputError(f"{name}: expected a folder, or a gs:// path")
  from etils import epath

  try:
    epath.Path(name).exists()
  except (ImportError, OSError) as error:
    raise InputError(f"{name}: cannot be reached: {error}") from error
  return cast(Path, epath.Path(name))


def require_empty(folder: Path) -> None:
  if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
    raise InputError(f"{folder}: already holds files; give a new folder")


def stamp(path: Path) -> tuple[int, ...] | None:
  """Changes whenever the file does."""
  stat = path.stat() if path.is_file() else None
  return stat and (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Path]:
  """Yields a local path for a file or folder, which then becomes `path`."""
  beside = None if in_bucket(path) else path.parent
  try:
    if beside:
      beside.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=".partial-", dir=beside))
  except OSError as error:
    raise InputError(f"{path}: cannot be written: {error.strerror}") from error
  try:
    with explaining_full_disk(path):
      yield staging / path.name
    if not beside:
      copy(staging / path.name, path)
    # A folder that appeared meanwhile is another run's copy of the same data.
    elif not (path.is_dir() and any(path.iterdir())):
      (staging / path.name).replace(path)
  finally:
    shutil.rmtree(staging)


def copy(origin: Path, destination: Path) -> None:
  """Copies a file or folder, to or from a bucket.

  A bucket has whole files but no whole folders, so JSON goes last: an index
  then marks its folder as complete.
  """
  if origin.is_dir():
    for entry in sorted(origin.iterdir(), key=lambda p: (p.suffix, p.name)):
      copy(entry, destination / entry.name)
    return
  destination.parent.mkdir(parents=True, exist_ok=True)
  with origin.open("rb") as reader, destination.open("wb") as writer:
    shutil.copyfileobj(reader, writer)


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
  except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
    raise InputError(f"{path}: damaged, or not written by vidalign") from error
  if found > version:
    raise InputError(
      f"{path}: has format {found}, which needs a newer vidalign"
    )
  return content
