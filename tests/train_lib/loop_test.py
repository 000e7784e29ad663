import jax.numpy as jnp
import numpy as np
import optax
import pytest

from input_pipeline.errors import InputError
from train_lib import loop, parallel
from train_lib.state import State


def sum_up(values, workdir):
  """Runs a stage that adds `values` up, in one epoch."""

  def step(state, batch):
    total = state.params + parallel.mean(batch[0])
    return state.replace(step=state.step + 1, params=total), {"loss": total}

  def batches(first_step):
    return (
      parallel.shard(np.full(4, x, np.float32)) for x in values[first_step:]
    )

  state = State.create(optax.identity(), jnp.zeros(()), {}, {})
  step = parallel.compile_step(step)
  stage = loop.Stage(
    workdir, "sum", state, step, 1, len(values), lambda s, _: (s, {}), 0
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
