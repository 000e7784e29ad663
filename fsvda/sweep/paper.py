"""The SSA²lign paper's own accuracies (its Tables 1 to 5), and its settings."""

import csv
import functools
from pathlib import Path

from ml_collections import ConfigDict

_SETTINGS = {
  "model.init": "facebook/timesformer-base-finetuned-k400",
  "model.size": 224,
  "model.frozen_blocks": 8,
  "sampling.source_videos": 24,
  "sampling.target_videos": 8,
  "sampling.frames": 8,
  "optimizer.learning_rate": 0.005,
}
_EPOCHS = {"daily": 30, "sports": 50}


def accuracy(row: str, task: str, shots: int) -> float | None:
  """In percent, if the paper has that cell."""
  cell = _table().get((row, shots), {}).get(task)
  return float(cell) if cell else None


def differences(config: ConfigDict) -> list[str]:
  """How a benchmark's config departs from the paper's batch and weights."""
  settings = _SETTINGS | {"epochs": _EPOCHS[config.data.benchmark]}
  return [
    f"{field} is {config[field]}, and was {value} in the paper"
    for field, value in settings.items()
    if config[field] != value
  ]


@functools.cache
def _table() -> dict[tuple[str, int], dict[str, str]]:
  lines = Path(__file__).with_suffix(".csv").read_text().splitlines()
  return {(row["row"], int(row["shots"])): row for row in csv.DictReader(lines)}
