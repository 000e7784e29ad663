import os
import resource
import signal
import struct

import jax.numpy as jnp
import numpy as np
import optax
import pytest
from tensorboardX.proto import event_pb2

from input_pipeline.errors import InputError
from train_lib import loop, parallel
from train_lib.state import State

WEIGHTS = np.random.default_rng(0).normal(size=50_000).astype(np.float32)


def sum_up(values, workdir, every_s=0, before_step=lambda step: None):
  """Runs a stage that adds `values` up, in one epoch."""

  def step(state, batch):
    total = state.params + parallel.mean(batch[0])
    return state.replace(step=state.step + 1, params=total), {"loss": total}

  def batches(first_step):
    for done, value in enumerate(values[first_step:], first_step):
      before_step(done + 1)
      yield parallel.shard(np.full(4, value, np.float32))

  state = State.create(optax.identity(), jnp.zeros(()), WEIGHTS, {})
  step = parallel.compile_step(step)
  stage = loop.Stage(
    workdir, "sum", state, step, 1, len(values), lambda s, _: (s, {}), every_s
  )
  return loop.run(stage, batches)


def test_non_finite_loss_is_never_saved_and_the_run_resumes_mid_epoch(tmp_path):
  with pytest.raises(InputError, match="loss is nan by step 20"):
    sum_up([1.0] * 12 + [np.nan] * 13, tmp_path)
  state, history = sum_up([100.0] * 10 + [2.0] * 15, tmp_path)
  assert state.params == 10 * 1 + 15 * 2
  assert history == [
    {"step": 10, "loss": 5.5},
    {"step": 20, "loss": 21},
    {"step": 25, "loss": 36},
  ]
  # A TFRecord is a length, its checksum, the data, and theirs.
  paths = sorted(tmp_path.glob("tensorboard/sum/events.out.tfevents.*"))
  for path, row in zip(paths, history, strict=True):
    record = path.read_bytes()
    assert struct.unpack("<Q", record[:8]) == (len(record) - 16,)
    event = event_pb2.Event.FromString(record[12:-4])
    assert (event.step, event.summary.value[0].simple_value) == tuple(
      row.values()
    )


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signal_saves_at_once_and_stops(tmp_path, number):
  def send(step):
    if step == 13:
      os.kill(os.getpid(), number)

  handler = signal.getsignal(number)
  with pytest.raises(KeyboardInterrupt, match="Saved step 13 of 25"):
    sum_up([1.0] * 25, tmp_path, every_s=1e9, before_step=send)
  assert signal.getsignal(number) == handler
  assert sum_up([2.0] * 25, tmp_path)[0].params == 13 + 12 * 2


@pytest.mark.parametrize("damage", ["cut", "flip", "delete"])
def test_damaged_last_checkpoint_is_kept_aside_and_redone(
  tmp_path, damage, caplog
):
  def spoil(step):
    files = (tmp_path / f"checkpoints/sum/{step}").rglob("*")
    largest = max(filter(os.path.isfile, files), key=os.path.getsize)
    content = bytearray(largest.read_bytes())
    content[len(content) // 2] ^= 1
    largest.write_bytes(content[: 100 if damage == "cut" else None])
    if damage == "delete":
      largest.unlink()

  sum_up([1.0] * 30, tmp_path)
  spoil(30)
  assert sum_up([2.0] * 30, tmp_path)[0].params == 20 + 10 * 2
  assert "30 is damaged" in caplog.text
  assert len(list(tmp_path.glob("checkpoints/damaged-sum-30-*"))) == 1
  spoil(20), spoil(30)
  with pytest.raises(InputError, match="no checkpoint can be read"):
    sum_up([2.0] * 30, tmp_path)


def test_full_disk_is_named_and_loses_no_checkpoint(tmp_path):
  """A limit on a file's size fails a write as a full disk does."""
  limits = resource.getrlimit(resource.RLIMIT_FSIZE)

  def fill(step):
    if step == 25:
      resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))

  sum_up([1.0] * 20, tmp_path)
  try:
    with pytest.raises(InputError, match=r"checkpoints/sum: cannot be written"):
      sum_up([1.0] * 40, tmp_path, before_step=fill)
  finally:
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
  assert sum_up([2.0] * 40, tmp_path)[0].params == 20 + 20 * 2
