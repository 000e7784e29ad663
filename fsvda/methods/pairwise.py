"""Few-shot adaptation from pairs of labelled examples: FADA and d-SNE."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Key

from fsvda import losses
from fsvda.methods.base import Features
from fsvda.methods.supervised import SourceAndTarget
from train_lib.state import Metrics

_FADA_GAMMA, _DSNE_ALPHA = 0.2, 0.1


def pair_groups(labels: Int[Array, " N"], sources: int) -> Bool[Array, "S N 4"]:
  """FADA's G1 to G4, for each source snippet with each other snippet.

  They are: one class in one domain, one class in two domains, two classes in
  one domain, and two classes in two domains.
  """
  rows = jnp.arange(len(labels))
  group = 2 * (labels[:sources, None] != labels) + (rows >= sources)
  distinct = rows[:sources, None] != rows
  return (group[..., None] == jnp.arange(4)) & distinct[..., None]


def group_errors(
  logits: Float[Array, "S N 4"], groups: Bool[Array, "S N 4"]
) -> Float[Array, "4 4"]:
  """At [i, j], the mean cross-entropy of calling group i's pairs group j."""
  shares = groups / jnp.maximum(groups.sum(axis=(0, 1)), 1)
  return -jnp.einsum("sni,snj->ij", shares, jax.nn.log_softmax(logits))


def dsne_loss(
  source: Float[Array, "S D"],
  source_labels: Int[Array, " S"],
  target: Float[Array, "M D"],
  target_labels: Int[Array, " M"],
) -> losses.Scalar:
  """A target's farthest source of its class should beat its nearest other.

  Distances are squared, and the margin is 1. Targets that lack either kind of
  source do not count.
  """
  squared = losses.squared_distances(target, source)
  same = target_labels[:, None] == source_labels
  farthest = jnp.where(same, squared, 0).max(axis=1)
  nearest = jnp.where(same, 1e9, squared).min(axis=1)
  counts = same.any(axis=1) & ~same.all(axis=1)
  violations = counts * jax.nn.relu(farthest - nearest + 1)
  return violations.sum() / jnp.maximum(counts.sum(), 1)


class PairCritic(nn.Module):
  """FADA's discriminator, on each of the first `sources` joined to each."""

  @nn.compact
  def __call__(
    self, features: Float[Array, "N D"], sources: int
  ) -> Float[Array, "S N 4"]:
    first, second = nn.Dense(64)(features[:sources]), nn.Dense(64)(features)
    return nn.Dense(4)(nn.relu(first[:, None] + second) / 8)


class FADA(SourceAndTarget):
  def init_heads(self, key: Key[Array, ""], width: int) -> dict:
    critic = PairCritic().init(key, jnp.zeros((2, width)), 1)
    return super().init_heads(key, width) | {"critic": critic}

  def alignment(
    self, heads: dict, batch: Features, key: Array, progress: Array
  ) -> Metrics:
    features, sources = batch.both(), len(batch.source)
    labels = jnp.append(batch.source_labels, batch.target_snippets()[1])

    def errors(critic: dict, x: Float[Array, "N D"]) -> Float[Array, "4 4"]:
      logits = PairCritic().apply(critic, x, sources)
      return group_errors(logits, pair_groups(labels, sources))

    sorting = errors(heads["critic"], jax.lax.stop_gradient(features))
    fooling = errors(jax.lax.stop_gradient(heads["critic"]), features)
    return {
      "critic": sorting.diagonal().mean(),
      "confusion": _FADA_GAMMA * (fooling[1, 0] + fooling[3, 2]),
    }


class DSNE(SourceAndTarget):
  def alignment(
    self, heads: dict, batch: Features, key: Array, progress: Array
  ) -> Metrics:
    target, labels = batch.target_snippets()
    source, target = map(losses.unit_length, (batch.source, target))
    term = dsne_loss(source, batch.source_labels, target, labels)
    return {"neighbours": _DSNE_ALPHA / (1 - _DSNE_ALPHA) * term}
