import re

import jax
import numpy as np
import pytest

from configs import ssa2lign_demo
from fsvda import memory, step, timesformer, weights
from fsvda.methods.registry import METHODS
from train_lib import parallel


def build(method="ssa2lign", discrepancy="mdd", dtype="float32", drop_path=0.5):
  config = ssa2lign_demo.get_config()
  config.update(method=method, loss={"discrepancy": discrepancy})
  config.model.update(size=16, frozen_blocks=1, drop_path=drop_path)
  config.model.random.update(width=8, depth=2, heads=1)
  config.sampling.update(source_videos=24, target_videos=8, frames=2)
  config.optimizer.update(name="sgd", schedule="constant", learning_rate=0.01)
  arch, _, params = weights.load(config.model, 2, seed=0)
  method = METHODS[method](config, 3)
  start, train_step = step.build(
    method, timesformer.Backbone(arch, dtype), steps=4
  )
  rng, size = np.random.default_rng(0), method.batch_plan().size
  batch = {
    "tokens": rng.normal(size=(size, 2, 5, 8)).astype(dtype),
    "labels": rng.integers(0, 3, size // 3, np.int32).repeat(3),
  }
  state = jax.device_get(start(params, 0))
  return method, state, parallel.compile_step(train_step), batch


def two_steps(devices, **options):
  method, state, train_step, batch = build(**options)
  for _ in range(2):
    state, metrics = jax.device_get(
      train_step(state, parallel.shard(batch, devices))
    )
    memory = jax.device_get(method.end_of_epoch(state.memory, 5))
    state = state.replace(memory=memory)
  return state, metrics


def assert_same(one, other):
  jax.tree.map(
    lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5, rtol=1e-4),
    one,
    other,
  )


def test_update_is_the_same_on_four_devices_and_when_recomputed(monkeypatch):
  one = two_steps(1)
  assert all(value > 0 for value in one[1].values())  # Every term is active.
  assert_same(one, two_steps(4))
  assert abs(two_steps(1, drop_path=0.0)[1]["loss"] - one[1]["loss"]) > 1e-3
  monkeypatch.setattr(memory, "must_recompute", lambda *_: True)
  assert_same(one, two_steps(1))


@pytest.mark.parametrize(
  ("method", "discrepancy"),
  [
    ("source_only", "mdd"),
    ("source_and_target", "mdd"),
    ("ssa2lign", "mmd"),
    ("ssa2lign", "coral"),
  ],
)
def test_step_moves_every_trained_weight(method, discrepancy):
  _, before, train_step, batch = build(method, discrepancy)
  after, metrics = train_step(before, parallel.shard(batch, 1))
  same = jax.tree.map(np.array_equal, before, after)
  assert np.isfinite(metrics["loss"])
  assert not any(jax.tree.leaves(same.params))


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_bfloat16_step_lowers_for(platform, monkeypatch):
  # cuDNN needs its library, so both take the path of a TPU.
  monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
  _, state, train_step, batch = build(dtype="bfloat16")
  traced = jax.jit(train_step).trace(state, parallel.shard(batch))
  text = traced.lower(lowering_platforms=(platform,)).as_text()
  # A device's 120 tokens come as one matrix, or split by frame and head.
  over_tokens = re.findall(
    r"dot_general.*: \(tensor<(?:120x\d+x|(?:\d+x){4,})(\w+)>, .*x(\w+)>\) ->",
    text,
  )
  assert len(over_tokens) > 10
  assert all("bf16" in types for types in over_tokens)
