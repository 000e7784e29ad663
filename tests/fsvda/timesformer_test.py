"""The savings change nothing. weights_test.py compares with `transformers`."""

import jax
import numpy as np

from fsvda import timesformer

ARCH = timesformer.Architecture(8, 1, 2, 16, 8, 16, frames=3)
TOKENS = np.random.default_rng(0).normal(size=(2, 3, 5, 8)).astype(np.float32)
TOKENS[:, :, 0] = TOKENS[:, :1, 0]


def run(params, **options):
  block = timesformer.Block(ARCH, "float32", drop_path=0.3, **options)
  keys = jax.random.split(jax.random.key(0), 2)
  return jax.jit(block.apply)({"params": params}, TOKENS, keys)


def test_class_only_block_gives_the_whole_blocks_class_token():
  rng = np.random.default_rng(0)
  params = jax.tree.map(  # Biases start at 0.
    lambda x: x + 0.2 * rng.standard_normal(x.shape, "f"),
    timesformer.random_weights(ARCH, 0)["block_0"],
  )
  np.testing.assert_allclose(
    run(params, class_only=True), run(params)[:, :1, :1], atol=1e-5
  )


def test_temporal_step_that_adds_zero_can_be_left_out():
  params = timesformer.random_weights(ARCH, 0)["block_0"]
  assert np.abs(run(params) - run(params, temporal=False)).max() > 0.1
  params["time_fc"] = jax.tree.map(np.zeros_like, params["time_fc"])
  np.testing.assert_allclose(
    run(params), run(params, temporal=False), atol=1e-6
  )
