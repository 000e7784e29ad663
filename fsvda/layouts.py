"""How `transformers` and timm name and lay out the backbone's tensors."""

import dataclasses
import itertools
import re

import einops
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from fsvda.timesformer import Architecture
from input_pipeline.errors import InputError
from train_lib import pretrained

# Our names, then theirs; {} is a block's number. Several names are one layer.
_TRANSFORMERS_VIT = {
  "embedding/class_token": ["embeddings.cls_token"],
  "embedding/position": ["embeddings.position_embeddings"],
  "embedding/patches": ["embeddings.patch_embeddings.projection"],
  "block_{}/space_norm": ["encoder.layer.{}.layernorm_before"],
  "block_{}/space_qkv": [
    f"encoder.layer.{{}}.attention.attention.{part}"
    for part in ("query", "key", "value")
  ],
  "block_{}/space_out": ["encoder.layer.{}.attention.output.dense"],
  "block_{}/mlp_norm": ["encoder.layer.{}.layernorm_after"],
  "block_{}/mlp_in": ["encoder.layer.{}.intermediate.dense"],
  "block_{}/mlp_out": ["encoder.layer.{}.output.dense"],
  "norm": ["layernorm"],
}
_TIMESFORMER = _TRANSFORMERS_VIT | {
  "embedding/time": ["embeddings.time_embeddings"],
  "block_{}/space_qkv": ["encoder.layer.{}.attention.attention.qkv"],
  "block_{}/time_norm": ["encoder.layer.{}.temporal_layernorm"],
  "block_{}/time_qkv": ["encoder.layer.{}.temporal_attention.attention.qkv"],
  "block_{}/time_out": ["encoder.layer.{}.temporal_attention.output.dense"],
  "block_{}/time_fc": ["encoder.layer.{}.temporal_dense"],
}
_TIMM_VIT = {
  "embedding/class_token": ["cls_token"],
  "embedding/position": ["pos_embed"],
  "embedding/patches": ["patch_embed.proj"],
  "block_{}/space_norm": ["blocks.{}.norm1"],
  "block_{}/space_qkv": ["blocks.{}.attn.qkv"],
  "block_{}/space_out": ["blocks.{}.attn.proj"],
  "block_{}/mlp_norm": ["blocks.{}.norm2"],
  "block_{}/mlp_in": ["blocks.{}.mlp.fc1"],
  "block_{}/mlp_out": ["blocks.{}.mlp.fc2"],
  "norm": ["norm"],
}
_CLASSIFIERS = ("classifier.", "head.", "pooler.", "vit.pooler.")
_FIELDS = {
  "width": "hidden_size",
  "depth": "num_hidden_layers",
  "heads": "num_attention_heads",
  "mlp_width": "intermediate_size",
  "patch": "patch_size",
  "size": "image_size",
  "epsilon": "layer_norm_eps",
}
_TIMM_NAME = re.compile(r"vit_(tiny|small|base|large)_patch(\d+)_(\d+)")
# timm's configs give only a name. These are its width, depth and heads.
_TIMM_SIZES = {
  "tiny": (192, 12, 3),
  "small": (384, 12, 6),
  "base": (768, 12, 12),
  "large": (1024, 24, 16),
}


def describe(checkpoint: pretrained.Checkpoint) -> tuple[Architecture, dict]:
  """Returns the checkpoint's own architecture, and its names for our layers."""
  config, kind = checkpoint.config, checkpoint.config.get("model_type")
  timm = _TIMM_NAME.fullmatch(config.get("architecture", ""))
  if timm and config["pretrained_cfg"]["mean"] == [0.5] * 3:
    width, depth, heads = _TIMM_SIZES[timm[1]]
    patch, size = int(timm[2]), int(timm[3])
    arch = Architecture(width, depth, heads, 4 * width, patch, size, frames=1)
    return _as_image_model(arch), _TIMM_VIT

  divided = config.get("attention_type") == "divided_space_time"
  known = kind == "vit" or (kind == "timesformer" and divided)
  if not known or config.get("hidden_act") != "gelu":
    raise InputError(
      f"{checkpoint.name}: expected a TimeSformer with divided space-time "
      "attention, or a plain ViT from transformers or timm"
    )
  fields = {ours: config[theirs] for ours, theirs in _FIELDS.items()}
  arch = Architecture(**fields, frames=config.get("num_frames", 1))
  names = _TIMESFORMER
  if kind == "vit":
    arch, names = _as_image_model(arch), _TRANSFORMERS_VIT
  # Only a model that was saved with its classifier has this prefix.
  if any(key.startswith(f"{kind}.") for key in checkpoint.keys):
    names = {k: [f"{kind}.{name}" for name in v] for k, v in names.items()}
  return arch, names


