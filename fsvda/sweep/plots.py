"""A sweep's pictures: sensitivity to a setting, and t-SNE of test features."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from fsvda import train
from fsvda.sweep import scores
from fsvda.sweep.grid import Cell
from input_pipeline import files
from train_lib import saved_model
from train_lib import workdir as workdir_lib

_TITLES = {
  "loss.semantic_weight": "λ_sem, with λ_stat fixed",
  "loss.prototype_update": "λ_P",
  "sampling.snippets": "r",
}
# The paper's Figure 3, and then ours.
_FIRST_PICTURED = ("source_and_target", "hyrsm", "mdd", "ssa2lign", "adapt")


def pictured(cells: Sequence[Cell]) -> list[Cell]:
  """Up to six rows' runs, on the first task, shots, supports and seed."""
  alike = [c for c in cells if c._replace(row=cells[0].row) == cells[0]]
  return sorted(alike, key=lambda cell: cell.row not in _FIRST_PICTURED)[:6]


def write(
  folder: Path,
  config: ConfigDict,
  accuracies: scores.Accuracies,
  cells: Sequence[Cell],
) -> None:
  figures = {
    "sensitivity": _sensitivity(config, accuracies),
    "tsne": _tsne(folder, cells),
  }
  for name, figure in figures.items():
    if figure:
      with files.writing(folder / f"{name}.png") as partial:
        figure.savefig(partial, dpi=100)


def _sensitivity(
  config: ConfigDict, accuracies: scores.Accuracies
) -> Figure | None:
  """Plots the variants of SSA²lign that change one of `_TITLES` alone."""
  swept = {row for _, row, _ in accuracies}
  panels: dict[str, dict[str, float]] = {}
  for row in sorted(swept & config.sweep.variants.keys()):
    changes = dict(config.sweep.variants[row])
    if changes.pop("method", config.method) == "ssa2lign" and len(changes) == 1:
      ((field, value),) = changes.items()
      if field in _TITLES:
        panels.setdefault(field, {"ssa2lign": config[field]})[row] = value
  if not panels:
    return None
  figure = Figure((3.6 * len(panels), 3), layout="constrained")
  grid = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
  for axes, (field, values) in zip(grid, panels.items(), strict=True):
    for shots, task in dict.fromkeys((s, task) for s, _, task in accuracies):
      points = sorted(
        (value, found.mean, found.margin or 0)
        for row, value in values.items()
        if (found := scores.estimate(accuracies.get((shots, row, task), {})))
      )
      if points:
        label = f"{task} {shots} shots".strip()
        axes.errorbar(*np.transpose(points), marker="o", capsize=3, label=label)
    axes.set_xlabel(_TITLES[field])
  grid[0].set_ylabel("accuracy (%)")
  grid[-1].legend(fontsize="small")
  return figure


def _tsne(folder: Path, cells: Sequence[Cell]) -> Figure | None:
  done = {
    cell.row: folder / cell.folder
    for cell in cells
    if workdir_lib.is_finished(folder / cell.folder)
    and (folder / cell.folder / train.FEATURES).exists()
  }
  if not done:
    return None
  from sklearn.manifold import TSNE  # It loads slowly.

  columns = min(3, len(done))
  lines = math.ceil(len(done) / columns)
  figure = Figure((3.2 * columns + 1.4, 3.2 * lines), layout="constrained")
  for number, (row, workdir) in enumerate(done.items(), 1):
    saved = saved_model.read_arrays(workdir / train.FEATURES)
    labels, results = saved["labels"], workdir_lib.read_results(workdir)
    if len(labels) < 4:
      return None
    embed = TSNE(
      perplexity=min(30, len(labels) / 4), init="random", random_state=0
    )
    points = embed.fit_transform(saved["features"].reshape(len(labels), -1))
    title = f"{row}: {results['accuracy']:.1%}"
    axes = figure.add_subplot(
      lines, columns, number, title=title, xticks=[], yticks=[]
    )
    marks = []
    for label in range(len(results["classes"])):
      x, y = points[labels == label].T
      marks += axes.plot(x, y, "o^s"[label // 10 % 3], markersize=3.5)
  names = [name[:24] for name in results["classes"]]
  for entry in figure.legend(
    marks, names, loc="outside right upper"
  ).get_texts():
    entry.set_parse_math(False)  # Or a $ in a name would start a formula.
  return figure
