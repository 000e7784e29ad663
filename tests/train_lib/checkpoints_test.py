import jax
import numpy as np
import optax
import pytest

from train_lib import parallel
from train_lib.checkpoints import Checkpoints
from train_lib.state import State


def state_of(weights):
  return State.create(optax.identity(), np.float32(weights), {}, {})


def test_checkpoint_opens_on_another_number_of_devices(tmp_path, monkeypatch):
  with Checkpoints(tmp_path) as checkpoints:
    checkpoints.save(1, parallel.replicate(state_of(range(8))), [{"step": 1}])
  fewer = jax.devices()[:3]
  monkeypatch.setattr(jax, "devices", lambda *_: fewer)
  monkeypatch.setattr(jax, "local_devices", lambda *_: fewer)
  with Checkpoints(tmp_path) as checkpoints:
    state, history = checkpoints.restore(state_of([0] * 8))
  assert (state.params.tolist(), history) == (list(range(8)), [{"step": 1}])
  assert len(state.params.devices()) == 3


def test_diverged_weights_are_not_saved(tmp_path):
  with Checkpoints(tmp_path) as checkpoints, pytest.raises(FloatingPointError):
    checkpoints.save(1, parallel.replicate(state_of([1, np.inf])), [])
  assert not any(tmp_path.iterdir())
