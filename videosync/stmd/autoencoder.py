"""Stage I's networks: DeepLabV3 finds the parts, and a U-Net repaints them."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from videosync.stmd.backbones import Images, ResNet, conv


class Encoder(nn.Module):
  """DeepLabV3 (arXiv:1706.05587), which gives a heatmap for each part.

  Its head normalises by groups, not by the batch, so that the device count
  does not change the result.
  """

  backbone: ResNet
  width: int
  rates: tuple[int, ...]
  parts: int
  heatmap_size: int

  @nn.compact
  def __call__(self, images: Images) -> Float[Array, "B h w Q"]:
    dtype = self.backbone.dtype

    def layer(x: Images, kernel: int, dilation: int = 1) -> Images:
      x = conv(self.width, kernel, dilation, use_bias=False, dtype=dtype)(x)
      return nn.relu(nn.GroupNorm(num_groups=4, dtype=dtype)(x))

    x = self.backbone(images)
    pyramid = [layer(x, 1), *(layer(x, 3, rate) for rate in self.rates)]
    whole = layer(x.mean(axis=(1, 2), keepdims=True), 1)
    pyramid.append(jnp.broadcast_to(whole, pyramid[0].shape))
    x = layer(layer(jnp.concatenate(pyramid, axis=-1), 1), 3)
    heatmaps = conv(self.parts, 1, use_bias=False)(x.astype(jnp.float32))
    shape = (len(x), self.heatmap_size, self.heatmap_size, self.parts)
    return jax.image.resize(heatmaps, shape, "bilinear")


class Decoder(nn.Module):
  """A U-Net, with an up-sampling layer for each width after the first."""

  widths: tuple[int, ...]
  dtype: Any

  @nn.compact
  def __call__(self, coarse: Images) -> Images:
    def layer(x: Images, width: int, stride: int = 1) -> Images:
      return nn.relu(conv(width, 3, strides=stride, dtype=self.dtype)(x))

    x, skips = layer(coarse, self.widths[0]), []
    for width in self.widths[1:]:
      skips.append(x)
      x = layer(x, width, stride=2)
    for skip in reversed(skips):
      width = skip.shape[-1]
      x = nn.ConvTranspose(width, (2, 2), (2, 2), dtype=self.dtype)(x)
      x = layer(layer(jnp.concatenate([x, skip], axis=-1), width), width)
    return conv(3, 1)(x.astype(jnp.float32))
