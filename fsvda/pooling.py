"""Pools frames and patches, whatever their number."""

import itertools
import math

import jax.numpy as jnp
from jaxtyping import Array, Float

from fsvda.timesformer import Tokens


def thirds(frames: Float[Array, "T *D"]) -> Float[Array, "3 *D"]:
  """The means over a clip's beginning, middle and end."""
  return jnp.repeat(frames, 3, axis=0).reshape(3, *frames.shape).mean(axis=1)


def frame_means(tokens: Tokens) -> Float[Array, "B T D"]:
  return tokens[:, :, 1:].mean(axis=2)


def patch_maxima(tokens: Tokens) -> Float[Array, "B T P D"]:
  """Each frame's patches, max-pooled to at most 4 × 4."""
  side = math.isqrt(tokens.shape[2] - 1)
  grid = tokens[:, :, 1:].reshape(*tokens.shape[:2], side, side, -1)
  cells = min(4, side)
  spans = [
    slice(i * side // cells, math.ceil((i + 1) * side / cells))
    for i in range(cells)
  ]
  maxima = [
    grid[:, :, rows, columns].max(axis=(2, 3))
    for rows, columns in itertools.product(spans, spans)
  ]
  return jnp.stack(maxima, axis=2)
