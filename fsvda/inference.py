"""Class probabilities for clips, the same in evaluation and in `predict`."""

from collections.abc import Callable, Iterable, Iterator

import jax
import numpy as np
from jaxtyping import Array, Float

from fsvda.methods.base import Method
from fsvda.timesformer import Architecture, Backbone, Clips
from train_lib import parallel

MODEL_KIND = "video classifier"

Classify = Callable[[dict, Iterable[np.ndarray]], Iterator[np.ndarray]]


def make_backbone(arch: Architecture) -> Backbone:
  """Returns the backbone as it runs best on this machine."""
  # A CPU is quickest on as little as fits its caches.
  chunk = 2 if jax.default_backend() == "cpu" else 24
  return Backbone(arch, parallel.compute_dtype(), chunk)


def compile_classifier(method: Method, backbone: Backbone) -> Classify:
  """Returns a function from weights and clips to each clip's probabilities.

  The weights are a state's "params", "frozen" and "memory".
  """

  def probabilities(weights: dict, clips: Clips) -> Float[Array, "B C"]:
    params = weights["params"]
    tokens = backbone.trunk(weights.get("frozen", {}), clips)
    features = backbone.features(params["backbone"], tokens)
    logits = method.logits(params["heads"], weights.get("memory", {}), features)
    return jax.nn.softmax(logits)

  return parallel.compile_inference(probabilities, max(8, backbone.chunk))
