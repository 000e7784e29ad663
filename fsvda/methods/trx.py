"""TRX matches tuples of frames to a class's; STRM enriches the frames first."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Key

from fsvda import pooling
from fsvda.methods import episodic
from fsvda.methods.episodic import FAR, Distances, Frames, Members
from fsvda.timesformer import Tokens


def prototype_distances(
  query_keys: Float[Array, "Q P K"],
  query_values: Float[Array, "Q P V"],
  keys: Float[Array, "S P K"],
  values: Float[Array, "S P V"],
  members: Members,
) -> Distances:
  """TRX: how far each query tuple is from what attention makes of a class.

  The softmax over a class's tuples is taken within each support and then over
  supports, which spares a copy of the scores for every class.
  """
  scores = (
    jnp.einsum("qpk,srk->qpsr", query_keys, keys) * keys.shape[-1] ** -0.5
  )
  within = jnp.einsum("qpsr,srv->qpsv", jax.nn.softmax(scores), values)
  mass = jax.nn.logsumexp(scores, axis=-1)[..., None]
  shares = jax.nn.softmax(jnp.where(members[:, None], mass, -FAR), axis=2)
  prototypes = jnp.einsum("qpsc,qpsv->qpcv", shares, within)
  return ((query_values[:, :, None] - prototypes) ** 2).sum(-1).mean(axis=1)


def nearest_tuple_distances(
  queries: Float[Array, "Q P K"],
  supports: Float[Array, "S P K"],
  members: Members,
) -> Distances:
  """STRM: the mean distance from a query's tuples to a class's nearest."""
  squared = (
    (queries**2).sum(-1)[..., None, None]
    - 2 * jnp.einsum("qpk,srk->qpsr", queries, supports)
    + (supports**2).sum(-1)
  ).min(axis=-1)
  nearest = jnp.where(members[:, None], squared[..., None], FAR).min(axis=2)
  return jnp.sqrt(jnp.maximum(nearest, 1e-6)).mean(axis=1)


class CrossTransformer(nn.Module):
  size: int

  @nn.compact
  def __call__(
    self, queries: Frames, supports: Frames, members: Members
  ) -> Distances:
    count, width = queries.shape[1:]
    angles = np.outer(
      np.arange(count), 1e4 ** -(np.arange(width) // 2 * 2 / width)
    )
    places = np.where(np.arange(width) % 2, np.cos(angles), np.sin(angles))
    inner = 3 * width // 2  # The original's 1,152 at a width of 768.
    key = nn.Sequential([nn.Dense(inner), nn.LayerNorm()])
    value = nn.Dense(inner)
    ours, theirs = (
      episodic.tuples(x + 0.1 * places, self.size) for x in (queries, supports)
    )
    # Unscaled, these distances start in the hundreds and saturate the softmax.
    return inner**-0.5 * prototype_distances(
      key(ours), value(ours), key(theirs), value(theirs), members
    )


class PairsAndTriples(nn.Module):
  @nn.compact
  def __call__(self, *episode: Array) -> list[tuple[float, Distances]]:
    pairs, triples = (CrossTransformer(size)(*episode) for size in (2, 3))
    return [(1.0, (pairs + triples) / 2)]


class Residual(nn.Module):
  """An MLP over the last axis, added to its input."""

  @nn.compact
  def __call__(self, x: Float[Array, "*N D"]) -> Float[Array, "*N D"]:
    last = nn.Dense(x.shape[-1], kernel_init=nn.initializers.zeros)
    return x + last(nn.relu(nn.Dense(x.shape[-1])(x)))


class PatchEnrichment(nn.Module):
  @nn.compact
  def __call__(self, patches: Float[Array, "B T P D"]) -> Frames:
    attention = nn.MultiHeadAttention(1, out_kernel_init=nn.initializers.zeros)
    return Residual()(patches + attention(patches)).mean(axis=2)


class EnrichedPairs(nn.Module):
  @nn.compact
  def __call__(
    self, queries: Frames, supports: Frames, members: Members
  ) -> list[tuple[float, Distances]]:
    over_frames, over_channels = Residual(), Residual()
    project = nn.Dense(queries.shape[-1] // 2)
    mixed = [over_channels(over_frames(x.mT).mT) for x in (queries, supports)]
    ours, theirs = (
      nn.relu(project(episodic.tuples(x, 2))) for x in (queries, supports)
    )
    return [
      (1.0, CrossTransformer(2)(*mixed, members)),
      (0.1, nearest_tuple_distances(ours, theirs, members)),
    ]


class TRX(episodic.Episodic):
  def matcher(self) -> nn.Module:
    return PairsAndTriples()


class STRM(episodic.Episodic):
  def matcher(self) -> nn.Module:
    return EnrichedPairs()

  def init_heads(self, key: Key[Array, ""], width: int) -> dict:
    patches = PatchEnrichment().init(key, jnp.zeros((1, 1, 1, width)))
    return super().init_heads(key, width) | {"patches": patches}

  def embed(self, heads: dict, tokens: Tokens) -> Frames:
    patches = pooling.patch_maxima(tokens)
    return PatchEnrichment().apply(heads["patches"], patches)
