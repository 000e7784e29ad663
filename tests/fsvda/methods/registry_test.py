"""What every method must do."""

import jax
import numpy as np
import pytest

from configs import ssa2lign_demo
from fsvda.methods import base
from fsvda.methods.registry import METHODS


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"adapt", "ssa2lign"}))
def test_loss_reaches_the_features_and_every_head(name):
  method, key = METHODS[name](ssa2lign_demo.get_config(), 3), jax.random.key(0)
  tokens = np.random.default_rng(0).normal(size=(10, 4, 5, 8)).astype("float32")
  labels = np.array([0, 0, 1, 1, 0, 1])  # Class 2 is absent.

  def loss(heads, tokens):
    patches = isinstance(method, base.OnEveryToken)
    x = method.embed(heads, tokens) if patches else tokens[:, 0, 0]
    batch = base.Features(
      x[:6], labels, x[6:].reshape(2, 2, *x.shape[1:]), labels[1:3]
    )
    memory = {"supports": x[:6], "support_labels": labels}
    logits = method.logits(heads, memory, x[6:])
    return method.loss(heads, {}, batch, key, 0.5)[0]["loss"], logits

  @jax.jit
  def gradients():
    return jax.grad(loss, (0, 1), has_aux=True)(
      method.init_heads(key, 8), tokens
    )

  (heads, features), logits = jax.device_get(gradients())
  assert logits.shape == (4, 3)
  for gradient in [*heads.values(), features]:
    assert 0 < sum(np.abs(x).sum() for x in jax.tree.leaves(gradient)) < np.inf
