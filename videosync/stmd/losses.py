"""Stage I's losses on one example, as pure functions of arrays."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from videosync.stmd import geometry
from videosync.stmd.geometry import Image, Parts

Scalar = Float[Array, ""]


def pixel_loss(
  image: Image, rebuilt: Image, weights: Float[Array, "H W"]
) -> Scalar:
  """The first term of Eq. 3, as a weighted mean squared error."""
  errors = jnp.mean((image - rebuilt) ** 2, axis=-1)
  return jnp.sum(weights * errors) / jnp.sum(weights)


def perceptual_loss(wanted: Sequence[Array], got: Sequence[Array]) -> Scalar:
  """The second term of Eq. 3: the mean over layers of the features' error."""
  errors = [
    jnp.mean((a - b).astype(jnp.float32) ** 2)
    for a, b in zip(wanted, got, strict=True)
  ]
  return jnp.mean(jnp.stack(errors))


def near_parts(mean: Float[Array, "Q 2"], size: int) -> Float[Array, "H W"]:
  """Weights that keep the pixel loss to the parts' surroundings.

  Without them, parts are spent on whatever is largest (Lorenz et al., 2019).
  """
  away = geometry.grid(size)[:, :, None] - jax.lax.stop_gradient(mean)
  nearness = jnp.sum(1 / (1 + jnp.sum(away**2, axis=-1) / 0.1**2), axis=-1)
  return jnp.where(nearness > 0.2, jnp.minimum(nearness, 1), 0)


def equivariance_loss(parts: Parts, unwarped: Parts) -> Scalar:
  """Parts must move with the picture (Lorenz et al., 2019)."""
  squared = jnp.sum((parts.covariance - unwarped.covariance) ** 2, (-2, -1))
  position = jnp.mean((parts.mean - unwarped.mean) ** 2)
  return 5 * position + 0.1 * jnp.mean(jnp.sqrt(squared + 1e-6))


def coverage_loss(parts: Parts, foreground: Float[Array, "H W"]) -> Scalar:
  """The foreground's negative log-likelihood under the mixture of the parts.

  Foreground that no part covers pulls on the parts from any distance, and a
  part on the background wastes its share. With no foreground it is 0.
  """
  distances = geometry.squared_distances(parts, len(foreground))
  log_areas = jnp.log(2 * jnp.pi) + jnp.log(geometry.determinants(parts)) / 2
  log_density = jax.nn.logsumexp(-distances / 2 - log_areas, axis=-1)
  log_density -= jnp.log(len(parts.mean))
  return -jnp.sum(foreground * log_density) / (jnp.sum(foreground) + 1e-6)
