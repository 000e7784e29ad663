"""Multi-head attention along one axis of a clip's tokens."""

from typing import Literal

import einops
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Heads = Float[Array, "B T N heads C"]


def over_time(
  query: Heads, key: Heads, value: Heads
) -> Float[Array, "B T N D"]:
  """Each position attends to itself in every frame."""
  if jax.default_backend() != "cpu":
    return elementwise(query, key, value)
  rows = (
    einops.rearrange(x, "b t n h c -> b n h t c") for x in (query, key, value)
  )
  return einops.rearrange(_attend(*rows), "b n h t c -> b t n (h c)")


def over_space(
  query: Heads, key: Heads, value: Heads
) -> Float[Array, "B T N D"]:
  """Each query attends to every token of its frame."""
  fits_cudnn = query.dtype == jnp.bfloat16 and query.shape[-1] % 8 == 0
  if jax.default_backend() == "gpu" and fits_cudnn and query.shape == key.shape:
    return fused(query, key, value, "cudnn")
  rows = (
    einops.rearrange(x, "b t n h c -> b t h n c") for x in (query, key, value)
  )
  return einops.rearrange(_attend(*rows), "b t h n c -> b t n (h c)")


def elementwise(
  query: Heads, key: Heads, value: Heads
) -> Float[Array, "B T N D"]:
  """`over_time` by multiplying and summing, as 8 frames waste a matrix unit."""
  q, k, v = (x.astype(jnp.float32) for x in (query, key, value))
  scores = jnp.sum(q[:, :, None] * k[:, None], axis=-1) * q.shape[-1] ** -0.5
  out = jnp.sum(jax.nn.softmax(scores, 2)[..., None] * v[:, None], axis=2)
  return out.reshape(*out.shape[:3], -1).astype(value.dtype)


def fused(
  query: Heads,
  key: Heads,
  value: Heads,
  implementation: Literal["cudnn", "xla"],
) -> Float[Array, "B T N D"]:
  """`over_space` in one kernel, which never stores the attention weights."""
  clips, frames, tokens = query.shape[:3]
  # cuDNN has no gradient for an odd length, so pad and give the true one.
  padding = [(0, 0), (0, tokens % 2), (0, 0), (0, 0)]
  query, key, value = (
    jnp.pad(x.reshape(-1, *x.shape[2:]), padding) for x in (query, key, value)
  )
  lengths = jnp.full(clips * frames, tokens, jnp.int32)
  out = jax.nn.dot_product_attention(
    query,
    key,
    value,
    query_seq_lengths=lengths,
    key_value_seq_lengths=lengths,
    implementation=implementation,
  )
  return out[:, :tokens].reshape(clips, frames, tokens, -1)


def _attend(
  query: Float[Array, "*rows Q C"],
  key: Float[Array, "*rows K C"],
  value: Float[Array, "*rows K C"],
) -> Float[Array, "*rows Q C"]:
  scores = (query @ key.mT).astype(jnp.float32) * query.shape[-1] ** -0.5
  weights = jax.nn.softmax(scores)
  return weights.astype(value.dtype) @ value
