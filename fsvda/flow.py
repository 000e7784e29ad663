"""Dense optical flow (pyramidal Lucas-Kanade), as a pure function of frames."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Picture = Float[Array, "S S"]
Flow = Float[Array, "2 S S"]

_SIDES, _PASSES = (8, 16, 32, 64), 2
# In squared contrast a pixel. Flat or noisy ground keeps the coarser answer.
_DAMPING = 0.01


def between(before: Picture, after: Picture) -> Flow:
  """Each pixel's (y, x) shift, in picture widths, on a grid of 64 × 64.

  The pictures should have a standard deviation of about 1.
  """
  flow = jnp.zeros((2, _SIDES[0], _SIDES[0]))
  for side in _SIDES:
    first, second = (_resize(x, side) for x in (before, after))
    flow = _resize(flow, side)
    for _ in range(_PASSES):
      flow = blur(flow + _correction(first, second, flow * side) / side, 1.0)
  return flow


def blur(x: Float[Array, "*B S S"], sigma: float) -> Float[Array, "*B S S"]:
  gaps = np.subtract.outer(*[np.arange(x.shape[-1])] * 2)
  weights = np.exp(-((gaps / sigma) ** 2) / 2).round(6)
  weights /= weights.sum(axis=1, keepdims=True)
  return jnp.einsum("yi,...ij,xj->...yx", weights, x, weights)


def _resize(x: Float[Array, "*B S S"], side: int) -> Float[Array, "*B R R"]:
  return jax.image.resize(x, (*x.shape[:-2], side, side), "bilinear")


def _correction(first: Picture, second: Picture, shift: Flow) -> Flow:
  """One damped Gauss-Newton step, in pixels."""
  places = jnp.indices(first.shape) + shift
  inside = ((places >= 0) & (places <= len(first) - 1)).all(axis=0)
  moved = jax.scipy.ndimage.map_coordinates(second, list(places), 1, "nearest")
  y, x = jnp.stack(jnp.gradient((first + moved) / 2)) * inside
  error = first - moved
  products = jnp.stack([y * y, y * x, x * x, y * error, x * error])
  yy, yx, xx, ye, xe = blur(products, 1.5)
  yy, xx = yy + _DAMPING, xx + _DAMPING
  step = jnp.stack([xx * ye - yx * xe, yy * xe - yx * ye]) / (yy * xx - yx**2)
  return jnp.clip(step, -1, 1)
