"""Means and paired differences of a sweep's accuracies, with intervals."""

import typing
from collections.abc import Mapping, Sequence

import numpy as np
import scipy.stats

# Accuracies in percent, by support and seed.
Repeats = Mapping[tuple[int, int], float]
# By shots, row and task.
Accuracies = dict[tuple[int, str, str], Repeats]
UNADAPTED = ", no target shots"


class Estimate(typing.NamedTuple):
  """`margin` is half the 95% interval, which one run does not have."""

  mean: float
  margin: float | None
  runs: int


def accuracies(runs: Sequence[dict]) -> Accuracies:
  """A method that knows its unadapted accuracy gets a second row."""
  table: dict = {}
  for run in runs:
    values = {run["row"]: run["accuracy"]}
    if run["unadapted_accuracy"] is not None:
      values[run["row"] + UNADAPTED] = run["unadapted_accuracy"]
    for row, value in values.items():
      repeats = table.setdefault((run["shots"], row, run["task"]), {})
      if value is not None:
        repeats[run["support"], run["seed"]] = 100 * value
  return table


def estimate(repeats: Repeats) -> Estimate | None:
  """Student's interval over the supports or, if there is one, over the seeds.

  Runs on the same supports are not independent, so they are averaged first.
  """
  if not repeats:
    return None
  axis = 0 if len({support for support, _ in repeats}) > 1 else 1
  units = [
    np.mean([value for key, value in repeats.items() if key[axis] == unit])
    for unit in {key[axis] for key in repeats}
  ]
  margin = None
  if len(units) > 1:
    margin = scipy.stats.t.ppf(0.975, len(units) - 1) * scipy.stats.sem(units)
  return Estimate(float(np.mean(units)), margin, len(repeats))


def difference(ours: Repeats, theirs: Repeats) -> Repeats:
  return {key: ours[key] - theirs[key] for key in ours if key in theirs}


def average(tasks: Sequence[Repeats]) -> Repeats:
  """Over tasks, for the repeats that all of them have."""
  return {
    key: float(np.mean([task[key] for task in tasks]))
    for key in tasks[0]
    if all(key in task for task in tasks)
  }
