"""Reads a table of numbers, however a program or a spreadsheet saved it."""

import csv
import dataclasses
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from input_pipeline.errors import InputError

_BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null"})
_NUMERIC = re.compile(r"[-+−]?[.,]?\d[\d.,'’\s]*(e[-+]?\d+)?", re.IGNORECASE)
_STARTS_ROW = re.compile(r"\W*\d")  # Titles and notes start with a word.
_SAMPLE_LINES = 200


@dataclasses.dataclass(frozen=True)
class Table:
  """A file's header and numbers; a column has one index in both.

  Attributes:
    header: the cells of each line above the numbers, stripped.
    values: NaN where a cell is blank.
    lines: each row's line in the file, from 1.
    words: for each column that holds text, the first such cell and its line.
  """

  header: list[list[str]]
  values: Float[np.ndarray, "rows columns"]
  lines: Int[np.ndarray, " rows"]
  words: dict[int, tuple[str, int]]

  def column(self, path: Path, index: int) -> Float[np.ndarray, " rows"]:
    """Returns a column, which must hold only numbers and blanks."""
    if index in self.words:
      word, line = self.words[index]
      raise InputError(f"{path}: line {line}: {word[:40]!r} is not a number")
    return self.values[:, index]


def read(path: Path) -> Table:
  try:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
      sample = [line for line in file if _STARTS_ROW.match(line)]
      sample = sample[:: len(sample) // _SAMPLE_LINES + 1]
      if any("\0" in line for line in sample):
        raise InputError(f"{path}: not a text table; save it as CSV in UTF-8")
      separator = _separator(sample)
      decimal = _decimal_mark(_rows(sample, separator))
      file.seek(0)
      return _parse(path, _rows(file, separator), decimal)
  except OSError as error:
    raise InputError(f"{path}: {error.strerror}") from error
  except csv.Error as error:
    raise InputError(f"{path}: not a table: {error}") from error


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
  if separator == " ":
    lines = (line.replace("\t", " ").strip() for line in lines)
  for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
    yield [cell.strip() for cell in row]


def _separator(sample: list[str]) -> str:
  """Returns the one that leaves the fewest digits outside of numbers."""

  def share(separator: str) -> float:
    cells = list(itertools.chain.from_iterable(_rows(sample, separator)))
    numbers = [
      cell
      for cell in filter(_NUMERIC.fullmatch, cells)
      if _number(cell, ".") is not None or _number(cell, ",") is not None
    ]
    return len(numbers) / (sum(bool(re.search(r"\d", c)) for c in cells) or 1)

  return max(";\t|, ", key=share)


def _decimal_mark(rows: Iterable[list[str]]) -> str:
  """Goes by the numbers in which a mark cannot be grouping thousands."""
  votes = {".": 0.5, ",": 0.0}
  for cell in itertools.chain.from_iterable(rows):
    mark = re.search(r"(\d*)([.,])(\d*)\D*$", cell)
    if mark and _NUMERIC.fullmatch(cell):
      plain = len(mark[3]) != 3 or len(mark[1]) > 3 or not mark[1].strip("0")
      votes[mark[2]] += 1 if plain else 1e-3
  return max(votes, key=votes.__getitem__)


def _number(cell: str, decimal: str) -> float | None:
  """Returns the value, NaN for a blank, or None for text."""
  if decimal == "." or "." not in cell:
    try:
      return float(cell.replace(decimal, "."))
    except ValueError:
      pass
  cell = unicodedata.normalize("NFKC", cell)
  if cell.lower() in _BLANKS:
    return np.nan
  whole, _, fraction = cell.replace("−", "-").partition(decimal)
  grouped = re.fullmatch(r"[-+]?(\d+|\d{1,3}([.,'’\s]\d{3})+)", whole)
  if not grouped or not re.fullmatch(r"\d*", fraction):
    return None
  return float(re.sub(r"[^-\d]", "", whole) + "." + fraction)


def _parse(path: Path, rows: Iterable[list[str]], decimal: str) -> Table:
  header: list[list[str]] = []
  values: list[np.ndarray] = []
  words: dict[int, tuple[str, int]] = {}
  lines = []
  for line, cells in enumerate(rows, 1):
    if _BLANKS.issuperset(cells) or (values and cells[0].startswith("#")):
      continue
    numbers = [_number(cell, decimal) for cell in cells]
    row = np.array(numbers, float)
    found, text = np.isfinite(row).sum(), numbers.count(None)
    first = next(n for n, cell in zip(numbers, cells, strict=True) if cell)
    if text and (found < text or (first is None and not values)):
      if not values:
        header.append(cells)
      elif found and first is not None:
        raise InputError(f"{path}: line {line} is mostly text")
      continue  # A title, a header, or a note below the numbers.
    for index in range(len(cells) if text else 0):
      if numbers[index] is None:
        words.setdefault(index, (cells[index], line))
    values.append(row)
    lines.append(line)
  if not values:
    raise InputError(f"{path}: holds no rows of numbers")
  table = np.full((len(values), max(map(len, values + header))), np.nan)
  for target, row in zip(table, values, strict=True):
    target[: len(row)] = row
  return Table(header, table, np.array(lines), words)
