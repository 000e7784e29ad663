"""Times steps in turns, so that a change in load hits all alike."""

import statistics
import sys
import time
from collections.abc import Callable

import jax

from train_lib import parallel

# Runs some steps, and returns once the device has finished them.
Steps = Callable[[int], None]


def jax_steps(step: Callable, state: object, next_batch: Callable) -> Steps:
  state = parallel.replicate(state)

  def steps(count: int) -> None:
    nonlocal state
    for _ in range(count):
      state, _ = step(state, next_batch())
    jax.block_until_ready(state)

  return steps


def torch_steps(step: Callable, *batch: object) -> Steps:
  return lambda count: [step(*batch) for _ in range(count)][-1].item()


def compare(ours: Steps, peers: dict[str, Steps], on_gpu: bool) -> dict:
  """Returns each one's time a step, and our ratio to the fastest peer."""
  contenders, count = {"vidalign": ours, **peers}, 10 if on_gpu else 2
  times: dict[str, list[float]] = {name: [] for name in contenders}
  for name, steps in contenders.items():
    started = time.perf_counter()
    steps(2)
    print(
      f"{name}: warm after {time.perf_counter() - started:.1f} s",
      file=sys.stderr,
    )
  for _ in range(5):
    for name, steps in contenders.items():
      started = time.perf_counter()
      steps(count)
      times[name].append(1000 * (time.perf_counter() - started) / count)
  medians = {name: statistics.median(ms) for name, ms in times.items()}
  return {
    "ms": {name: round(ms, 1) for name, ms in medians.items()},
    "range_ms": {
      name: [round(min(ms)), round(max(ms))] for name, ms in times.items()
    },
    "ratio": round(
      min(medians[name] for name in peers) / medians["vidalign"], 2
    ),
  }
