"""Aligning the domains as wholes: DANN, MK-MMD, MDD, and SSA²lign's term."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Key

from fsvda import losses
from fsvda.methods.base import Features
from fsvda.methods.supervised import SourceAndTarget
from train_lib.state import Metrics

DISCREPANCIES = ("mdd", "mmd", "coral")


class Adversary(nn.Module):
  """MDD's second head."""

  classes: int

  @nn.compact
  def __call__(self, features: Float[Array, "N D"]) -> Float[Array, "N C"]:
    # On features of length √D, SGD at the paper's rate diverges in a few steps.
    hidden = nn.relu(nn.Dense(1024)(features * features.shape[-1] ** -0.5))
    hidden = nn.Dropout(0.5, deterministic=False)(hidden)
    return nn.Dense(self.classes)(hidden)


def init_adversary(key: Key[Array, ""], width: int, classes: int) -> dict:
  return Adversary(classes).init(jax.random.fold_in(key, 1), jnp.zeros(width))


def margin_disparity(
  adversary: dict,
  features: Float[Array, "N D"],
  logits: Float[Array, "N C"],
  sources: int,
  key: Key[Array, ""],
  progress: Float[Array, ""],
) -> losses.Scalar:
  """MDD's term; the first `sources` rows are the source's."""
  opposed = losses.reverse_gradient(features, 0.1 * jnp.tanh(5 * progress))
  rival = Adversary(logits.shape[1]).apply(adversary, opposed, rngs=key)
  return losses.mdd_loss(
    logits[:sources], rival[:sources], logits[sources:], rival[sources:]
  )


class DomainCritic(nn.Module):
  """DANN's discriminator: the logit that each feature is the source's."""

  @nn.compact
  def __call__(self, x: Float[Array, "N D"]) -> Float[Array, " N"]:
    for _ in range(2):
      # Batch normalisation, with no running means: it is only ever trained.
      x = nn.relu(nn.LayerNorm(reduction_axes=0)(nn.Dense(1024)(x)))
    return nn.Dense(1)(x * 1024**-0.5)[:, 0]


def init_critic(key: Key[Array, ""], width: int) -> dict:
  return DomainCritic().init(key, jnp.zeros((2, width)))


def domain_loss(logits: Float[Array, " N"], sources: int) -> losses.Scalar:
  """Binary cross-entropy, with each domain counting for half."""
  errors = optax.sigmoid_binary_cross_entropy(
    logits, jnp.arange(len(logits)) < sources
  )
  return (errors[:sources].mean() + errors[sources:].mean()) / 2


def domain_confusion(
  critic: dict,
  features: Float[Array, "N D"],
  sources: int,
  progress: Float[Array, ""],
) -> losses.Scalar:
  """DANN's term, which the critic lowers and the features raise."""
  opposed = losses.reverse_gradient(features, jnp.tanh(5 * progress))
  return domain_loss(DomainCritic().apply(critic, opposed), sources)


class DANN(SourceAndTarget):
  def init_heads(self, key: Key[Array, ""], width: int) -> dict:
    return super().init_heads(key, width) | {"critic": init_critic(key, width)}

  def alignment(
    self, heads: dict, batch: Features, key: Array, progress: Array
  ) -> Metrics:
    features, sources = batch.both(), len(batch.source)
    return {
      "domain": domain_confusion(heads["critic"], features, sources, progress)
    }


class MKMMD(SourceAndTarget):
  def alignment(
    self, heads: dict, batch: Features, key: Array, progress: Array
  ) -> Metrics:
    target, _ = batch.target_snippets()
    return {"discrepancy": losses.mmd_loss(batch.source, target)}


class MDD(SourceAndTarget):
  def init_heads(self, key: Key[Array, ""], width: int) -> dict:
    adversary = init_adversary(key, width, self.classes)
    return super().init_heads(key, width) | {"adversary": adversary}

  def alignment(
    self, heads: dict, batch: Features, key: Array, progress: Array
  ) -> Metrics:
    features = batch.both()
    logits = self.logits(heads, {}, features)
    term = margin_disparity(
      heads["adversary"], features, logits, len(batch.source), key, progress
    )
    return {"discrepancy": term}
