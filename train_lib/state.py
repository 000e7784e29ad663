"""What a training run changes, and the optimiser that changes it."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jaxtyping import Array, Int, PyTree

from train_lib.settings import Config

Metrics = dict[str, Array]


class State(struct.PyTreeNode):
  """Everything that a checkpoint holds.

  Attributes:
    step: the updates made so far. Data and randomness follow from it.
    params: the trained weights.
    frozen: what the step needs and never changes.
    memory: what a method updates without gradients, such as prototypes.
    optimizer: the optimiser's state.
  """

  step: Int[Array, ""]
  params: PyTree
  frozen: PyTree
  memory: PyTree
  optimizer: optax.OptState

  @classmethod
  def create(
    cls,
    optimizer: optax.GradientTransformation,
    params: PyTree,
    frozen: PyTree,
    memory: PyTree,
  ) -> Self:
    step = jnp.zeros((), jnp.int32)
    return cls(step, params, frozen, memory, jax.jit(optimizer.init)(params))

  def update(
    self, optimizer: optax.GradientTransformation, grads: PyTree, memory: PyTree
  ) -> Self:
    changes, moments = optimizer.update(grads, self.optimizer, self.params)
    return self.replace(
      step=self.step + 1,
      params=optax.apply_updates(self.params, changes),
      memory=memory,
      optimizer=moments,
    )


Step = Callable[[State, Any], tuple[State, Metrics]]


def make_optimizer(config: Config, steps: int) -> optax.GradientTransformation:
  """Builds the optimiser that an `optimizer` config describes."""
  rate = config.learning_rate
  if config.schedule == "cosine":
    warmup = steps // 20
    rate = optax.warmup_cosine_decay_schedule(0, rate, warmup, steps)
  clip = optax.clip_by_global_norm(config.max_gradient_norm)
  if config.name == "adamw":
    adamw = optax.adamw(rate, config.momentum, weight_decay=config.weight_decay)
    return optax.chain(clip, adamw)
  decay = optax.add_decayed_weights(config.weight_decay)
  return optax.chain(clip, decay, optax.sgd(rate, config.momentum))
