"""The backbone's first weights: a TimeSformer's, an image ViT's, or random."""

import dataclasses
import math
import operator
import typing

import jax
import numpy as np
from ml_collections import ConfigDict

from fsvda import layouts, timesformer
from fsvda.timesformer import Architecture
from input_pipeline.errors import Problems
from train_lib import pretrained

RANDOM = "random"


class Loaded(typing.NamedTuple):
  arch: Architecture
  frozen: dict
  params: dict


def load(model: ConfigDict, frames: int, seed: int) -> Loaded:
  """Returns the architecture, the frozen weights and the trained ones."""
  frames = frames // 2 if model.two_stream else frames
  if model.init == RANDOM:
    sizes = model.random.to_dict() | {"size": model.size, "frames": frames}
    arch = Architecture(**sizes, mlp_width=4 * model.random.width)
    _check(model, arch)
    params = timesformer.random_weights(arch, seed)
  else:
    checkpoint = pretrained.Checkpoint(model.init)
    arch, names = layouts.describe(checkpoint)
    _check(model, arch)
    params = layouts.read(checkpoint, arch, names)
    if not arch.frozen_temporal:
      params["embedding"]["time"] = np.zeros((1, arch.width), np.float32)
      for i in range(arch.depth):
        _inflate(params[f"block_{i}"])
    _resize_tables(params["embedding"], model.size // arch.patch, frames)
  arch = dataclasses.replace(
    arch,
    size=model.size,
    frames=frames,
    frozen_blocks=arch.depth if model.two_stream else model.frozen_blocks,
    standardise=model.standardise,
    two_stream=model.two_stream,
    drop_path=model.drop_path,
    feature_scale=float(np.sqrt(np.mean(params["norm"]["scale"] ** 2))),
  )
  return Loaded(arch, timesformer.pop_frozen(params, arch), params)


def joined(loaded: Loaded) -> dict:
  """Undoes `pop_frozen`: returns every weight, block by block."""
  whole = loaded.frozen | loaded.params
  stacked = whole.pop("blocks", {})
  for i in range(loaded.arch.frozen_blocks):
    whole[f"block_{i}"] = jax.tree.map(operator.itemgetter(i), stacked)
    if not loaded.arch.frozen_temporal:
      _inflate(whole[f"block_{i}"])
  return whole


def _check(model: ConfigDict, arch: Architecture) -> None:
  problems = Problems()
  if model.size % arch.patch:
    problems.append(f"model.size: expected a multiple of {arch.patch}")
  if model.frozen_blocks > arch.depth and not model.two_stream:
    problems.append(f"model.frozen_blocks: expected at most {arch.depth}")
  if arch.width % arch.heads:
    problems.append(f"model.random.width: expected a multiple of {arch.heads}")
  problems.raise_if_any()


def _inflate(block: dict) -> None:
  """Gives an image model's block a temporal step, which at first adds 0."""
  for layer in ("norm", "qkv", "out"):
    block[f"time_{layer}"] = jax.tree.map(np.copy, block[f"space_{layer}"])
  block["time_fc"] = jax.tree.map(np.zeros_like, block["space_out"])


def _resize_tables(embedding: dict, side: int, frames: int) -> None:
  """Resizes by nearest entry, as the published model does."""

  def nearest(old: int, new: int) -> np.ndarray:
    return np.arange(new) * old // new

  time, position = embedding["time"], embedding["position"]
  embedding["time"] = time[nearest(len(time), frames)]
  old_side = math.isqrt(len(position) - 1)
  rows = nearest(old_side, side)
  patches = 1 + old_side * rows[:, None] + rows
  embedding["position"] = position[[0, *patches.ravel()]]
