"""SSA²lign: Algorithm 1 of the paper, put together from `fsvda.losses`."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Key

from fsvda import losses
from fsvda.methods.base import Features, Method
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


class SSA2lign(Method):
  """Semantic and statistical alignment of attentively weighted snippets."""

  def init_heads(self, key: Key[Array, ""], width: int) -> dict:
    heads = super().init_heads(key, width)
    if self.config.loss.discrepancy == "mdd":
      key = jax.random.fold_in(key, 1)
      heads["adversary"] = Adversary(self.classes).init(key, jnp.zeros(width))
    return heads

  def init_memory(self, width: int) -> dict:
    return {
      "prototypes": jnp.zeros((self.classes, width)),
      "known": jnp.zeros(self.classes, bool),
      "sums": jnp.zeros((self.classes, width)),
      "counts": jnp.zeros(self.classes),
    }

  def loss(
    self,
    heads: dict,
    memory: dict,
    batch: Features,
    key: Key[Array, ""],
    progress: Float[Array, ""],
  ) -> tuple[Metrics, dict]:
    config = self.config.loss
    classify = functools.partial(self.logits, heads, memory)
    source_logits, target_logits = (
      classify(batch.source),
      classify(batch.target),
    )
    attention = losses.snippet_attention(target_logits, batch.target_labels)
    weighted = jnp.concatenate(attention[..., None] * batch.target)
    features = jnp.concatenate([batch.source, weighted])
    logits = jnp.concatenate([source_logits, *target_logits])

    pair_key, share_key, dropout_key = jax.random.split(key, 3)
    partners = jax.random.permutation(pair_key, len(features))
    shares = jax.random.beta(
      share_key, config.mix_alpha, config.mix_alpha, partners.shape
    )
    semantic = {
      "prototype": losses.prototype_loss(
        batch.source,
        batch.source_labels,
        memory["prototypes"],
        memory["known"],
        config.prototype_per_dimension,
      ),
      "cross_snippet": losses.cross_snippet_loss(
        target_logits, batch.target_labels
      ),
      "interpolation": losses.interpolation_loss(
        classify, features, logits, partners, shares
      ),
    }
    prediction = losses.prediction_loss(
      source_logits, batch.source_labels, target_logits, batch.target_labels
    )
    discrepancy = self._discrepancy(
      heads, features, logits, len(batch.source), dropout_key, progress
    )
    total = (  # Eq. 8.
      prediction
      + config.semantic_weight * sum(semantic.values())
      + config.statistical_weight * discrepancy
    )

    labels = jnp.repeat(batch.target_labels, batch.target.shape[1])
    sums, counts = losses.class_sums(weighted, labels, self.classes)
    memory = memory | {
      "sums": memory["sums"] + sums,
      "counts": memory["counts"] + counts,
    }
    terms = {"prediction": prediction, "discrepancy": discrepancy, **semantic}
    return {"loss": total, **terms}, memory

  def _discrepancy(
    self,
    heads: dict,
    features: Float[Array, "N D"],
    logits: Float[Array, "N C"],
    sources: int,
    key: Key[Array, ""],
    progress: Float[Array, ""],
  ) -> losses.Scalar:
    """The statistical term; the first `sources` rows are the source's."""
    if (name := self.config.loss.discrepancy) != "mdd":
      distance = losses.mmd_loss if name == "mmd" else losses.coral_loss
      return distance(features[:sources], features[sources:])
    opposed = losses.reverse_gradient(features, 0.1 * jnp.tanh(5 * progress))
    rival = Adversary(self.classes).apply(heads["adversary"], opposed, rngs=key)
    return losses.mdd_loss(
      logits[:sources], rival[:sources], logits[sources:], rival[sources:]
    )

  def end_of_epoch(self, memory: dict, epochs_done: int) -> dict:
    config = self.config
    cleared = self.init_memory(memory["sums"].shape[1])
    if epochs_done < min(config.loss.warmup_epochs, config.epochs // 6):
      return cleared
    prototypes, known = losses.update_prototypes(
      memory["prototypes"],
      memory["known"],
      memory["sums"],
      memory["counts"],
      config.loss.prototype_update,
    )
    return cleared | {"prototypes": prototypes, "known": known}
