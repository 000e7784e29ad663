import jax
import numpy as np

from fsvda.methods import statistical


def test_each_domain_counts_for_half():
  # One source given 3 to 1, and two targets given 1 to 1 and 1 to 3.
  got = statistical.domain_loss(np.log([3, 1, 1 / 3]), sources=1)
  want = (-np.log(3 / 4) - (np.log(1 / 2) + np.log(3 / 4)) / 2) / 2
  np.testing.assert_allclose(got, want, rtol=1e-6)


def test_features_get_the_critics_gradient_reversed():
  critic = statistical.init_critic(jax.random.key(0), 3)
  x = np.random.default_rng(0).normal(size=(6, 3))
  plain = jax.grad(
    lambda x: statistical.domain_loss(
      statistical.DomainCritic().apply(critic, x), 4
    )
  )(x)
  got = jax.grad(statistical.domain_confusion, 1)(critic, x, 4, 0.2)
  np.testing.assert_allclose(got, -np.tanh(1) * plain, atol=1e-6)
