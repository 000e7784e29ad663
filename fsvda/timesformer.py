"""TimeSformer with divided space-time attention (arXiv:2102.05095).

Tokens keep one layout, `B T N D`, whose position 0 holds a copy of the class
token in every frame. Both attentions then read it as it lies.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Key, UInt8

from fsvda import attention

Clips = UInt8[Array, "B T H W C"]
Tokens = Float[Array, "B T N D"]
Keys = Key[Array, " B"]

_INIT = nn.initializers.normal(0.02)
_USUAL_MEAN, _USUAL_STD = 0.45, 0.225


@dataclasses.dataclass(frozen=True)
class Architecture:
  """The model's size, and where its frozen trunk ends.

  Attributes:
    frozen_blocks: with none, the embedding is trained too.
    frozen_temporal: false for an inflated image model, whose temporal steps
      add zero for as long as they are frozen, and so are left out.
    drop_path: the last block's rate, which rises from 0 with depth. The trunk
      never drops.
    feature_scale: the usual size of an output's entries, which is 4 in some
      pretrained models.
    standardise: gives each clip's channels the mean and contrast of a usual
      picture.
    two_stream: `fsvda.two_stream` describes clips, with every block frozen.
  """

  width: int
  depth: int
  heads: int
  mlp_width: int
  patch: int
  size: int
  frames: int
  frozen_blocks: int = 0
  frozen_temporal: bool = True
  drop_path: float = 0.0
  epsilon: float = 1e-6
  pixel_mean: float = _USUAL_MEAN
  pixel_std: float = _USUAL_STD
  feature_scale: float = 1.0
  standardise: bool = False
  two_stream: bool = False


class Embedding(nn.Module):
  arch: Architecture
  dtype: Any

  @nn.compact
  def __call__(self, clips: Clips) -> Tokens:
    arch = self.arch
    pixels = clips / 255
    if arch.standardise:
      pixels = jax.nn.standardize(pixels, (1, 2, 3), epsilon=1e-5)
      pixels = _USUAL_MEAN + _USUAL_STD * pixels
    pixels = (pixels - arch.pixel_mean) / arch.pixel_std
    patches = einops.rearrange(
      pixels,
      "b t (h p) (w q) c -> b t (h w) (p q c)",
      p=arch.patch,
      q=arch.patch,
    )
    x = nn.Dense(arch.width, dtype=self.dtype, name="patches")(patches)
    table = nn.initializers.normal(0.5)
    position = self.param("position", table, (x.shape[2] + 1, arch.width))
    time = self.param("time", table, (arch.frames, arch.width))
    token = self.param("class_token", _INIT, (arch.width,)) + position[0]
    token = jnp.broadcast_to(token, (*x.shape[:2], 1, arch.width))
    x = x + position[1:] + time[:, None]
    return jnp.concatenate([token, x], axis=2).astype(self.dtype)


class Linear(nn.Module):
  """A dense layer's weights, for products that are arranged by hand."""

  inputs: int
  outputs: int

  @nn.compact
  def __call__(self) -> tuple[Float[Array, "I O"], Float[Array, " O"]]:
    init = nn.initializers.lecun_normal()
    kernel = self.param("kernel", init, (self.inputs, self.outputs))
    return kernel, self.param("bias", nn.initializers.zeros, (self.outputs,))


