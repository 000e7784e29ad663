"""The one training loop. It runs a stage of any method, and resumes it."""

import dataclasses
import math
import time
from collections.abc import Callable
from pathlib import Path

import grain
import jax
import numpy as np
import tensorboardX
import tqdm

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
    name: of the stage's checkpoint folder, TensorBoard run and progress bar.
    step: `(state, batch) -> (state, metrics)`, not yet compiled.
    batches: gives the global batches from a step on.
    epochs: how many to run.
    steps_per_epoch: how long each is.
    end_of_epoch: `(state, epochs done) -> (state, metrics)`, run on the host.
  """

  name: str
  step: Step
  batches: Callable[[int], grain.IterDataset]
  epochs: int
  steps_per_epoch: int
  end_of_epoch: Callable[[State, int], tuple[State, dict[str, float]]]


def run(
  stage: Stage, state: State, workdir: Path, checkpoint_every_s: float
) -> tuple[State, History]:
  """Trains from the last checkpoint, or else from `state`, to the end."""
  total = stage.epochs * stage.steps_per_epoch
  with Checkpoints(workdir / "checkpoints" / stage.name) as checkpoints:
    state, history = checkpoints.restore(parallel.replicate(state))
    done = int(state.step)
    if done == total:
      return state, history
    train_step = parallel.compile_step(stage.step)
    on_device = stage.batches(done).map(parallel.shard)
    batches = grain.experimental.ThreadPrefetchIterDataset(
      on_device, prefetch_buffer_size=2
    )
    logs = str(workdir / "tensorboard" / stage.name)
    pending: list[Metrics] = []
    saved_at = time.monotonic()
    with (
      tensorboardX.SummaryWriter(logs, purge_step=done + 1) as board,
      tqdm.tqdm(
        desc=stage.name, total=total, initial=done, unit="step", mininterval=1
      ) as bar,
    ):
      for step, batch in enumerate(batches, done + 1):
        state, metrics = train_step(state, batch)
        pending.append(metrics)
        epoch, within_epoch = divmod(step, stage.steps_per_epoch)
        if within_epoch % _STEPS_PER_LOG:
          continue
        row = _average(pending, step)
        if not within_epoch:
          state, scores = stage.end_of_epoch(state, epoch)
          state, row = parallel.replicate(state), row | scores
        for name, value in row.items():
          board.add_scalar(name, value, step)
        history.append({"step": step, **row})
        bar.set_postfix(loss=f"{row['loss']:.3g}", refresh=False)
        bar.update(len(pending))
        pending.clear()
        if step == total or time.monotonic() - saved_at >= checkpoint_every_s:
          checkpoints.save(step, state, history)
          saved_at = time.monotonic()
  return state, history


def _average(pending: list[Metrics], step: int) -> dict[str, float]:
  steps = jax.device_get(pending)
  row = {name: float(np.mean([m[name] for m in steps])) for name in steps[0]}
  if not math.isfinite(row["loss"]):
    raise InputError(
      f"the loss is {row['loss']} by step {step}; lower the optimizer's "
      "learning_rate, in a new workdir"
    )
  return row
