"""Orbax checkpoints of a stage's whole state, and of its metrics so far."""

import logging
import time
import zlib
from pathlib import Path
from typing import Self

import jax
import numpy as np
import orbax.checkpoint as ocp
from jaxtyping import PyTree

from input_pipeline import files
from input_pipeline.errors import InputError, explaining_full_disk
from train_lib import parallel
from train_lib.state import State

History = list[dict[str, float]]  # Each row holds its "step".


def checksum(tree: PyTree) -> int:
  total = 0
  for array in jax.tree.leaves(tree):
    total = zlib.crc32(np.ascontiguousarray(array).data, total)
  return total


class Checkpoints:
  """Keeps the last two checkpoints in a folder; saving does not block."""

  def __init__(self, folder: Path):
    self._folder = folder if files.in_bucket(folder) else folder.resolve()
    options = ocp.CheckpointManagerOptions(
      max_to_keep=2, cleanup_tmp_directories=True
    )
    with explaining_full_disk(folder):
      self._manager = ocp.CheckpointManager(self._folder, options=options)

  def __enter__(self) -> Self:
    return self

  def __exit__(self, *_: object) -> None:
    with explaining_full_disk(self._folder):
      self._manager.close()  # Waits for a save that is under way.

  def restore(self, fresh: State) -> tuple[State, History]:
    """Returns the last whole checkpoint, or `fresh` if there is none at all."""
    fresh, damaged = parallel.replicate(fresh), []
    for step in sorted(self._manager.all_steps(), reverse=True):
      try:
        restored = self._read(step, fresh)
      except Exception as error:  # Each of Orbax's files fails in its own way.
        damaged.append(step)
        cause = error
      else:
        self._set_aside(damaged)
        return restored
    if damaged:
      raise InputError(
        f"{self._folder}: no checkpoint can be read ({str(cause)[:200]}); "
        "delete this folder to train from the start"
      ) from cause
    return fresh, []

  def save(self, step: int, state: State, history: History) -> None:
    """Raises FloatingPointError rather than save a state that has diverged."""
    copy = parallel.to_host(state)
    if not all(np.isfinite(x).all() for x in jax.tree.leaves(copy)):
      raise FloatingPointError("the weights are not finite")
    content = ocp.args.Composite(
      state=ocp.args.StandardSave(parallel.across_hosts(state)),
      history=ocp.args.JsonSave(
        {"rows": list(history), "checksum": checksum(copy)}
      ),
    )
    with explaining_full_disk(self._folder):
      self._manager.save(step, args=content)

  def _read(self, step: int, like: State) -> tuple[State, History]:
    wanted = ocp.args.Composite(
      state=ocp.args.StandardRestore(parallel.across_hosts(like)),
      history=ocp.args.JsonRestore(),
    )
    restored = self._manager.restore(step, args=wanted)
    state = parallel.to_host(restored["state"])
    if checksum(state) != restored["history"]["checksum"]:
      raise ValueError("its checksum is wrong")
    return parallel.replicate(state), restored["history"]["rows"]

  def _set_aside(self, steps: list[int]) -> None:
    for step in steps:
      parallel.on_any_host(True)  # Every host has finished reading.
      if parallel.is_first_host():
        name = f"damaged-{self._folder.name}-{step}-{time.time():.0f}"
        (self._folder / str(step)).rename(self._folder.parent / name)
        logging.warning(
          "%s is damaged, and is kept as %s; resuming from the one before.",
          self._folder / str(step),
          name,
        )
      parallel.on_any_host(True)
      self._manager.reload()