class Block(nn.Module):
  """Attention over time, attention over space, and an MLP.

  Attributes:
    class_only: returns only the class token, as `B 1 1 D`, and skips the work
      that it does not depend on.
  """

  arch: Architecture
  dtype: Any
  temporal: bool = True
  class_only: bool = False
  drop_path: float = 0.0

  @nn.compact
  def __call__(self, x: Tokens, keys: Keys | None = None) -> Tokens:
    if self.temporal:
      x += self._over_time(x, keys)
    update = self._over_space(x, keys)
    x = (x[:, :1, :1] + update[:, :1]) if self.class_only else x + update
    y = self._dense(self.arch.mlp_width, "mlp_in")(self._norm("mlp_norm")(x))
    y = self._dense(self.arch.width, "mlp_out")(_gelu(y))
    return x + self._drop(y, keys, 2, (1, 1))

  def _over_time(self, x: Tokens, keys: Keys | None) -> Tokens:
    width = self.arch.width
    qkv = self._dense(3 * width, "time_qkv")(self._norm("time_norm")(x))
    y = attention.over_time(*self._heads(qkv))
    # The published model has two linear layers in a row: one product does both.
    out_kernel, out_bias = Linear(width, width, name="time_out")()
    fc_kernel, fc_bias = Linear(width, width, name="time_fc")()
    y = y @ (out_kernel @ fc_kernel).astype(self.dtype)
    y += (out_bias @ fc_kernel).astype(self.dtype)
    y = self._drop(y, keys, 0, (1, x.shape[2])) + fc_bias.astype(self.dtype)
    return jnp.where(_is_class_token(y), 0, y)

  def _over_space(self, x: Tokens, keys: Keys | None) -> Tokens:
    width, normed = self.arch.width, self._norm("space_norm")(x)
    if self.class_only:
      kernel, bias = (
        w.astype(self.dtype).reshape(*w.shape[:-1], 3, self.arch.heads, -1)
        for w in Linear(width, 3 * width, name="space_qkv")()
      )
      y = attention.from_class_token(normed, kernel, bias)
    else:
      qkv = self._dense(3 * width, "space_qkv")(normed)
      y = attention.over_space(*self._heads(qkv))
    y = self._dense(width, "space_out")(y)
    y = self._drop(y, keys, 1, (x.shape[1], 1))
    shared = y[:, :, :1].mean(axis=1, keepdims=True)
    return jnp.where(_is_class_token(y), shared, y)

  def _heads(self, qkv: Float[Array, "B T N 3*D"]) -> list[attention.Heads]:
    parts = jnp.split(qkv, 3, axis=-1)
    return [p.reshape(*p.shape[:3], self.arch.heads, -1) for p in parts]

  def _drop(
    self, y: Tokens, keys: Keys | None, branch: int, shape: tuple[int, int]
  ) -> Tokens:
    """Stochastic depth, with one draw for each entry of `shape` over `T N`."""
    if keys is None or not self.drop_path:
      return y

    def draw(key: Key[Array, ""]) -> Array:
      key = jax.random.fold_in(key, branch)
      return jax.random.bernoulli(key, 1 - self.drop_path, (*shape, 1))

    return y * jax.vmap(draw)(keys) / (1 - self.drop_path)

  def _dense(self, width: int, name: str) -> Callable[[Tokens], Tokens]:
    layer = nn.Dense(width, dtype=self.dtype, name=name)
    # As one matrix, the weights' gradient needs no transposed copy.
    return lambda x: layer(x.reshape(-1, x.shape[-1])).reshape(
      *x.shape[:-1], -1
    )

  def _norm(self, name: str) -> nn.LayerNorm:
    return nn.LayerNorm(self.arch.epsilon, dtype=self.dtype, name=name)


def _gelu(x: Tokens) -> Tokens:
  """The exact GELU. jax.nn's goes through erfc, at twice the cost."""
  wide = x.astype(jnp.float32)
  return (wide * (1 + jax.lax.erf(wide * 0.5**0.5)) / 2).astype(x.dtype)


def _is_class_token(x: Tokens) -> Array:
  return (jnp.arange(x.shape[2]) == 0)[:, None]


