"""Class probabilities for clips, the same in evaluation and in `predict`."""

import functools
from collections.abc import Callable, Iterable, Iterator

import jax
import numpy as np
from jaxtyping import Array

from fsvda.methods.base import Method
from fsvda.timesformer import Architecture, Backbone, Clips, Tokens
from fsvda.two_stream import TwoStream
from train_lib import parallel

MODEL_KIND = "video classifier"

# From weights and clips to each clip's "features" and "probabilities". The
# weights are the "frozen" ones, and a state's "params" and "memory".
Classify = Callable[[dict, Iterable[np.ndarray]], Iterator[dict]]


def make_backbone(arch: Architecture) -> Backbone:
  """Returns the backbone as it runs best on this machine."""
  # A CPU is quickest on as little as fits its caches.
  small = jax.default_backend() == "cpu" and arch.frozen_blocks
  kind = TwoStream if arch.two_stream else Backbone
  return kind(arch, parallel.compute_dtype(), chunk=4 if small else 8)


@functools.cache
def compile_trunk(backbone: Backbone) -> Callable:
  """Training, evaluation and every run of a sweep share this compilation."""
  return parallel.compile_map(backbone.trunk)


def compile_classifier(method: Method, backbone: Backbone) -> Classify:
  """A method that enrols gives only features, until it has its supports."""

  @parallel.compile_map
  def head(weights: tuple[dict, dict], tokens: Tokens) -> dict[str, Array]:
    params, memory = weights
    features = method.extract(backbone, params, tokens, None)
    if method.enrols and "supports" not in memory:
      return {"features": features}
    logits = method.logits(params.get("heads", {}), memory, features)
    return {"features": features, "probabilities": jax.nn.softmax(logits)}

  def whole(weights: dict, clips: Clips) -> dict[str, Array]:
    # A saved model has no entry for what is empty.
    tokens = compile_trunk(backbone)(weights.get("frozen", {}), clips)
    return head((weights.get("params", {}), weights.get("memory", {})), tokens)

  return functools.partial(
    parallel.for_each, whole, rows_per_device=backbone.chunk
  )
