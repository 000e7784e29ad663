"""A sweep's results as Markdown, LaTeX and CSV."""

import csv
import dataclasses
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from ml_collections import ConfigDict

from fsvda import evaluation
from fsvda.sweep import paper, scores
from fsvda.sweep.scores import Accuracies, Estimate
from input_pipeline import files
from train_lib import text

AVERAGE = "average"


@dataclasses.dataclass(frozen=True)
class Figures:
  """One row's result on one task. `gains` are over each baseline."""

  shots: int
  row: str
  task: str
  accuracy: Estimate | None
  planned: int
  gains: dict[str, Estimate | None]
  paper: float | None
  gflops: float | None
  missing: dict[str, int]


def write(
  folder: Path, config: ConfigDict, runs: Sequence[dict], accuracies: Accuracies
) -> str:
  """Writes tables.md, tables.tex and tables.csv, and returns the first."""
  figures = list(_figures(config, runs, accuracies))
  notes = [
    "Accuracy in percent, with its 95% interval over the supports or, with one "
    "set of them, the seeds. Gains are paired by support and seed. GFLOPs are "
    "a training step's, with nothing cached."
  ]
  if any(each.paper for each in figures):
    changes = "; ".join(paper.differences(config))
    notes.append(
      "The paper's figures are in brackets. "
      + (
        f"Here {changes}." if changes else "The batch and weights are its own."
      )
    )
  markdown, latex = [], []
  for shots in dict.fromkeys(each.shots for each in figures):
    title = f"{shots} shots" if shots else "All target clips"
    table = _lay_out([each for each in figures if each.shots == shots])
    markdown.append(f"## {title}\n\n{text.markdown(table)}")
    latex.append(text.latex(table, f"{title}. {' '.join(notes)}"))
  markdown += map(text.escape_markdown, notes)
  for name, parts in (("tables.md", markdown), ("tables.tex", latex)):
    with files.writing(folder / name) as partial:
      partial.write_text("\n\n".join(parts) + "\n", "utf-8")
  _write_csv(folder / "tables.csv", figures)
  return "\n\n".join(markdown)


def _figures(
  config: ConfigDict, runs: Sequence[dict], accuracies: Accuracies
) -> Iterator[Figures]:
  tasks = list(dict.fromkeys(run["task"] for run in runs))
  columns = {task: [task] for task in tasks}
  columns |= {AVERAGE: tasks} if len(tasks) > 1 else {}
  runs_of: dict[tuple, list[dict]] = {}
  for run in runs:
    runs_of.setdefault((run["shots"], run["row"], run["task"]), []).append(run)

  def repeats(shots: int, row: str, column: str) -> scores.Repeats:
    each = [accuracies.get((shots, row, task), {}) for task in columns[column]]
    return scores.average(each)

  for shots, row in dict.fromkeys(key[:2] for key in accuracies):
    baselines = [
      b for b in config.sweep.baselines if (shots, b, tasks[0]) in runs_of
    ]
    for column, members in columns.items():
      own = runs_of[shots, row.removesuffix(scores.UNADAPTED), members[0]]
      done = [run for run in own if run["finished"]]
      ours = repeats(shots, row, column)
      theirs = [paper.accuracy(row, task, shots) for task in members]
      known = [x for x in theirs if x and config.data.benchmark]
      missing: dict[str, int] = {}
      for run in done if column != AVERAGE else ():
        missing |= {
          k: max(n, missing.get(k, 0)) for k, n in run["missing"].items()
        }
      yield Figures(
        shots,
        row,
        column,
        scores.estimate(ours),
        len(own),
        {
          b: scores.estimate(scores.difference(ours, repeats(shots, b, column)))
          for b in baselines
        },
        statistics.mean(known) if len(known) == len(members) else None,
        done[0]["step_gflops"] if done else None,
        missing,
      )


def _lay_out(figures: Sequence[Figures]) -> list[list[str]]:
  """A line for each row; gains are on the last column, which is any average."""
  rows: dict[str, list[Figures]] = {}
  for each in figures:
    rows.setdefault(each.row, []).append(each)
  first = rows[figures[0].row]
  gains = [f"gain over {name}" for name in first[0].gains]
  table = [["method", *(f.task or "accuracy" for f in first), *gains, "GFLOPs"]]
  for row, own in rows.items():
    last = own[-1]
    table.append([
      row,
      *map(_accuracy_cell, own),
      *("" if b == row else _show(x, "+") for b, x in last.gains.items()),
      f"{last.gflops:.4g}" if last.gflops else "",
    ])  # fmt: skip
  return table


def _accuracy_cell(figures: Figures) -> str:
  words, runs = [_show(figures.accuracy)], 0
  if figures.paper:
    words.append(f"[{figures.paper:.1f}]")
  if figures.accuracy:
    runs = figures.accuracy.runs
  if runs < figures.planned:
    words.append(f"({runs} of {figures.planned} runs)")
  if figures.missing:
    words.append(f"(missing {evaluation.counts(figures.missing)})")
  return " ".join(filter(None, words))


def _show(estimate: Estimate | None, sign: str = "") -> str:
  if not estimate:
    return ""
  margin = "" if estimate.margin is None else f" ± {estimate.margin:.1f}"
  return f"{estimate.mean:{sign}.1f}{margin}"


def _write_csv(path: Path, figures: Sequence[Figures]) -> None:
  def numbers(name: str, estimate: Estimate | None) -> dict:
    mean, margin, _ = estimate or (None,) * 3
    return {name: mean, f"{name}_margin": margin}

  lines = []
  for each in figures:
    line = {
      "shots": each.shots,
      "method": text.spreadsheet_cell(each.row),
      "task": text.spreadsheet_cell(each.task),
      **numbers("accuracy", each.accuracy),
      "runs": each.accuracy.runs if each.accuracy else 0,
      "paper_accuracy": each.paper,
      "step_gflops": each.gflops,
      "missing_videos": evaluation.counts(each.missing),
    }
    for name, gain in each.gains.items():
      line |= numbers(f"gain_over_{name}", gain)
    lines.append(line)
  with (
    files.writing(path) as partial,
    partial.open("w", encoding="utf-8", newline="") as file,
  ):
    writer = csv.DictWriter(file, lines[0])
    writer.writeheader()
    writer.writerows(lines)
