"""Orbax checkpoints of a stage's whole state, and of its metrics so far."""

from pathlib import Path
from typing import Self

import orbax.checkpoint as ocp

from train_lib.state import State

History = list[dict[str, float]]  # Each row holds its "step".


class Checkpoints:
  """Keeps the last two checkpoints in a folder; saving does not block."""

  def __init__(self, folder: Path):
    options = ocp.CheckpointManagerOptions(
      max_to_keep=2, cleanup_tmp_directories=True
    )
    self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

  def __enter__(self) -> Self:
    return self

  def __exit__(self, *_: object) -> None:
    self._manager.close()  # Waits for a save that is under way.

  def restore(self, fresh: State) -> tuple[State, History]:
    """Returns the last checkpoint, placed like `fresh`, or else `fresh`."""
    step = self._manager.latest_step()
    if step is None:
      return fresh, []
    wanted = ocp.args.Composite(
      state=ocp.args.StandardRestore(fresh), history=ocp.args.JsonRestore()
    )
    restored = self._manager.restore(step, args=wanted)
    return restored["state"], restored["history"]["rows"]

  def save(self, step: int, state: State, history: History) -> None:
    content = ocp.args.Composite(
      state=ocp.args.StandardSave(state),
      history=ocp.args.JsonSave({"rows": list(history)}),
    )
    self._manager.save(step, args=content)
