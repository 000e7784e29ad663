"""Stage I: parts, learned by rebuilding one view with another's colours."""

import dataclasses
from typing import Self

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Key, UInt8

from train_lib import parallel
from train_lib.settings import Config
from train_lib.state import Metrics, State, Step, make_optimizer
from videosync.stmd import autoencoder, backbones, geometry, losses
from videosync.stmd.backbones import Images
from videosync.stmd.geometry import Parts

Pairs = UInt8[Array, "B 2 H W 3"]


@dataclasses.dataclass(frozen=True)
class PartModel:
  encoder: autoencoder.Encoder
  decoder: autoencoder.Decoder

  @classmethod
  def create(cls, model: Config, size: backbones.ResNetSize) -> Self:
    dtype = parallel.compute_dtype()
    encoder = autoencoder.Encoder(
      backbones.ResNet(size, model.output_stride, dtype),
      model.pyramid_width,
      tuple(model.pyramid_rates),
      model.parts,
      model.heatmap_size,
    )
    return cls(encoder, autoencoder.Decoder(tuple(model.decoder_widths), dtype))

  def init(self, key: Key[Array, ""]) -> dict:
    blank = jnp.zeros((1, 64, 64, 3))
    encoder_key, decoder_key = jax.random.split(key)
    return {
      "encoder": self.encoder.init(encoder_key, blank)["params"],
      "decoder": self.decoder.init(decoder_key, blank)["params"],
    }

  def heatmaps(self, params: dict, images: Images) -> Float[Array, "B h w Q"]:
    return self.encoder.apply({"params": params["encoder"]}, images)

  def locate(self, params: dict, frames: UInt8[Array, "B H W 3"]) -> Parts:
    return jax.vmap(geometry.locate)(self.heatmaps(params, frames / 255))

  def track(self, weights: dict, frames: UInt8[Array, "B H W 3"]) -> dict:
    """Each frame's parts, and the foreground around them.

    `weights` are a state's params and memory together.
    """
    parts = self.locate(weights, frames)
    measure = jax.vmap(geometry.foreground_moments, (0, 0, None))
    around = measure(frames / 255, parts, weights["palette"])
    return parts._asdict() | {"foreground": around}

  def swap(
    self,
    params: dict,
    image: UInt8[Array, "B H W 3"],
    other: UInt8[Array, "B H W 3"],
  ) -> tuple[Images, Images]:
    """Repaints `image` in the colours of the `other` view."""
    colours = jax.vmap(geometry.colours)(
      other / 255, self.locate(params, other)
    )
    return self.repaint(
      params, self.locate(params, image), colours, image.shape[1]
    )

  def repaint(
    self, params: dict, pose: Parts, colours: Float[Array, "B Q 3"], size: int
  ) -> tuple[Images, Images]:
    """Draws the parts: coarsely, and then through the decoder."""
    coarse = jax.vmap(geometry.render, (0, 0, None))(pose, colours, size)
    return coarse, self.decoder.apply({"params": params["decoder"]}, coarse)

  def first_memory(self) -> dict:
    return {"palette": jnp.full((self.encoder.parts, 3), 0.5, jnp.float32)}


Initialised = tuple[PartModel, dict, dict]


def initialise(config: Config) -> Initialised:
  """Returns the model, its first weights, and the perceptual loss's."""
  model = config.model
  size = backbones.ResNetSize(tuple(model.random.depths), model.random.width)
  loaded, frozen = {}, {}
  if model.init != "random":
    size, loaded["backbone"] = backbones.load_resnet(model.init)
  if config.loss.perceptual_weight:
    frozen["params"] = backbones.load_vgg(config.loss.perceptual_init)
  part_model = PartModel.create(model, size)
  params = jax.device_get(jax.jit(part_model.init)(jax.random.key(config.seed)))
  params["encoder"] |= loaded
  return part_model, params, frozen


