"""What two cameras agree on about one part, fitted in closed form.

A point's places in two views obey the rig's geometry. Canonical correlation on
quadratic features finds those constraints with no calibration, and to a finer
precision than gradient descent on a few hundred frames does.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

_RIDGE, _ROUNDS = 1e-4, 6


def lift(part: Float[Array, "*B F"]) -> Float[Array, "*B F+4"]:
  """Appends x², xy and y², which take up perspective, and a 1 for the mean."""
  x, y = part[..., :1], part[..., 1:2]
  quadratic = [0.1 * x * x, 0.1 * x * y, 0.1 * y * y]
  return jnp.concatenate([part, *quadratic, jnp.ones_like(x)], axis=-1)


def fit(
  a: Float[np.ndarray, "T F"], b: Float[np.ndarray, "T F"]
) -> Float[np.ndarray, "2 F+4 F+3"]:
  """Returns a map for each view's lifted features, in units of their error.

  Frames that fit badly, as where the part is hidden, are weighted down.
  """
  views = np.asarray(lift(jnp.stack([a, b])), float)
  weights = np.ones(len(a))
  for _ in range(_ROUNDS):
    means = np.average(views[..., :-1], 1, weights, keepdims=True)
    x = (views[..., :-1] - means) * np.sqrt(weights / weights.sum())[:, None]
    variances, axes = np.linalg.eigh(x.mT @ x)
    ridge = _RIDGE * variances.mean(axis=1, keepdims=True) + 1e-12
    whiten = axes / np.sqrt(variances + ridge)[:, None]
    white = x @ whiten
    left, correlations, right = np.linalg.svd(white[0].T @ white[1])
    trust = np.sqrt(correlations / (1 - correlations**2))
    maps = whiten @ np.stack([left, right.T]) * trust
    maps = np.concatenate([maps, -means @ maps], axis=1)
    errors = np.sum(np.subtract(*views @ maps) ** 2, axis=1)
    weights = 1 / (1 + errors / (np.median(errors) + 1e-12))
  return maps


def agreement(
  clips: Float[Array, "2 L F"], maps: Float[Array, "2 F+4 F+3"]
) -> Float[Array, "L L"]:
  """A heavy-tailed log-likelihood that two frames show the part at one time."""
  a, b = jnp.matmul(lift(clips), maps, precision="highest")
  return -jnp.log1p(jnp.sum((a[:, None] - b) ** 2, axis=-1) / 2)
