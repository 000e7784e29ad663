import jax
import numpy as np

from train_lib import flops


def test_products_are_counted_in_loops_and_gradients():
  def five_layers(weights, x):
    return jax.lax.scan(lambda x, _: (x @ weights, None), x, length=5)[0].sum()

  arrays, layer = (np.ones((4, 4)), np.ones((3, 4))), 2 * 3 * 4 * 4
  assert flops.count(jax.jit(five_layers), *arrays) == 5 * layer
  assert flops.count(jax.grad(five_layers), *arrays) == 3 * 5 * layer