def build(
  config: Config, model: PartModel, params: dict, frozen: dict, steps: int
) -> tuple[State, Step]:
  """Returns the first state, and the step for batches of pairs of views."""
  backbone = {
    "encoder": {n: n == "backbone" for n in params["encoder"]},
    "decoder": False,
  }
  slower = optax.scale(config.optimizer.backbone_rate_factor)
  optimizer = optax.chain(
    make_optimizer(config.optimizer, steps), optax.masked(slower, backbone)
  )

  def step(state: State, pairs: Pairs) -> tuple[State, Metrics]:
    key = jax.random.fold_in(jax.random.key(config.seed), state.step)
    keys = parallel.example_keys(key, len(pairs))

    def loss(params: dict) -> tuple[losses.Scalar, tuple[Metrics, Array]]:
      terms, colours = _terms(config, model, params, state.frozen, pairs, keys)
      weighted = [
        getattr(config.loss, f"{n}_weight") * x for n, x in terms.items()
      ]
      total = jnp.stack(weighted).sum()
      return total, ({"loss": total, **terms}, colours)

    grads, (metrics, colours) = parallel.mean(
      jax.grad(loss, has_aux=True)(state.params)
    )
    memory = {"palette": 0.95 * state.memory["palette"] + 0.05 * colours}
    return state.update(optimizer, grads, memory), metrics

  return State.create(optimizer, params, frozen, model.first_memory()), step


def _terms(
  config: Config,
  model: PartModel,
  params: dict,
  frozen: dict,
  pairs: Pairs,
  keys: Key[Array, " B"],
) -> tuple[Metrics, Float[Array, "Q 3"]]:
  """Rebuilds each pair's first view. Returns the mean losses and colours."""
  image, other = pairs[:, 0] / 255, pairs[:, 1] / 255
  pose_keys, warp_keys, warped_keys = jax.vmap(
    lambda k: jax.random.split(k, 3)
  )(keys).T
  recolour = jax.vmap(_recolour, (0, 0, None))
  jitter = config.loss.colour_jitter
  warps = jax.vmap(geometry.random_warp)(warp_keys)
  warped = jax.vmap(geometry.warp_image)(
    recolour(warped_keys, image, jitter), warps
  )
  views = jnp.concatenate([recolour(pose_keys, image, jitter), other, warped])
  *maps, warped_maps = jnp.split(model.heatmaps(params, views), 3)
  pose, other_parts = map(jax.vmap(geometry.locate), maps)
  unwarped = jax.vmap(geometry.locate_unwarped)(warped_maps, warps)
  colours = jax.vmap(geometry.colours)(other, other_parts)
  _, rebuilt = model.repaint(params, pose, colours, image.shape[1])

  near = jax.vmap(losses.near_parts, (0, None))(pose.mean, image.shape[1])
  terms = {
    "pixel": jax.vmap(losses.pixel_loss)(image, rebuilt, near),
    "equivariance": jax.vmap(losses.equivariance_loss)(pose, unwarped),
  }
  if config.data.subtract_background:
    cover = jax.vmap(losses.coverage_loss)
    terms["coverage"] = (
      cover(pose, _foreground(image)) + cover(other_parts, _foreground(other))
    ) / 2
  if frozen:
    vgg = backbones.VGG(model.decoder.dtype)
    features = (vgg.apply(frozen, x) for x in (image, rebuilt))
    terms["perceptual"] = losses.perceptual_loss(*features)
  return jax.tree.map(jnp.mean, terms), colours.mean(axis=0)


def _recolour(
  key: Key[Array, ""], image: geometry.Image, jitter: float
) -> geometry.Image:
  """Colour augmentation: a random gain for each channel, and one for all."""
  gains = 1 + jitter * jax.random.uniform(key, (4,), minval=-1)
  return jnp.clip(image * gains[:3] * gains[3], 0, 1)


def _foreground(differences: Images) -> Float[Array, "B H W"]:
  """Ignores faint differences from the background: noise, and soft shadows."""
  strength = differences.max(axis=-1)
  strongest = strength.max(axis=(1, 2), keepdims=True)
  return jnp.clip(strength / (strongest + 0.02) - 0.2, 0, 0.4)
