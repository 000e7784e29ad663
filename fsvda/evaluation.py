"""Scores the test set's predictions, and reports them."""

from pathlib import Path

import numpy as np
import scipy.stats
from jaxtyping import Int
from matplotlib.figure import Figure

from fsvda.data import Task
from train_lib import report
from train_lib.checkpoints import History


def wilson_interval(correct: int, total: int) -> list[float]:
  """The 95% interval of an accuracy. It covers the test clips, not the seed."""
  test = scipy.stats.binomtest(correct, total)
  return [float(bound) for bound in test.proportion_ci(method="wilson")]


def describe_data(task: Task) -> dict:
  target = task.splits.get("target")
  return {
    "classes": list(task.classes),
    "clips": {role: len(split.labels) for role, split in task.splits.items()},
    "missing": task.missing,
    "supports": [str(c.path) for c in target.videos.clips] if target else [],
  }


def score(task: Task, predicted: Int[np.ndarray, " N"]) -> dict:
  test = task.splits["test"]
  confusion = np.zeros((len(task.classes),) * 2, int)
  np.add.at(confusion, (test.labels, predicted), 1)
  correct, total = int(confusion.trace()), len(predicted)
  return {
    "accuracy": correct / total,
    "accuracy_interval": wilson_interval(correct, total),
    "class_accuracy": {
      name: float(row[i] / row.sum())
      for i, (name, row) in enumerate(zip(task.classes, confusion, strict=True))
      if row.any()
    },
    "confusion": confusion.tolist(),
    "mistakes": [
      {
        "path": str(clip.path),
        "label": task.classes[label],
        "predicted": task.classes[guess],
      }
      for clip, label, guess in zip(
        test.videos.clips, test.labels, predicted, strict=True
      )
      if label != guess
    ],
  }


def headline(results: dict) -> str:
  if "accuracy" not in results:
    return "trained; no accuracy is claimed, because data.test is not set."
  low, high = results["accuracy_interval"]
  confusion = np.array(results["confusion"])
  commonest = confusion.sum(axis=1).max() / confusion.sum()
  sentences = [
    f"accuracy {results['accuracy']:.1%} on {confusion.sum()} test videos "
    f"(95% interval {low:.1%} to {high:.1%}; always guessing the commonest "
    f"class gives {commonest:.1%})."
  ]
  if (unadapted := results.get("unadapted_accuracy")) is not None:
    sentences.append(f"Without the target's clips it scores {unadapted:.1%}.")
  if results["missing"]:
    sentences.append(f"Listed videos missing: {counts(results['missing'])}.")
  return " ".join(sentences)


def counts(by_role: dict[str, int]) -> str:
  return ", ".join(f"{count} {role}" for role, count in by_role.items())


def write_report(workdir: Path, results: dict, history: History) -> None:
  page = report.Report(workdir, f"Adaptation by {results['method']}")
  page.text(f"Result: {headline(results)}")
  page.text(
    f"Clips: {counts(results['clips'])}. The model is the one after the last "
    f"of {results['steps']} steps; nothing was chosen on the test set."
  )
  if "accuracy" in results:
    confusion = np.array(results["confusion"])
    page.heading("Accuracy by class")
    page.table(
      ["Class", "Correct", "Accuracy", "95% interval"],
      [
        _class_row(name, int(confusion[i, i]), int(confusion[i].sum()))
        for i, name in enumerate(results["classes"])
      ],
    )
    page.picture("confusion", _plot_confusion(confusion, results["classes"]))
  page.heading("Training")
  page.picture("curves", report.curves(history))
  if mistakes := results.get("mistakes"):
    page.heading("Mistakes")
    page.table(
      ["Video", "Class", "Predicted"], [list(m.values()) for m in mistakes]
    )
  page.save()


def _class_row(name: str, correct: int, total: int) -> list[str]:
  if not total:
    return [name, "no test clips", "", ""]
  low, high = wilson_interval(correct, total)
  return [
    name,
    f"{correct} of {total}",
    f"{correct / total:.1%}",
    f"{low:.0%} to {high:.0%}",
  ]


def _plot_confusion(
  confusion: Int[np.ndarray, "C C"], classes: list[str]
) -> Figure:
  side = min(20, 3 + 0.35 * len(classes))
  figure = Figure((side, side), layout="constrained")
  axes = figure.add_subplot(
    xlabel="predicted", ylabel="true class", title="Test videos"
  )
  shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
  axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
  ticks, names = range(len(classes)), [name[:24] for name in classes]
  # Without parse_math=False, a $ in a name would start a formula.
  axes.set_xticks(ticks, names, rotation=45, ha="right", parse_math=False)
  axes.set_yticks(ticks, names, parse_math=False)
  for row, column in zip(*confusion.nonzero(), strict=True):
    colour = "white" if shares[row, column] > 0.5 else "black"
    axes.text(
      column,
      row,
      confusion[row, column],
      color=colour,
      ha="center",
      va="center",
    )
  return figure