def _as_image_model(arch: Architecture) -> Architecture:
  return dataclasses.replace(
    arch, frozen_temporal=False, pixel_mean=0.5, pixel_std=0.5
  )


def read(
  checkpoint: pretrained.Checkpoint, arch: Architecture, names: dict
) -> dict:
  """Returns the checkpoint's tensors under our names and in our layouts."""
  sources = _sources(arch, names)
  shapes = {part: shape for parts, shape in sources.values() for part in parts}
  tensors = checkpoint.take(shapes, dropped=_CLASSIFIERS)
  flat = {}
  for ours, (parts, _) in sources.items():
    x = np.concatenate([tensors.pop(part) for part in parts])
    if x.ndim == 4:
      flat[ours] = einops.rearrange(x, "d c p q -> (p q c) d")
    else:
      flat[ours] = x[0] if x.ndim == 3 else x.T
  flat["embedding/class_token"] = flat["embedding/class_token"][0]
  return unflatten_dict(flat, sep="/")


def as_timesformer(params: dict, arch: Architecture) -> tuple[dict, dict]:
  """Returns the config and the tensors of a `transformers.TimesformerModel`."""
  flat, tensors = flatten_dict(params, sep="/"), {}
  for ours, ((theirs,), shape) in _sources(arch, _TIMESFORMER).items():
    x = flat[ours]
    if len(shape) == 4:
      x = einops.rearrange(x, "(p q c) d -> d c p q", c=3, p=arch.patch)
    tensors[theirs] = x.T if len(shape) == 2 else x.reshape(shape)
  config = {theirs: getattr(arch, ours) for ours, theirs in _FIELDS.items()}
  return config | {
    "model_type": "timesformer",
    "attention_type": "divided_space_time",
    "hidden_act": "gelu",
    "num_frames": arch.frames,
  }, tensors


def _sources(arch: Architecture, names: dict) -> dict[str, tuple[list, tuple]]:
  """Gives each of our tensors the names of theirs, and their shape."""
  sources = {}
  for (ours, theirs), block in itertools.product(
    names.items(), range(arch.depth)
  ):
    for suffix, their_suffix, shape in _tensors(ours.split("/")[-1], arch):
      parts = [name.format(block) + their_suffix for name in theirs]
      part_shape = (shape[0] // len(parts), *shape[1:])
      sources[ours.format(block) + suffix] = parts, part_shape
  return sources


def _tensors(layer: str, arch: Architecture) -> list[tuple[str, str, tuple]]:
  """Lists a layer's tensors: our suffix, PyTorch's suffix and its shape."""
  width = arch.width
  tokens = (arch.size // arch.patch) ** 2 + 1
  tables = {"class_token": 1, "position": tokens, "time": arch.frames}
  if layer in tables:
    return [("", "", (1, tables[layer], width))]
  if layer.endswith("norm"):
    return [("/scale", ".weight", (width,)), ("/bias", ".bias", (width,))]
  shape = {
    "patches": (width, 3, arch.patch, arch.patch),
    "space_qkv": (3 * width, width),
    "time_qkv": (3 * width, width),
    "mlp_in": (arch.mlp_width, width),
    "mlp_out": (width, arch.mlp_width),
  }.get(layer, (width, width))
  return [("/kernel", ".weight", shape), ("/bias", ".bias", shape[:1])]
