"""A method's compiled functions, which serve any seed and any supports."""

import json
from collections.abc import Mapping

import jax
from ml_collections import ConfigDict

from fsvda import inference, step
from fsvda.methods.registry import METHODS
from fsvda.weights import Loaded
from input_pipeline.listing import Listing
from train_lib import flops, parallel


class Program:
  """Each compiles at its first call. `key` is equal where the code is."""

  def __init__(
    self, config: ConfigDict, listings: Mapping[str, Listing], loaded: Loaded
  ):
    source = listings["source"]
    self.method = METHODS[config.method](config, len(source.classes))
    self.plan = self.method.batch_plan()
    self.backbone = inference.make_backbone(loaded.arch)
    self.steps_per_epoch = self.plan.steps_per_epoch(len(source.clips))
    self.steps = config.epochs * self.steps_per_epoch
    self.start, train_step = step.build(self.method, self.backbone, self.steps)
    self.step = parallel.compile_step(train_step)
    self.classify = inference.compile_classifier(self.method, self.backbone)
    settings = json.loads(config.to_json()) | {"seed": 0, "data": 0}
    self.key = repr((settings, self.plan, self.steps, len(source.classes)))
    self._gflops: float | None = None

  def gflops(self, loaded: Loaded) -> float:
    """Of one training step over all devices, with no tokens cached."""
    if self._gflops is None:
      rows = (jax.local_device_count(), self.plan.size // jax.device_count())
      like = self.backbone.token_shape()
      batch = {
        "tokens": jax.ShapeDtypeStruct((*rows, *like.shape), like.dtype),
        "labels": jax.ShapeDtypeStruct(rows, "int32"),
      }
      clip = jax.ShapeDtypeStruct((1, *self.backbone.clip_shape()), "uint8")
      state = jax.eval_shape(self.start, loaded.params, 0)
      trunk = flops.count(self.backbone.trunk, loaded.frozen, clip)
      trained = flops.count(self.step, state, batch)
      self._gflops = (
        self.plan.size * trunk + jax.device_count() * trained
      ) / 1e9
    return self._gflops
