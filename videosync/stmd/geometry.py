"""Parts as Gaussians in a picture whose x and y run from -1 to 1."""

import typing

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Key

Image = Float[Array, "H W C"]
Maps = Float[Array, "H W Q"]
Points = Float[Array, "H W 2"]


class Parts(typing.NamedTuple):
  mean: Float[Array, "*B Q 2"]
  covariance: Float[Array, "*B Q 2 2"]


def grid(size: int) -> Points:
  """The (x, y) of each pixel's centre."""
  axis = (2 * jnp.arange(size) + 1) / size - 1
  return jnp.stack(jnp.meshgrid(axis, axis), axis=-1)


def probabilities(heatmaps: Maps) -> Maps:
  """Eq. 2: each part's softmax over the picture."""
  return jax.nn.softmax(heatmaps.astype(jnp.float32), axis=(0, 1))


def moments(weights: Maps, points: Points) -> Parts:
  """Each part's weighted mean of `points`, and its covariance about that."""
  weights /= weights.sum(axis=(0, 1))
  # Accelerators' default precision would round positions to a few pixels.
  mean = jnp.einsum("hwq,hwi->qi", weights, points, precision="highest")
  away = points[:, :, None] - mean
  covariance = jnp.einsum(
    "hwqi,hwqj->qij", weights[..., None] * away, away, precision="highest"
  )
  return Parts(mean, covariance + 1e-4 * jnp.eye(2))


def locate(heatmaps: Maps) -> Parts:
  """The soft-argmax position and the shape of each part."""
  return moments(probabilities(heatmaps), grid(len(heatmaps)))


def squared_distances(parts: Parts, size: int) -> Maps:
  """Each pixel's squared Mahalanobis distance from each part."""
  x, y = (grid(size)[..., i, None] - parts.mean[:, i] for i in (0, 1))
  (xx, xy), (_, yy) = jnp.moveaxis(parts.covariance, 0, -1)
  return (yy * x * x - 2 * xy * x * y + xx * y * y) / determinants(parts)


def determinants(parts: Parts) -> Float[Array, " Q"]:
  (xx, xy), (_, yy) = jnp.moveaxis(parts.covariance, 0, -1)
  return xx * yy - xy * xy


def gaussians(parts: Parts, size: int) -> Maps:
  """Each part's Gaussian, 1 at its centre."""
  return jnp.exp(-squared_distances(parts, size) / 2)


def colours(image: Image, parts: Parts) -> Float[Array, "Q C"]:
  """The picture's mean colour under each part's Gaussian."""
  weights = jax.nn.softmax(-squared_distances(parts, len(image)) / 2, (0, 1))
  return jnp.einsum("hwq,hwc->qc", weights, image)


def foreground_moments(
  image: Image, parts: Parts, palette: Float[Array, "Q C"]
) -> Float[Array, "Q 5"]:
  """The x, y, width, height and log mass of what lies around each part.

  A part's own position jitters with the encoder's stride. These are read from
  the pixels, and follow a small subject to a fraction of one. `palette` holds
  each part's usual colour.
  """
  around = jnp.exp(-squared_distances(parts, len(image)) / (2 * 2**2))

  def hue(colour: Float[Array, "*B C"]) -> Float[Array, "*B C"]:
    return colour / (jnp.linalg.norm(colour, axis=-1, keepdims=True) + 1e-3)

  # A neighbour of another colour should not drag the part along.
  alike = jnp.sum(hue(image)[:, :, None] * hue(palette), axis=-1)
  # Squaring quietens noise, and levelling off evens out shading.
  strength = image.max(axis=-1, keepdims=True) ** 2 + 1e-6
  weights = around * jnp.exp(5 * (alike - 1)) * strength / (strength + 0.25**2)
  mean, covariance = moments(weights + 1e-12, grid(len(image)))
  spread = jnp.sqrt(jnp.diagonal(covariance, axis1=1, axis2=2))
  return jnp.c_[mean, spread, jnp.log(weights.sum(axis=(0, 1)) + 1e-12)]


def render(parts: Parts, colour: Float[Array, "Q C"], size: int) -> Image:
  """The decoder's input: the maximum over parts of colour × Gaussian."""
  return jnp.max(gaussians(parts, size)[..., None] * colour, axis=2)


class Warp(struct.PyTreeNode):
  """A thin-plate spline, from a warped picture's points to the original's."""

  linear: Float[Array, "2 2"]
  shift: Float[Array, "2"]
  knots: Float[Array, "N 2"]
  bends: Float[Array, "N 2"]

  def __call__(self, point: Float[Array, "2"]) -> Float[Array, "2"]:
    squared = jnp.sum((point - self.knots) ** 2, axis=-1)
    kernel = squared * jnp.log(squared + 1e-9)
    bend = jnp.sum(kernel[:, None] * self.bends, axis=0)
    return jnp.sum(self.linear * point, axis=1) + self.shift + bend


def random_warp(key: Key[Array, ""]) -> Warp:
  """Turns, shifts and bends a little, and shrinks so that little is lost."""
  affine_key, bend_key = jax.random.split(key)
  turn, zoom, *shift = jax.random.uniform(affine_key, (4,), minval=-1)
  cos, sin = jnp.cos(0.25 * turn), jnp.sin(0.25 * turn)
  linear = (1.1 + 0.1 * zoom) * jnp.array([[cos, -sin], [sin, cos]])
  bends = 0.01 * jax.random.normal(bend_key, (9, 2))
  knots = grid(3).reshape(9, 2)
  return Warp(linear, 0.1 * jnp.array(shift), knots, bends - bends.mean(axis=0))


def warp_image(image: Image, warp: Warp) -> Image:
  size = len(image)
  source = jax.vmap(jax.vmap(warp))(grid(size))
  x, y = jnp.moveaxis((source + 1) * size / 2 - 0.5, -1, 0)

  def sample(channel: Float[Array, "H W"]) -> Float[Array, "H W"]:
    return jax.scipy.ndimage.map_coordinates(channel, [y, x], order=1)

  return jax.vmap(sample, -1, -1)(image)


def locate_unwarped(heatmaps: Maps, warp: Warp) -> Parts:
  """Where the parts of a warped picture lie in the original."""
  points = grid(len(heatmaps))
  area = jnp.linalg.det(jax.vmap(jax.vmap(jax.jacfwd(warp)))(points))
  weights = probabilities(heatmaps) * jnp.abs(area)[..., None]
  return moments(weights, jax.vmap(jax.vmap(warp))(points))
