"""The one training loop. It runs a stage of any method, and resumes it."""

import contextlib
import dataclasses
import math
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
import tqdm
from jaxtyping import PyTree

from input_pipeline.errors import InputError
from train_lib import board, parallel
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
  """Trains stages of one length in lockstep, so that they can share input.

  On SIGTERM or Ctrl-C it saves, and then raises KeyboardInterrupt.
  """
  with contextlib.ExitStack() as cleanup:
    asked_to_stop = cleanup.enter_context(_deferring_signals())
    runs = [_Progress(stage, cleanup) for stage in stages]
    first, lead = min(run.done for run in runs), stages[0]
    if first == lead.steps:
      return [(run.state, run.history) for run in runs]
    bar = tqdm.tqdm(
      desc=", ".join(dict.fromkeys(stage.name for stage in stages)),
      total=lead.steps,
      initial=first,
      unit="step",
      mininterval=1,
      disable=not parallel.is_first_host(),
    )
    cleanup.enter_context(bar)
    saved_at = time.monotonic()
    for step, each in enumerate(batches(first), first + 1):
      # After a crash, some are ahead.
      behind = [x for x in zip(runs, each, strict=True) if x[0].done < step]
      for run, batch in behind:
        run.advance(batch)
      # Hosts must stop at one step, so they wait for the next log to agree.
      at_once = asked_to_stop.is_set() and jax.process_count() == 1
      if step % lead.steps_per_epoch % _STEPS_PER_LOG and not at_once:
        continue
      for run, _ in behind:
        run.log()
      bar.set_postfix(loss=f"{run.history[-1]['loss']:.3g}", refresh=False)
      bar.update(step - bar.n)
      stop, due = parallel.on_any_host(
        asked_to_stop.is_set(),
        time.monotonic() - saved_at >= lead.checkpoint_every_s,
      )
      if stop or due or step == lead.steps:
        for run, _ in behind:
          run.save()
        saved_at = time.monotonic()
      if stop:
        break
  if asked_to_stop.is_set() or stop:
    raise KeyboardInterrupt(
      f"Saved step {step} of {lead.steps}; run the command again to resume."
    )
  return [(run.state, run.history) for run in runs]


@contextlib.contextmanager
def _deferring_signals() -> Iterator[threading.Event]:
  """Notes SIGTERM and Ctrl-C. A second Ctrl-C does not wait."""
  asked = threading.Event()

  def note(number: int, _: object) -> None:
    if asked.is_set() and number == signal.SIGINT:
      raise KeyboardInterrupt
    asked.set()

  with contextlib.ExitStack() as restore:
    if threading.current_thread() is threading.main_thread():
      for number in (signal.SIGTERM, signal.SIGINT):
        restore.callback(signal.signal, number, signal.signal(number, note))
    yield asked


class _Progress:
  """A stage under way: its state, its logs and its checkpoints."""

  def __init__(self, stage: Stage, cleanup: contextlib.ExitStack):
    self._stage = stage
    folder = stage.workdir / "checkpoints" / stage.name
    self._checkpoints = cleanup.enter_context(Checkpoints(folder))
    self.state, self.history = self._checkpoints.restore(stage.state)
    self.done, self._saved_rows = int(self.state.step), len(self.history)
    self._pending: list[Metrics] = []

  def advance(self, batch: PyTree) -> None:
    self.state, metrics = self._stage.step(self.state, batch)
    self._pending.append(metrics)
    self.done += 1

  def log(self) -> None:
    """Averages the metrics since the last log, and ends a finished epoch."""
    steps, self._pending = jax.device_get(self._pending), []
    row = {name: float(np.mean([m[name] for m in steps])) for name in steps[0]}
    if not math.isfinite(row["loss"]):
      raise self._diverged(f"the loss is {row['loss']}")
    epoch, within_epoch = divmod(self.done, self._stage.steps_per_epoch)
    if not within_epoch:
      state, scores = self._stage.end_of_epoch(self.state, epoch)
      self.state, row = parallel.replicate(state), row | scores
    self.history.append({"step": self.done, **row})

  def save(self) -> None:
    try:
      self._checkpoints.save(self.done, self.state, self.history)
    except FloatingPointError as error:
      raise self._diverged(str(error)) from error
    if parallel.is_first_host():
      folder = self._stage.workdir / "tensorboard" / self._stage.name
      board.write(folder, self.history[self._saved_rows :])
    self._saved_rows = len(self.history)

  def _diverged(self, cause: str) -> InputError:
    return InputError(
      f"{self._stage.workdir}: {cause} by step {self.done}; lower the "
      "optimizer's learning_rate, in a new workdir"
    )