class Trained(nn.Module):
  """The blocks after the trunk, which give a clip's class token, or all.

  `keys`, one for each clip, turn stochastic depth on.
  """

  arch: Architecture
  dtype: Any
  every_token: bool = False

  @nn.compact
  def __call__(
    self, x: Tokens | Clips, keys: Keys | None = None
  ) -> Float[Array, "B D"] | Tokens:
    arch = self.arch
    if not arch.frozen_blocks:
      x = Embedding(arch, self.dtype, name="embedding")(x)
    for i in range(arch.frozen_blocks, arch.depth):
      block = Block(
        arch,
        self.dtype,
        class_only=i == arch.depth - 1 and not self.every_token,
        drop_path=arch.drop_path * i / max(1, arch.depth - 1),
        name=f"block_{i}",
      )
      fold = jax.vmap(jax.random.fold_in, (0, None))
      x = block(x, None if keys is None else fold(keys, i))
    x = x if self.every_token else x[:, 0, 0]
    return nn.LayerNorm(arch.epsilon, name="norm")(x.astype(jnp.float32))


@dataclasses.dataclass(frozen=True)
class Backbone:
  """The two halves of the model, as functions of their weights.

  Attributes:
    chunk: how many clips a device is given for the trunk at a time. One fixed
      size means one compilation, and tokens that do not depend on the batch.
  """

  arch: Architecture
  dtype: str = "float32"
  chunk: int = 8

  @property
  def width(self) -> int:
    """Of a feature."""
    return self.arch.width

  def clip_shape(self) -> tuple[int, ...]:
    return self.arch.frames, self.arch.size, self.arch.size, 3

  def trunk(self, frozen: dict, clips: Clips) -> Tokens | Clips:
    """The embedding and the frozen blocks, whose weights are stacked."""
    if not self.arch.frozen_blocks:
      return clips
    embedding = Embedding(self.arch, self.dtype)
    block = Block(self.arch, self.dtype, self.arch.frozen_temporal)

    def through_block(x: Tokens, weights: dict) -> tuple[Tokens, None]:
      return block.apply({"params": weights}, x), None

    x = embedding.apply({"params": frozen["embedding"]}, clips)
    return jax.lax.scan(through_block, x, frozen["blocks"])[0]

  def token_shape(self) -> jax.ShapeDtypeStruct:
    """What the trunk gives for one clip."""
    arch = self.arch
    if not arch.frozen_blocks:
      return jax.ShapeDtypeStruct(self.clip_shape(), "uint8")
    tokens = (arch.size // arch.patch) ** 2 + 1
    return jax.ShapeDtypeStruct((arch.frames, tokens, arch.width), self.dtype)

  def features(
    self,
    params: dict,
    tokens: Tokens | Clips,
    keys: Keys | None = None,
    every_token: bool = False,
  ) -> Float[Array, "B D"] | Tokens:
    """The trained blocks, scaled so that one recipe suits any checkpoint."""
    model = Trained(self.arch, self.dtype, every_token)
    return (
      model.apply({"params": params}, tokens, keys) / self.arch.feature_scale
    )


def pop_frozen(params: dict, arch: Architecture) -> dict:
  """Moves the trunk's weights out of `params`, with its blocks stacked."""
  if not arch.frozen_blocks:
    return {}
  blocks = [params.pop(f"block_{i}") for i in range(arch.frozen_blocks)]
  if not arch.frozen_temporal:
    blocks = [{k: v for k, v in b.items() if "time" not in k} for b in blocks]
  stacked = jax.tree.map(lambda *layers: np.stack(layers), *blocks)
  ends = ["embedding", "norm"] if arch.two_stream else ["embedding"]
  return {"blocks": stacked} | {name: params.pop(name) for name in ends}


def random_weights(arch: Architecture, seed: int) -> dict:
  """Returns weights for the whole model, before `pop_frozen`."""
  whole = dataclasses.replace(arch, frozen_blocks=0)
  clip = np.zeros((1, arch.frames, arch.size, arch.size, 3), np.uint8)
  init = jax.jit(Trained(whole, "float32").init)
  return jax.device_get(init(jax.random.key(seed), clip)["params"])
