"""A run's report: one HTML page, with its pictures beside it."""

import html
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from input_pipeline import files

_STYLE = """
body { font: 16px/1.5 sans-serif; max-width: 60rem; margin: 2rem auto; }
img { max-width: 100%; }
table { border-collapse: collapse; }
td, th { padding: 3px 12px; border-bottom: 1px solid #ccc; text-align: left; }
"""


class Report:
  """A page that grows from top to bottom. All text given to it stays text."""

  def __init__(self, workdir: Path, title: str):
    self._folder = workdir / "report"
    title = html.escape(title)
    self._parts = [
      f'<!doctype html><meta charset="utf-8"><title>{title}</title>',
      f"<style>{_STYLE}</style><h1>{title}</h1>",
    ]

  def heading(self, text: str) -> None:
    self._parts.append(f"<h2>{html.escape(text)}</h2>")

  def text(self, text: str) -> None:
    self._parts.append(f"<p>{html.escape(text)}</p>")

  def table(
    self, header: Sequence[str], rows: Iterable[Sequence[object]]
  ) -> None:
    def row(tag: str, cells: Sequence[object]) -> str:
      joined = "".join(f"<{tag}>{html.escape(str(c))}</{tag}>" for c in cells)
      return f"<tr>{joined}</tr>"

    body = "".join(row("td", cells) for cells in rows)
    self._parts.append(f"<table>{row('th', header)}{body}</table>")

  def picture(self, name: str, figure: Figure) -> None:
    with files.writing(self._folder / f"{name}.png") as partial:
      figure.savefig(partial, dpi=100)
    self._parts.append(f'<p><img src="{name}.png" alt="{name}"></p>')

  def save(self) -> None:
    with files.writing(self._folder / "index.html") as partial:
      partial.write_text("\n".join(self._parts), "utf-8", "replace")


def curves(history: Sequence[Mapping[str, float]]) -> Figure:
  """Plots each metric against the step."""
  names = sorted({name for row in history for name in row} - {"step"})
  columns = min(4, len(names))
  rows = math.ceil(len(names) / columns)
  figure = Figure((2.6 * columns, 2.1 * rows), layout="constrained")
  for number, name in enumerate(names, 1):
    points = [(row["step"], row[name]) for row in history if name in row]
    axes = figure.add_subplot(rows, columns, number, title=name, xlabel="step")
    axes.plot(
      *zip(*points, strict=True), marker="." if len(points) < 20 else ""
    )
  return figure
