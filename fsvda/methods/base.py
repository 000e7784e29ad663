"""What a method brings to the shared backbone, loop and pipeline."""

import abc
import dataclasses

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Key

from input_pipeline.sampling import BatchPlan
from train_lib.settings import Config
from train_lib.state import Metrics


@dataclasses.dataclass(frozen=True)
class Features:
  """A global batch after the backbone."""

  source: Float[Array, "S D"]
  source_labels: Int[Array, " S"]
  target: Float[Array, "V R D"]
  target_labels: Int[Array, " V"]


class Method(abc.ABC):
  """A linear classifier with no memory; a subclass adds a loss, and any more.

  `heads` are the weights that a method trains from scratch, and `memory` is
  what it updates without gradients. Both are nested dicts of arrays.
  """

  def __init__(self, config: Config, classes: int):
    self.config, self.classes = config, classes
    self.classifier = nn.Dense(
      classes, kernel_init=nn.initializers.normal(0.02)
    )

  def batch_plan(self) -> BatchPlan:
    return BatchPlan(
      **{
        f.name: getattr(self.config.sampling, f.name)
        for f in dataclasses.fields(BatchPlan)
      }
    )

  def init_heads(self, key: Key[Array, ""], width: int) -> dict:
    return {"classifier": self.classifier.init(key, jnp.zeros(width))}

  def init_memory(self, width: int) -> dict:
    return {}

  @abc.abstractmethod
  def loss(
    self,
    heads: dict,
    memory: dict,
    batch: Features,
    key: Key[Array, ""],
    progress: Float[Array, ""],
  ) -> tuple[Metrics, dict]:
    """Returns metrics, of which "loss" is minimised, and the next memory.

    `progress` runs from 0 to 1 over the whole of training.
    """

  def end_of_epoch(self, memory: dict, epochs_done: int) -> dict:
    return memory

  def logits(
    self, heads: dict, memory: dict, features: Float[Array, "*N D"]
  ) -> Float[Array, "*N C"]:
    """Classifies features. Evaluation and `predict` call nothing else."""
    return self.classifier.apply(heads["classifier"], features)
