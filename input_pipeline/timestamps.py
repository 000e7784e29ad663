"""Reads a file that gives each frame's time."""

from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from input_pipeline import tables
from input_pipeline.errors import InputError


def read(path: Path) -> Float[np.ndarray, " T"]:
  """Returns the seconds in a .npy file, or in a table's column of times."""
  times = _array(path) if path.suffix.lower() == ".npy" else _column(path)
  if len(times) < 2 or not np.isfinite(times).all():
    raise InputError(f"{path}: needs a time for every frame")
  if (stuck := np.diff(times) <= 0).any():
    raise InputError(
      f"{path}: time number {stuck.argmax() + 2} is not after the one before"
    )
  if (period := np.median(np.diff(times))) >= 1:
    raise InputError(
      f"{path}: its times are {period:g} apart; they must be in seconds"
    )
  return times


def of_frames(
  path: Path, times: Float[np.ndarray, " T"], frames: Int[np.ndarray, " F"]
) -> Float[np.ndarray, " F"]:
  """Returns the times of `frames`, whose list may skip some or end early."""
  if len(times) == len(frames):
    return times
  if frames[0] < 0 or frames[-1] >= len(times):
    raise InputError(
      f"{path}: has {len(times)} times, for frames {frames[0]} to {frames[-1]}"
    )
  return times[frames]


def _array(path: Path) -> np.ndarray:
  try:
    times = np.load(path, allow_pickle=False).astype(float).squeeze()
  except OSError as error:
    raise InputError(f"{path}: {error.strerror}") from error
  except (AttributeError, EOFError, TypeError, ValueError) as error:
    raise InputError(f"{path}: not a NumPy array of numbers") from error
  if times.ndim != 1:
    raise InputError(f"{path}: expected one time a frame, not {times.shape}")
  return times


def _column(path: Path) -> np.ndarray:
  table = tables.read(path)
  used = np.flatnonzero(np.isfinite(table.values).any(axis=0)).tolist()
  if len(used) > 1:
    titles = table.header[-1] if table.header else []
    named = [i for i, title in enumerate(titles) if "time" in title.lower()]
    counts = (np.diff(table.values[:, used[0]]) == 1).all()
    used = named or used[1 if counts else 0 :]
  if len(used) != 1:
    raise InputError(f"{path}: expected one column of times")
  return table.column(path, used[0])
