"""HyRSM: relate frames within and across videos, then match them as sets."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Key

from fsvda import losses
from fsvda.methods import episodic
from fsvda.methods.base import Features
from fsvda.methods.episodic import Distances, Frames, Members
from train_lib.state import Metrics

_CLASS_WEIGHT = 0.3


def set_distances(
  queries: Float[Array, "Q T D"], classes: Float[Array, "Q C T D"]
) -> Distances:
  """Sums each frame's cosine distance to the other set, both ways."""
  unit = map(losses.unit_length, (queries, classes))
  apart = 1 - jnp.einsum("qid,qcjd->qcij", *unit)
  return apart.min(axis=3).sum(axis=2) + apart.min(axis=2).sum(axis=2)


class HybridRelations(nn.Module):
  @nn.compact
  def __call__(
    self, queries: Frames, supports: Frames, members: Members
  ) -> list[tuple[float, Distances]]:
    within, across = nn.MultiHeadAttention(1), nn.MultiHeadAttention(1)
    queries, supports = (x + within(x) for x in (queries, supports))
    shares = members / jnp.maximum(members.sum(axis=1, keepdims=True), 1)
    classes = jnp.einsum("qsc,std->qctd", shares, supports)
    videos = jnp.concatenate([queries[:, None], classes], axis=1)
    present = jnp.insert(members.any(axis=1), 0, True, axis=1)
    context = across(videos.mean(axis=2), mask=present[:, None, None])
    context = jnp.broadcast_to(context[:, :, None], videos.shape)
    videos = nn.Dense(videos.shape[-1])(jnp.concatenate([videos, context], -1))
    return [(1.0, set_distances(videos[:, 0], videos[:, 1:]))]


class HyRSM(episodic.Episodic):
  def matcher(self) -> nn.Module:
    return HybridRelations()

  def init_heads(self, key: Key[Array, ""], width: int) -> dict:
    classifier = self.classifier.init(key, jnp.zeros(width))
    return super().init_heads(key, width) | {"classifier": classifier}

  def loss(
    self,
    heads: dict,
    memory: dict,
    batch: Features,
    key: Array,
    progress: Array,
  ) -> tuple[Metrics, dict]:
    terms, memory = super().loss(heads, memory, batch, key, progress)
    logits = self.classifier.apply(heads["classifier"], batch.source.mean(1))
    by_class = losses.cross_entropy(logits, batch.source_labels).mean()
    total = terms["loss"] + _CLASS_WEIGHT * by_class
    return {"loss": total, "by_class": by_class}, memory
