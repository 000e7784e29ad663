"""Labelled clips, from a folder per class or from a benchmark's list file."""

import dataclasses
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from input_pipeline import video
from input_pipeline.errors import InputError, Problems

# `id label path`, as published with tabs, or as a spreadsheet saves it again.
_NUMBER = r'"?(\d{1,18})(?:\.0+)?"?[\s,;]+'
_ROW = re.compile(rf'[\s,;]*{_NUMBER}{_NUMBER}"?([^\s,;"].*?)"?[\s,;]*')


@dataclasses.dataclass(frozen=True)
class Clip:
  path: Path
  label: str
  digest: str = ""  # Of the file's bytes, once they have been read.


@dataclasses.dataclass(frozen=True)
class Listing:
  """Clips, with their classes in the order in which supports are drawn.

  `missing` counts listed clips that `present` left out.
  """

  origin: Path
  classes: tuple[str, ...]
  clips: tuple[Clip, ...]
  missing: int = 0

  def present(self) -> Self:
    """Leaves out files that are absent or empty, as failed downloads are."""
    kept = tuple(
      c for c in self.clips if c.path.is_file() and c.path.stat().st_size
    )
    missing = len(self.clips) - len(kept)
    return dataclasses.replace(self, clips=kept, missing=missing)

  def supports(self, shots: int, seed: int, problems: Problems) -> Self:
    """Draws `shots` clips a class, exactly as the published lists were.

    A class with too few is noted in `problems`, and gives none.
    """
    rng = np.random.RandomState(seed)
    labels = np.array([clip.label for clip in self.clips])
    drawn: list[int] = []
    for name in self.classes:
      rows = np.flatnonzero(labels == name)
      if len(rows) < shots:
        problems.append(
          f"{self.origin}: class {name!r} has {len(rows)} clips, fewer than "
          f"the {shots} shots"
        )
      else:
        drawn.extend(rng.choice(rows, shots, replace=False))
    return dataclasses.replace(self, clips=tuple(self.clips[i] for i in drawn))


def class_key(name: str) -> str:
  """Is equal for names that differ in letter case, or as macOS spells é."""
  return unicodedata.normalize("NFC", name).strip().casefold()


def read(origin: Path, root: str = "", names: Sequence[str] = ()) -> Listing:
  """Lists a folder or a list file.

  Args:
    origin: a folder with a subfolder per class, or a list file.
    root: where a list's paths start; by default, beside the list.
    names: the classes that a list's labels count; by default, their numbers.
  """
  try:
    if origin.is_dir():
      return _read_folder(origin)
    text = origin.read_text(encoding="utf-8-sig")
  except OSError as error:
    raise InputError(f"{error.filename}: {error.strerror}") from error
  except UnicodeDecodeError as error:
    raise InputError(
      f"{origin}: neither a folder nor a list file saved as UTF-8"
    ) from error
  return _parse_list(origin, text, Path(root or origin.parent), names)


def _read_folder(folder: Path) -> Listing:
  spelling: dict[str, str] = {}
  clips, problems = [], Problems()
  entries = sorted(folder.iterdir(), key=lambda p: (class_key(p.name), p.name))
  for entry in (e for e in entries if not video.is_hidden(e)):
    if entry.is_dir():
      label = spelling.setdefault(class_key(entry.name), entry.name)
      clips += [Clip(path, label) for path in video.find(entry)]
    elif entry.suffix.lower() in video.SUFFIXES:
      problems.append(f"{entry}: lies outside the class folders")
  if not clips:
    raise InputError(f"{folder}: expected a subfolder of videos for each class")
  for label in sorted(set(spelling.values()) - {clip.label for clip in clips}):
    problems.append(f"{folder / label}: this class folder holds no video")
  problems.raise_if_any()
  # Splitting a class over two spellings must not change the supports.
  clips.sort(
    key=lambda c: (class_key(c.label), c.path.relative_to(folder).parts[1:])
  )
  return Listing(folder, tuple(spelling.values()), tuple(clips))


def _parse_list(
  path: Path, text: str, root: Path, names: Sequence[str]
) -> Listing:
  rows: list[tuple[int, Path]] = []
  problems = Problems()
  for number, line in enumerate(text.splitlines(), 1):
    bare = line.strip('\t ,;"')
    if match := _ROW.fullmatch(line):
      rows.append((int(match[2]), root / match[3].replace("\\", "/")))
      if names and rows[-1][0] >= len(names):
        problems.append(
          f"{path}, line {number}: label {match[2]} is past the "
          f"{len(names)} names in data.classes"
        )
    # A line above the first row is a title or header, unless it names a clip.
    elif bare and (rows or any(s in bare.lower() for s in video.SUFFIXES)):
      problems.append(
        f"{path}, line {number}: expected `id label path`, got {bare[:80]!r}"
      )
  if not rows:
    raise InputError(f"{path}: holds no `id label path` rows")
  problems.raise_if_any()
  classes = {n: str(names[n] if names else n) for n, _ in sorted(rows)}
  clips = tuple(Clip(file, classes[label]) for label, file in rows)
  return Listing(path, tuple(classes.values()), clips)
