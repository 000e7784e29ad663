"""ResNet and VGG, named as in timm so that its weights load by name."""

import dataclasses
import functools
import re
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float

from input_pipeline.errors import InputError
from train_lib import pretrained

Images = Float[Array, "B H W C"]


def _standardise(images: Images) -> Images:
  """From 0..1 to the statistics of ImageNet, on which the weights were made."""
  mean, std = jnp.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
  return (images - mean) / std


@dataclasses.dataclass(frozen=True)
class ResNetSize:
  """`depths` counts each layer's blocks; `width` is the first layer's."""

  depths: tuple[int, ...]
  width: int = 64
  bottleneck: bool = False


class FixedNorm(nn.Module):
  """Batch normalisation with its statistics folded in.

  An example's result then depends on neither its batch nor the device count.
  """

  @nn.compact
  def __call__(self, x: Images) -> Images:
    scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
    bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
    return (x * scale + bias).astype(x.dtype)


def conv(width: int, kernel: int, dilation: int = 1, **options: Any) -> nn.Conv:
  """A convolution that pads as PyTorch does, on both sides alike."""
  return nn.Conv(
    width,
    (kernel, kernel),
    padding=dilation * (kernel // 2),
    kernel_dilation=dilation,
    **options,
  )


class Block(nn.Module):
  width: int
  bottleneck: bool
  stride: int
  dilations: tuple[int, int]  # Up to the strided convolution, and after it.
  dtype: Any

  @nn.compact
  def __call__(self, x: Images) -> Images:
    layer = functools.partial(conv, use_bias=False, dtype=self.dtype)
    width, (first, later) = self.width, self.dilations
    plan = [(width, 3, first, self.stride), (width, 3, later, 1)]
    if self.bottleneck:
      plan = [(width, 1, 1, 1), plan[0], (4 * width, 1, 1, 1)]
    y = x
    for i, (*shape, stride) in enumerate(plan, 1):
      y = layer(*shape, strides=stride, name=f"conv{i}")(
        y if i == 1 else nn.relu(y)
      )
      y = FixedNorm(name=f"bn{i}")(y)
    if y.shape != x.shape:
      x = layer(y.shape[-1], 1, strides=self.stride, name="downsample.0")(x)
      x = FixedNorm(name="downsample.1")(x)
    return nn.relu(x + y)


class ResNet(nn.Module):
  """Past `output_stride`, it dilates where it would have halved the picture."""

  size: ResNetSize
  output_stride: int
  dtype: Any = jnp.float32

  @nn.compact
  def __call__(self, images: Images) -> Images:
    size = self.size
    stem = conv(
      size.width, 7, strides=2, use_bias=False, dtype=self.dtype, name="conv1"
    )
    x = nn.relu(FixedNorm(name="bn1")(stem(_standardise(images))))
    x = nn.max_pool(x, (3, 3), (2, 2), [(1, 1), (1, 1)])
    dilation = 1
    for layer, depth in enumerate(size.depths):
      before, dilation = (
        dilation,
        max(1, 2 ** (layer + 2) // self.output_stride),
      )
      for i in range(depth):
        halves = layer > 0 and i == 0 and dilation == 1
        x = Block(
          size.width * 2**layer,
          size.bottleneck,
          stride=2 if halves else 1,
          dilations=(dilation if i else before, dilation),
          dtype=self.dtype,
          name=f"layer{layer + 1}.{i}",
        )(x)
    return x


class VGG(nn.Module):
  """VGG-16's features after conv1_2, conv2_2, conv3_2 and conv4_2."""

  dtype: Any = jnp.float32

  @nn.compact
  def __call__(self, images: Images) -> list[Images]:
    x, features = _standardise(images), []
    for level, layers in enumerate([(0, 2), (5, 7), (10, 12, 14), (17, 19)]):
      x = nn.max_pool(x, (2, 2), (2, 2)) if level else x
      for index in layers:
        name = f"features.{index}"
        x = nn.relu(conv(64 * 2**level, 3, dtype=self.dtype, name=name)(x))
        if index == layers[1]:
          features.append(x)
    return features


def load_resnet(name: str) -> tuple[ResNetSize, dict]:
  """Loads one of timm's plain ResNets, such as timm/resnet50.a1_in1k."""
  checkpoint = pretrained.Checkpoint(name)
  if not re.fullmatch(r"resnet\d+", checkpoint.config.get("architecture", "")):
    raise InputError(f"{name}: expected one of timm's plain ResNets")
  depths = tuple(
    sum(
      bool(re.fullmatch(rf"layer{n}\.\d+\.conv1\.weight", key))
      for key in checkpoint.keys
    )
    for n in (1, 2, 3, 4)
  )
  size = ResNetSize(
    depths, bottleneck="layer1.0.conv3.weight" in checkpoint.keys
  )
  counters = tuple(k for k in checkpoint.keys if k.endswith("_batches_tracked"))
  return size, _load(checkpoint, ResNet(size, 32), ("fc.", *counters))


def load_vgg(name: str) -> dict:
  deeper = (f"features.{index}." for index in (21, 24, 26, 28))
  return _load(
    pretrained.Checkpoint(name), VGG(), ("head.", "pre_logits.", *deeper)
  )


def _load(
  checkpoint: pretrained.Checkpoint, model: nn.Module, dropped: tuple[str, ...]
) -> dict:
  ours = jax.eval_shape(
    model.init, jax.random.key(0), jnp.zeros((1, 64, 64, 3))
  )
  arrays = flatten_dict(ours["params"])
  shapes = {}
  for (*layer, kind), array in arrays.items():
    name = ".".join(layer)
    if kind == "kernel":
      shapes[f"{name}.weight"] = tuple(array.shape[i] for i in (3, 2, 0, 1))
    elif kind == "scale":
      for part in ("weight", "running_mean", "running_var"):
        shapes[f"{name}.{part}"] = array.shape
    else:
      shapes[f"{name}.bias"] = array.shape
  tensors = checkpoint.take(shapes, dropped)
  for name in (
    k.removesuffix("running_var") for k in shapes if k.endswith("_var")
  ):
    scale = tensors[f"{name}weight"] / np.sqrt(
      tensors[f"{name}running_var"] + 1e-5
    )
    tensors[f"{name}scale"] = scale
    tensors[f"{name}bias"] = (
      tensors[f"{name}bias"] - scale * tensors[f"{name}running_mean"]
    )

  def tensor(*path: str) -> np.ndarray:
    if path[-1] == "kernel":
      return tensors[".".join([*path[:-1], "weight"])].transpose(2, 3, 1, 0)
    return tensors[".".join(path)]

  return unflatten_dict({path: tensor(*path) for path in arrays})
