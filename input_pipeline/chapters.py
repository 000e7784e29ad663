"""Finds the files that are chapters of one recording."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from input_pipeline.errors import InputError

_PATTERNS = (
  re.compile(r"(?P<make>G[HX])(?P<chapter>\d\d)(?P<take>\d{4})"),  # GoPro.
  re.compile(r"(?P<make>G)(?:OPR|P(?P<chapter>\d\d))(?P<take>\d{4})"),  # Older.
  re.compile(r"(?P<make>DJI)_(?P<take>\d{4})_(?P<chapter>\d{3})"),
)


def group(names: Sequence[str | os.PathLike[str]]) -> list[list[Path]]:
  """Returns each recording's files, in the order of first mention.

  "a.mp4+b.mp4" is one recording, and so are files in one folder that GoPro or
  DJI named as chapters of one take.
  """
  recordings: dict[object, dict[int, Path]] = {}
  for position, name in enumerate(map(str, names)):
    path, key, chapter = Path(name), object(), 0
    if not os.path.lexists(name) and len(parts := _split(name)) > 1:
      recordings[position] = dict(enumerate(map(Path, parts)))
      continue
    for pattern in _PATTERNS:
      if found := pattern.fullmatch(path.stem.upper()):
        take = (path.parent, path.suffix.lower(), found["make"], found["take"])
        chapter = int(found["chapter"] or 0)
        key = key if chapter in recordings.get(take, {}) else take
    recordings.setdefault(key, {})[chapter] = path
  for files in recordings.values():
    if missing := set(range(min(files), max(files))) - set(files):
      raise InputError(
        f"{files[min(files)]}: chapter {min(missing)} of this recording is "
        "not among the files"
      )
  return [[files[n] for n in sorted(files)] for files in recordings.values()]


def _split(name: str) -> list[str]:
  """Splits at each plus sign that follows a file's suffix."""
  return re.sub(r"(\.\w{2,4})\+", "\\1\0", name).split("\0")
