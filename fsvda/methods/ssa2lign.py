"""SSA²lign: Algorithm 1 of the paper, put together from `fsvda.losses`."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Key

from fsvda import losses
from fsvda.methods import statistical
from fsvda.methods.base import Features, Method
from train_lib.state import Metrics


class SSA2lign(Method):
  """Semantic and statistical alignment of attentively weighted snippets."""

  def init_heads(self, key: Key[Array, ""], width: int) -> dict:
    heads = super().init_heads(key, width)
    if self.config.loss.discrepancy == "mdd":
      heads["adversary"] = statistical.init_adversary(key, width, self.classes)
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
    source_logits, target_logits = map(classify, (batch.source, batch.target))
    prediction = losses.prediction_loss(
      source_logits, batch.source_labels, target_logits, batch.target_labels
    )
    if config.attention:
      attention = losses.snippet_attention(target_logits, batch.target_labels)
      weighted = attention[..., None] * batch.target
      batch = dataclasses.replace(batch, target=weighted)
    features = batch.both()
    logits = jnp.concatenate([source_logits, *target_logits])

    # One domain makes the prototypes, and the other is drawn to them.
    domains = [batch.target_snippets(), (batch.source, batch.source_labels)]
    making, drawn = domains[::-1] if config.source_prototypes else domains
    pair_key, share_key, dropout_key = jax.random.split(key, 3)
    partners = jax.random.permutation(pair_key, len(features))
    shares = jax.random.beta(
      share_key, config.mix_alpha, config.mix_alpha, partners.shape
    )
    semantic = {
      "prototype": losses.prototype_loss(
        *drawn,
        memory["prototypes"],
        memory["known"],
        config.prototype_per_dimension,
      ),
      "cross_snippet": (
        losses.all_pairs_loss(target_logits)
        if config.all_pairs
        else losses.cross_snippet_loss(target_logits, batch.target_labels)
      ),
      "interpolation": losses.interpolation_loss(
        classify, features, logits, partners, shares
      ),
    }
    discrepancy = self._discrepancy(
      heads, features, logits, len(batch.source), dropout_key, progress
    )
    total = prediction + config.statistical_weight * discrepancy  # Eq. 8.
    for name, term in semantic.items():
      total += config.semantic_weight * getattr(config, f"{name}_weight") * term

    sums, counts = losses.class_sums(*making, self.classes)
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
    return statistical.margin_disparity(
      heads["adversary"], features, logits, sources, key, progress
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
