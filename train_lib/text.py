"""Results as a terminal shows them."""

from collections.abc import Sequence


def columns(table: Sequence[Sequence[str]]) -> str:
  widths = [max(map(len, column)) for column in zip(*table, strict=True)]
  lines = ("  ".join(map(str.ljust, cells, widths)) for cells in table)
  return "\n".join(line.rstrip() for line in lines)
