"""What a method brings to the shared backbone, loop and pipeline."""

import abc
import dataclasses
from collections.abc import Mapping

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Key

from fsvda.timesformer import Backbone, Keys, Tokens
from input_pipeline.sampling import BatchPlan
from train_lib.settings import Config, Rule
from train_lib.state import Metrics


@dataclasses.dataclass(frozen=True)
class Features:
  """A global batch after `Method.extract`."""

  source: Float[Array, "S *D"]
  source_labels: Int[Array, " S"]
  target: Float[Array, "V R *D"]
  target_labels: Int[Array, " V"]

  def target_snippets(self) -> tuple[Float[Array, "M *D"], Int[Array, " M"]]:
    """The target's features and labels, with a row for each snippet."""
    labels = jnp.repeat(self.target_labels, self.target.shape[1])
    return self.target.reshape(-1, *self.source.shape[1:]), labels

  def both(self) -> Float[Array, "N *D"]:
    """Every snippet's feature, the source's first."""
    return jnp.concatenate([self.source, self.target_snippets()[0]])


class Method(abc.ABC):
  """A linear classifier on the class token; a subclass adds a loss, or more.

  `heads` are the weights that a method trains from scratch, and `memory` is
  what it updates without gradients. Both are nested dicts of arrays.

  Attributes:
    rules: what it requires of the config.
    enrols: if true, the supports' features and labels are put in its memory,
      as "supports" and "support_labels", before it is tested.
  """

  rules: Mapping[str, Rule] = {}
  enrols = False

  def __init__(self, config: Config, classes: int):
    self.config, self.classes = config, classes
    self.classifier = nn.Dense(
      classes, kernel_init=nn.initializers.normal(0.02)
    )

  def batch_plan(self) -> BatchPlan:
    given = self.config.sampling
    fields = {f.name for f in dataclasses.fields(BatchPlan)} - {"ways"}
    return BatchPlan(**{name: getattr(given, name) for name in fields})

  def init_heads(self, key: Key[Array, ""], width: int) -> dict:
    return {"classifier": self.classifier.init(key, jnp.zeros(width))}

  def init_memory(self, width: int) -> dict:
    return {}

  def extract(
    self, backbone: Backbone, params: dict, tokens: Tokens, keys: Keys | None
  ) -> Float[Array, "B *D"]:
    """Each clip's feature, from the trained "backbone" and "heads"."""
    return backbone.features(params.get("backbone", {}), tokens, keys)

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

  def unadapted(self, memory: dict) -> dict | None:
    """The memory that it would have without the target, if it knows."""
    return None

  def logits(
    self, heads: dict, memory: dict, features: Float[Array, "N *D"]
  ) -> Float[Array, "N C"]:
    """Classifies features. Evaluation and `predict` call nothing else."""
    return self.classifier.apply(heads["classifier"], features)

  def is_linear(self) -> bool:
    """Whether it classifies as this class does, so its code is not needed."""
    own = type(self)
    return own.logits is Method.logits and own.extract is Method.extract


class OnEveryToken(Method):
  """A method whose features come from the last block's patch tokens."""

  rules: Mapping[str, Rule] = {
    "model.two_stream": [False],
    "sampling.frames": (3, 32),
  }

  def extract(
    self, backbone: Backbone, params: dict, tokens: Tokens, keys: Keys | None
  ) -> Float[Array, "B *D"]:
    tokens = backbone.features(params["backbone"], tokens, keys, True)
    return self.embed(params["heads"], tokens)

  @abc.abstractmethod
  def embed(self, heads: dict, tokens: Tokens) -> Float[Array, "B *D"]: ...
