"""A frozen backbone that joins optical flow to what moves, as a ViT sees it."""

import dataclasses
import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fsvda import motion
from fsvda.timesformer import Backbone, Clips, Keys

Descriptors = Float[Array, "B F"]


def groups(width: int) -> dict[str, int]:
  """The lengths of the parts of a descriptor that is `width` long."""
  appearance = (width - sum(motion.SIZES.values())) // 2
  return motion.SIZES | {"subject": appearance, "scene": appearance}


@dataclasses.dataclass(frozen=True)
class TwoStream(Backbone):
  """Its trunk gives the whole descriptor. The ViT sees every other frame."""

  @property
  def width(self) -> int:
    return sum(motion.SIZES.values()) + 2 * self.arch.width

  def clip_shape(self) -> tuple[int, ...]:
    return 2 * self.arch.frames, *super().clip_shape()[1:]

  def token_shape(self) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct((self.width,), "float32")

  def trunk(self, frozen: dict, clips: Clips) -> Descriptors:
    with jax.default_matmul_precision("highest"):  # Flows are small numbers.
      histograms, energy = jax.vmap(motion.describe)(clips)
    tokens = super().trunk(frozen, clips[:, ::2]).astype(jnp.float32)
    norm = nn.LayerNorm(self.arch.epsilon)
    tokens = norm.apply({"params": frozen["norm"]}, tokens)
    side = math.isqrt(tokens.shape[2] - 1)
    shape = (*tokens.shape[:2], side, side)
    weights = jax.image.resize(energy[:, ::2], shape, "bilinear") + 1e-10
    weights = weights.reshape(*shape[:2], -1, 1)
    weights /= weights.sum(axis=(1, 2), keepdims=True)
    subject = (weights * tokens[:, :, 1:]).sum(axis=(1, 2))
    appearance = jnp.concatenate([subject, tokens[:, 0, 0]], axis=1)
    return jnp.hstack([histograms, appearance / self.arch.feature_scale])

  def features(
    self,
    params: dict,
    tokens: Descriptors,
    keys: Keys | None = None,
    every_token: bool = False,
  ) -> Descriptors:
    return tokens
