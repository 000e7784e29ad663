"""Few-shot recognition: trained on source episodes, tested on the supports.

A batch is one episode, in which each clip is the query of all the others.
"""

import abc
import dataclasses
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Key

from fsvda import losses, pooling
from fsvda.methods.base import Features, OnEveryToken
from fsvda.timesformer import Tokens
from input_pipeline.sampling import BatchPlan
from train_lib.state import Metrics

Frames = Float[Array, "N T D"]
# Whether a support stands for a class, in a query's episode.
Members = Bool[Array, "Q S C"]
Distances = Float[Array, "Q C"]
FAR = 1e9


def tuples(frames: Frames, size: int) -> Float[Array, "N P size*D"]:
  """Joins every choice of `size` frames, in their order."""
  chosen = np.array(list(itertools.combinations(range(frames.shape[1]), size)))
  return frames[:, chosen].reshape(len(frames), len(chosen), -1)


class Episodic(OnEveryToken):
  """A subclass brings a `matcher`: (queries, supports, members) → distances.

  A matcher returns several, each with its weight in the loss and the logits.
  """

  enrols = True

  @abc.abstractmethod
  def matcher(self) -> nn.Module: ...

  def batch_plan(self) -> BatchPlan:
    plan = super().batch_plan()
    ways = min(5, max(2, plan.source_videos // 2))
    return dataclasses.replace(plan, target_videos=0, ways=ways)

  def init_heads(self, key: Key[Array, ""], width: int) -> dict:
    frames = jnp.zeros((1, self.config.sampling.frames, width))
    members = jnp.ones((1, 1, self.classes), bool)
    return {"matcher": self.matcher().init(key, frames, frames, members)}

  def embed(self, heads: dict, tokens: Tokens) -> Frames:
    return pooling.frame_means(tokens)

  def loss(
    self,
    heads: dict,
    memory: dict,
    batch: Features,
    key: Key[Array, ""],
    progress: Float[Array, ""],
  ) -> tuple[Metrics, dict]:
    clips, labels = batch.source, batch.source_labels
    others = ~jnp.eye(len(clips), dtype=bool)[..., None]
    members = others & jax.nn.one_hot(labels, self.classes, dtype=bool)
    present = members.any(axis=1)
    answerable = present[jnp.arange(len(clips)), labels]
    total = jnp.zeros(len(clips))
    for weight, distances in self.matcher().apply(
      heads["matcher"], clips, clips, members
    ):
      logits = jnp.where(present, -distances, -FAR)
      total += weight * answerable * losses.cross_entropy(logits, labels)
    return {"loss": total.sum() / jnp.maximum(answerable.sum(), 1)}, memory

  def logits(
    self, heads: dict, memory: dict, features: Frames
  ) -> Float[Array, "N C"]:
    members = jax.nn.one_hot(memory["support_labels"], self.classes, dtype=bool)
    members = jnp.broadcast_to(members, (len(features), *members.shape))
    terms = self.matcher().apply(
      heads["matcher"], features, memory["supports"], members
    )
    return -jnp.stack([w * distances for w, distances in terms]).sum(axis=0)
