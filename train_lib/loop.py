"""The one training loop. It runs a stage of any method, and resumes it."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import jax
import numpy as np
import tensorboardX
import tqdm
from jaxtyping import PyTree

from input_pipeline.errors import InputError
from train_lib import parallel
from train_lib.checkpoints import Checkpoints, History
from train_lib.state import Metrics, State, Step

# The host waits for the device only this often, and at the end of an epoch.
_STEPS_PER_LOG = 10


@dataclasses.dataclass(frozen=True)
class Stage:
  """What the loop needs from a method.

  Attributes:
    workdir: the run's folder.
    name: of the stage's checkpoint folder, TensorBoard run and progress bar.
    state: where training starts, unless there is a checkpoint.
    step: `(state, batch) -> (state, metrics)`, from `parallel.compile_step`.
    epochs: how many to run.
    steps_per_epoch: how long each is.
    end_of_epoch: `(state, epochs done) -> (state, metrics)`, run on the host.
    checkpoint_every_s: the most work that a crash can lose.
  """

  workdir: Path
  name: str
  state: State
  step: Step
  epochs: int
  steps_per_epoch: int
  end_of_epoch: Callable[[State, int], tuple[State, dict[str, float]]]
  checkpoint_every_s: float

  @property
  def steps(self) -> int:
    return self.epochs * self.steps_per_epoch


def run(
  stage: Stage, batches: Callable[[int], Iterable[PyTree]]
) -> tuple[State, History]:
  """Trains to the end; `batches` gives the sharded batches from a step on."""
  return run_together([stage], lambda step: zip(batches(step)))[0]


def run_together(
  stages: Sequence[Stage], batches: Callable[[int], Iterable[Sequence[PyTree]]]
) -> list[tuple[State, History]]:
  """Trains stages of one length in lockstep, so that they can share input."""
  with contextlib.ExitStack() as cleanup:
    runs = [_Progress(stage, cleanup) for stage in stages]
    first, total = min(run.done for run in runs), stages[0].steps
    if first < total:
      name = ", ".join(dict.fromkeys(stage.name for stage in stages))
      bar = tqdm.tqdm(
        None, name, total, initial=first, unit="step", mininterval=1
      )
      cleanup.enter_context(bar)
      for step, each in enumerate(batches(first), first + 1):
        for run, batch in zip(runs, each, strict=True):
          if run.done < step:  # After a crash, some are ahead.
            run.advance(batch)
        # Steps are queued ahead of the device, so count only logged ones.
        if (rows := runs[0].history) and rows[-1]["step"] == step:
          bar.set_postfix(loss=f"{rows[-1]['loss']:.3g}", refresh=False)
          bar.update(step - bar.n)
  return [(run.state, run.history) for run in runs]


class _Progress:
  """A stage under way: its state, its logs and its checkpoints."""

  def __init__(self, stage: Stage, cleanup: contextlib.ExitStack):
    self._stage = stage
    folder = stage.workdir / "checkpoints" / stage.name
    self._checkpoints = cleanup.enter_context(Checkpoints(folder))
    fresh = parallel.replicate(stage.state)
    self.state, self.history = self._checkpoints.restore(fresh)
    self.done = int(self.state.step)
    if self.done < stage.steps:
      logs = str(stage.workdir / "tensorboard" / stage.name)
      board = tensorboardX.SummaryWriter(logs, purge_step=self.done + 1)
      self._board = cleanup.enter_context(board)
    self._pending: list[Metrics] = []
    self._saved_at = time.monotonic()

  def advance(self, batch: PyTree) -> None:
    stage = self._stage
    self.state, metrics = stage.step(self.state, batch)
    self._pending.append(metrics)
    self.done += 1
    epoch, within_epoch = divmod(self.done, stage.steps_per_epoch)
    if within_epoch % _STEPS_PER_LOG:
      return
    row = self._average_pending()
    if not within_epoch:
      state, scores = stage.end_of_epoch(self.state, epoch)
      self.state, row = parallel.replicate(state), row | scores
    for name, value in row.items():
      self._board.add_scalar(name, value, self.done)
    self.history.append({"step": self.done, **row})
    due = time.monotonic() - self._saved_at >= stage.checkpoint_every_s
    if due or self.done == stage.steps:
      self._checkpoints.save(self.done, self.state, self.history)
      self._saved_at = time.monotonic()

  def _average_pending(self) -> dict[str, float]:
    steps, self._pending = jax.device_get(self._pending), []
    row = {name: float(np.mean([m[name] for m in steps])) for name in steps[0]}
    if not math.isfinite(row["loss"]):
      raise InputError(
        f"{self._stage.workdir}: the loss is {row['loss']} by step "
        f"{self.done}; lower the optimizer's learning_rate, in a new workdir"
      )
    return row
