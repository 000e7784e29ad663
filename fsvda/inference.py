"""Class probabilities for clips, the same in evaluation and in `predict`."""

import functools
from collections.abc import Callable, Iterable, Iterator

import jax
import numpy as np
from jaxtyping import Array, Float

from fsvda.methods.base import Method
from fsvda.timesformer import Architecture, Backbone, Clips, Tokens
from train_lib import parallel

MODEL_KIND = "video classifier"

Classify = Callable[[dict, Iterable[np.ndarray]], Iterator[np.ndarray]]


def make_backbone(arch: Architecture) -> Backbone:
  """Returns the backbone as it runs best on this machine."""
  # A CPU is quickest on as little as fits its caches.
  small = jax.default_backend() == "cpu" and arch.frozen_blocks
  return Backbone(arch, parallel.compute_dtype(), chunk=4 if small else 8)


@functools.cache
def compile_trunk(backbone: Backbone) -> Callable:
  """Training, evaluation and every run of a sweep share this compilation."""
  return parallel.compile_map(backbone.trunk)


def compile_classifier(method: Method, backbone: Backbone) -> Classify:
  """Returns a function from weights and clips to each clip's probabilities.

  The weights are the "frozen" ones, and a state's "params" and "memory".
  """

  @parallel.compile_map
  def head(weights: tuple[dict, dict], tokens: Tokens) -> Float[Array, "B C"]:
    params, memory = weights
    features = backbone.features(params["backbone"], tokens)
    return jax.nn.softmax(method.logits(params["heads"], memory, features))

  def whole(weights: dict, clips: Clips) -> Float[Array, "B C"]:
    tokens = compile_trunk(backbone)(weights.get("frozen", {}), clips)
    return head((weights["params"], weights.get("memory", {})), tokens)

  return functools.partial(
    parallel.for_each, whole, rows_per_device=backbone.chunk
  )
