"""Multi-head attention along one axis of a clip's tokens."""

from collections.abc import Callable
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
  if jax.default_backend() == "gpu" and fits_cudnn:
    return fused(query, key, value, "cudnn")
  rows = (
    einops.rearrange(x, "b t n h c -> b t h n c") for x in (query, key, value)
  )
  return einops.rearrange(_attend(*rows), "b t h n c -> b t n (h c)")


def from_class_token(
  x: Float[Array, "B T N D"],
  kernel: Float[Array, "D 3 heads C"],
  bias: Float[Array, "3 heads C"],
) -> Float[Array, "B T 1 D"]:
  """`over_space` for the first token, from the weights of query, key and value.

  Carrying its one query back through the keys' weights, and projecting values
  only after they are mixed, leaves the other tokens unprojected. The keys' bias
  adds the same to every score.
  """
  query = jnp.einsum("btd,dhc->bthc", x[:, :, 0], kernel[:, 0]) + bias[0]
  carried = jnp.einsum("bthc,dhc->bthd", query, kernel[:, 1])
  mixed = _attend(carried, x, x, width=query.shape[-1])
  out = jnp.einsum("bthd,dhc->bthc", mixed, kernel[:, 2]) + bias[2]
  return einops.rearrange(out, "b t h c -> b t 1 (h c)")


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
  *,
  width: int | None = None,
) -> Float[Array, "*rows Q C"]:
  """Scores are scaled for a head of `width`, which is by default C."""
  product: Callable = _product if jax.default_backend() == "cpu" else jnp.matmul
  scores = product(query, key.mT).astype(jnp.float32)
  weights = jax.nn.softmax(scores * (width or query.shape[-1]) ** -0.5)
  return product(weights.astype(value.dtype), value)


@jax.custom_gradient
def _product(
  a: Float[Array, "*rows I J"], b: Float[Array, "*rows J K"]
) -> tuple[Float[Array, "*rows I K"], Callable]:
  """`a @ b`, with a gradient that suits XLA on a CPU.

  A batched product whose left side is transposed misses its fast kernels, and
  takes seven times as long as copying that side first.
  """

  def backward(g: Float[Array, "*rows I K"]) -> tuple[Array, Array]:
    copied = jax.lax.optimization_barrier
    if a.shape[-1] <= b.shape[-1]:  # The smaller side is copied.
      return g @ b.mT, copied(a.mT) @ g
    return g @ b.mT, (copied(g.mT) @ a).mT

  return a @ b, backward
