"""Histograms of how things move, which say little of how they look."""

import einops
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from fsvda import flow, pooling

# Each group's length. See `_histograms`.
SIZES = {"height": 48, "sequence": 128, "edges": 32, "speed": 12}
_ANGLES = np.arange(8) * np.pi / 4
_COMPASS = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)], axis=1, dtype="float32")
_STILL = 1e-4  # In picture widths a frame.

Flows = Float[Array, "T 2 S S"]


def describe(
  clip: UInt8[Array, "T H W 3"],
) -> tuple[Float[Array, " F"], Float[Array, "T-1 S S"]]:
  """Returns the groups of `SIZES` end to end, and where there is motion.

  A group holds what a mirror would leave alone, and then, at half the weight,
  what it would reverse. So walking left teaches walking right, and yet "left"
  and "right" can be classes.
  """
  grey = jax.image.resize(clip.mean(axis=-1), (len(clip), 64, 64), "bilinear")
  grey = jax.nn.standardize(grey, (1, 2), epsilon=0.1)
  flows = jax.vmap(flow.between)(grey[:-1], grey[1:])
  camera = jnp.median(flows[..., 2::4, 2::4], axis=(2, 3), keepdims=True)
  own = einops.reduce(flows - camera, "t c (y 2) (x 2) -> t c y x", jnp.mean)
  reverse = jnp.array([1, -1])[:, None, None]
  both = jax.vmap(_histograms, (0, None))(
    jnp.stack([own, own[..., ::-1] * reverse]),
    camera,
  )
  groups = []
  for name in SIZES:
    plain, mirrored = both[name].reshape(2, -1)
    groups += [(plain + mirrored) / 2, (plain - mirrored) / 4]
  return jnp.concatenate(groups), (own**2).sum(axis=1)


def _histograms(own: Flows, camera: Flows) -> dict[str, Array]:
  directions, energy = _directions(own), (own**2).sum(axis=1) + _STILL**2
  # Head, trunk and legs, wherever in the picture the subject is.
  rows = energy.sum(axis=(0, 2)) / energy.sum()
  height = jnp.arange(len(rows)) - rows @ jnp.arange(len(rows))
  height /= jnp.sqrt(rows @ height**2 + 1)
  bands = jax.nn.softmax(-2 * (height[:, None] - np.arange(-1, 2)) ** 2)
  cells = einops.reduce(directions, "t k (y 4) (x 4) -> t k y x", jnp.mean)
  slopes = jnp.stack(jnp.gradient(own, axis=(2, 3)), axis=2)
  counts = {
    "height": jnp.einsum("tkyx,yb->bk", directions, bands),
    # Which direction follows which, in one place.
    "sequence": jnp.einsum("tiyx,tjyx->ij", cells[:-2], cells[2:]),
    "edges": _directions(slopes).sum(axis=(0, 3, 4)),
  }
  squares = [energy.mean(axis=(1, 2)), (camera**2).sum(axis=(1, 2, 3))]
  speeds = jnp.sqrt(pooling.thirds(jnp.stack(squares, axis=1)))
  # Roots of shares: their distance is Hellinger's.
  roots = {name: jnp.sqrt(x / (x.sum() + 1e-12)) for name, x in counts.items()}
  return roots | {"speed": jnp.log(speeds + 10 * _STILL)}


def _directions(
  vectors: Float[Array, "*B 2 S S"],
) -> Float[Array, "*B 8 S S"]:
  """Shares each vector's length among the nearest of eight directions."""
  length = jnp.sqrt((vectors**2).sum(axis=-3, keepdims=True) + 1e-12)
  cosine = jnp.einsum("kc,...cyx->...kyx", _COMPASS, vectors / length)
  return length * jax.nn.relu(cosine) ** 6
