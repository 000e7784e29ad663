"""The scorers that the paper compares with. All are approximations.

The paper does not give their set-up; docs/stmd.md says how each departs from
its original.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from jaxtyping import Array, Float, Int

from videosync.stmd import geometry
from videosync.stmd.heads import Cameras, Clips, PositionHead, Scorer, Scores


def positional_encoding(
  points: Float[np.ndarray, "T F"], octaves: int = 10
) -> Float[np.ndarray, "T E"]:
  """Sines and cosines of 2^k·π·p, for coordinates p from -1 to 1."""
  angles = points[..., None] * np.pi * 2.0 ** np.arange(octaves)
  return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(len(points), -1)


def cycle_loss(
  a: Float[Array, "L D"], b: Float[Array, "L D"]
) -> Float[Array, ""]:
  """TCC's cycle-back regression (Dwibedi et al., arXiv:1904.07846).

  A frame's soft nearest neighbour in the other clip should lead back to it.
  """

  def nearest(queries: Array, frames: Array) -> Float[Array, "L L"]:
    squared = jnp.sum((queries[:, None] - frames) ** 2, axis=-1)
    return jax.nn.softmax(-squared / (0.1 * a.shape[-1]))

  back = nearest(nearest(a, b) @ b, a)
  time = jnp.arange(len(a)) / len(a)
  mean = back @ time
  variance = jnp.sum(back * (time - mean[:, None]) ** 2, axis=-1) + 1e-6
  return jnp.mean((time - mean) ** 2 / variance + 0.001 * jnp.log(variance))


def temporal_match_kernel(
  a: Float[Array, "L D"], b: Float[Array, "L D"], max_offset: int
) -> Scores:
  """LAMV's score (Baraldi et al., 2018), with fixed Fourier coefficients."""
  periods, orders = np.array([9767, 2731, 1039, 253]), np.arange(16)
  frequencies = (2 * np.pi * orders / periods[:, None]).ravel()
  coefficients = 2 * scipy.special.ive(orders, 32) / np.where(orders, 1, 2)
  waves = np.exp(1j * frequencies[:, None] * np.arange(len(a)))

  def describe(clip: Float[Array, "L D"]) -> Array:
    descriptors = waves @ jnp.asarray(clip)
    return descriptors / (
      jnp.linalg.norm(descriptors, axis=1, keepdims=True) + 1e-9
    )

  agreement = jnp.sum(describe(a) * describe(b).conj(), axis=1)
  offsets = np.arange(-max_offset, max_offset + 1)
  shifts = np.exp(-1j * offsets[:, None] * frequencies)
  return (shifts @ (np.tile(coefficients, 4) * agreement)).real / 4


class TCC(PositionHead):
  """Learns an embedding with no offset labels; the best diagonal answers."""

  def loss(
    self, clips: Clips, cameras: Cameras, offset: Int[Array, ""]
  ) -> Float[Array, ""]:
    a, b = map(self.embed, clips, cameras)
    return (cycle_loss(a, b) + cycle_loss(b, a)) / 2


class LAMV(Scorer):
  """Has nothing to learn."""

  def __call__(self, clips: Clips, cameras: Cameras) -> Scores:
    clips = self.standardise(clips)
    unit = clips / (jnp.linalg.norm(clips, axis=-1, keepdims=True) + 1e-9)
    return temporal_match_kernel(unit[0], unit[1], self.max_offset)


class SynNet(Scorer):
  """Convolutions, a two-way ConvLSTM and a dense layer, on stacked heatmaps.

  A frame's features are, for each heatmap, a mean (2) and a covariance (4).
  """

  @nn.compact
  def __call__(self, clips: Clips, cameras: Cameras) -> Scores:
    covariance = clips[..., 2:].reshape(*clips.shape[:3], 2, 2)
    # Widened by a heatmap's pixel, so that no part falls between two.
    parts = geometry.Parts(clips[..., :2], covariance + jnp.eye(2) / 8**2)
    draw = jax.vmap(jax.vmap(lambda p: geometry.gaussians(p, 16)))
    x = jnp.concatenate(draw(parts), axis=-1)
    for _ in range(2):
      x = nn.relu(nn.Conv(16, (3, 3), 2)(x))
    forward, backward = (nn.RNN(nn.ConvLSTMCell(16, (3, 3))) for _ in range(2))
    x = nn.Bidirectional(forward, backward)(x[None])[0]
    return nn.Dense(2 * self.max_offset + 1)(x.mean(axis=0).ravel())
