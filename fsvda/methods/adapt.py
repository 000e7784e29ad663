"""Our recipe: ridge regression on `fsvda.two_stream`'s descriptors.

Steps only add up each domain's moments. Each epoch ends by solving for the
classifier, once with the target and once without.
"""

import dataclasses
import math
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Key

from fsvda import losses, two_stream
from fsvda.methods.base import Features, Method
from input_pipeline.sampling import BatchPlan
from train_lib.settings import Config, Rule
from train_lib.state import Metrics


def moments(
  features: Float[Array, "N F"], labels: Int[Array, " N"], classes: int
) -> Float[Array, "F+1 F+1+C"]:
  """XᵀX beside XᵀY, where X ends in a column of ones and Y is one-hot."""
  x = jnp.insert(features, features.shape[1], 1, axis=1)
  both = jnp.hstack([x, jax.nn.one_hot(labels, classes)])
  return jnp.matmul(x.T, both, precision="highest")


def solve(
  sums: Float[np.ndarray, "domains F+1 F+1+C"],
  shares: list[float],
  ridge: Config,
) -> Float[np.ndarray, "F+1 C"]:
  """Returns the kernel, with the bias as its last row.

  Each domain counts by its entry in `shares`, whatever its size. Each group of
  features is first scaled to the total variance that `ridge.weights` gives it.
  """
  width = sums.shape[1] - 1
  sums = np.asarray(sums, float)
  counts = sums[:, width, width]
  means = sums / np.maximum(counts, 1)[:, None, None]
  pooled = np.average(means, axis=0, weights=shares * (counts > 0))
  x, y = pooled[width, :width], pooled[width, width + 1 :]
  covariance = pooled[:width, :width] - np.outer(x, x)
  cross = pooled[:width, width + 1 :] - np.outer(x, y)

  groups, scales = two_stream.groups(width), []
  total = sum(ridge.weights[name] for name in groups)
  variances = np.split(covariance.diagonal(), np.cumsum(list(groups.values())))
  for name, variance in zip(groups, variances, strict=False):
    wanted = ridge.weights[name] / total
    scales += [math.sqrt(wanted / (abs(variance.sum()) + 1e-3))] * len(variance)
  scale = np.array(scales)[:, None]
  system = scale * covariance * scale.T + ridge.penalty * np.eye(width)
  kernel = scale * np.linalg.solve(system, scale * cross)
  return np.vstack([kernel, y - x @ kernel]).astype(np.float32)


class Adapt(Method):
  rules: Mapping[str, Rule] = {
    "model.two_stream": [True],
    "ridge.penalty": (1e-6, 1e6),
    "ridge.target_weight": (0, 1e6),
    **{f"ridge.weights.{name}": (0, 1e6) for name in two_stream.groups(0)},
  }

  def batch_plan(self) -> BatchPlan:
    plan, data = super().batch_plan(), self.config.data
    given = data.target or data.task
    return plan if given else dataclasses.replace(plan, target_videos=0)

  def init_heads(self, key: Key[Array, ""], width: int) -> dict:
    return {}

  def init_memory(self, width: int) -> dict:
    return {
      "sums": jnp.zeros((2, width + 1, width + 1 + self.classes)),
      "adapted": jnp.zeros((width + 1, self.classes)),
      "unadapted": jnp.zeros((width + 1, self.classes)),
    }

  def loss(
    self,
    heads: dict,
    memory: dict,
    batch: Features,
    key: Array,
    progress: Array,
  ) -> tuple[Metrics, dict]:
    domains = [(batch.source, batch.source_labels), batch.target_snippets()]
    sums = jnp.stack([moments(*domain, self.classes) for domain in domains])
    logits = self.logits(heads, memory, batch.source)
    loss = losses.cross_entropy(logits, batch.source_labels).mean()
    return {"loss": loss}, memory | {"sums": memory["sums"] + sums}

  def end_of_epoch(self, memory: dict, epochs_done: int) -> dict:
    ridge = self.config.ridge
    return memory | {
      "adapted": solve(memory["sums"], [1, ridge.target_weight], ridge),
      "unadapted": solve(memory["sums"], [1, 0], ridge),
    }

  def unadapted(self, memory: dict) -> dict | None:
    return memory | {"adapted": memory["unadapted"]}

  def logits(
    self, heads: dict, memory: dict, features: Float[Array, "N F"]
  ) -> Float[Array, "N C"]:
    weights = memory["adapted"]
    scores = jnp.matmul(features, weights[:-1], precision="highest")
    return self.config.ridge.sharpness * (scores + weights[-1])
