"""Tables for a terminal, Markdown and LaTeX, in which any text stays text."""

import re
from collections.abc import Sequence

Table = Sequence[Sequence[str]]  # The header comes first.
_LATEX = str.maketrans(
  {letter: f"\\{letter}" for letter in "#$%&_{}"}
  | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "±": r"$\pm$"}
  | {"[": "{[}", "]": "{]}"}
)


def columns(table: Table) -> str:
  widths = [max(map(len, column)) for column in zip(*table, strict=True)]
  lines = ("  ".join(map(str.ljust, cells, widths)) for cells in table)
  return "\n".join(line.rstrip() for line in lines)


def markdown(table: Table) -> str:
  lines = [f"| {' | '.join(map(escape_markdown, row))} |" for row in table]
  return "\n".join([lines[0], "|---" * len(table[0]) + "|", *lines[1:]])


def escape_markdown(words: str) -> str:
  """Leaves alone what means nothing by itself, as _ does within a word."""
  return re.sub(r"[\\`*|<&]|\b_|_\b|(?<=\])\(", r"\\\g<0>", words)


def latex(table: Table, caption: str) -> str:
  header, *body = (
    " & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in table
  )
  return "\n".join([
    r"\begin{table}",
    rf"\caption{{{caption.translate(_LATEX)}}}",
    rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}",
    *(r"\hline", header, r"\hline", *body, r"\hline"),
    r"\end{tabular}",
    r"\end{table}",
  ])  # fmt: skip


def spreadsheet_cell(words: str) -> str:
  """Keeps a spreadsheet from running text as a formula."""
  return f"'{words}" if words.startswith(tuple("=+-@\t\r")) else words
