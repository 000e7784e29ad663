"""The paper's two baselines that align nothing: TSF, and TSF w/ T."""

import dataclasses

from jaxtyping import Array, Float, Key

from fsvda import losses
from fsvda.methods.base import Features, Method
from input_pipeline.sampling import BatchPlan
from train_lib.state import Metrics


class SourceOnly(Method):
  """Cross-entropy on the source; it never sees the target."""

  def batch_plan(self) -> BatchPlan:
    return dataclasses.replace(super().batch_plan(), target_videos=0)

  def loss(
    self,
    heads: dict,
    memory: dict,
    batch: Features,
    key: Key[Array, ""],
    progress: Float[Array, ""],
  ) -> tuple[Metrics, dict]:
    logits = self.logits(heads, memory, batch.source)
    loss = losses.cross_entropy(logits, batch.source_labels).mean()
    return {"loss": loss}, memory


class SourceAndTarget(Method):
  """Eq. 1, on target snippets that never change.

  The paper's other baselines are this, with terms for `alignment`.
  """

  def batch_plan(self) -> BatchPlan:
    return dataclasses.replace(super().batch_plan(), stochastic=False)

  def loss(
    self,
    heads: dict,
    memory: dict,
    batch: Features,
    key: Key[Array, ""],
    progress: Float[Array, ""],
  ) -> tuple[Metrics, dict]:
    logits, sources = (
      self.logits(heads, memory, batch.both()),
      len(batch.source),
    )
    target = logits[sources:].reshape(*batch.target.shape[:2], -1)
    prediction = losses.prediction_loss(
      logits[:sources], batch.source_labels, target, batch.target_labels
    )
    terms = self.alignment(heads, batch, key, progress)
    return {"loss": prediction + sum(terms.values()), **terms}, memory

  def alignment(
    self,
    heads: dict,
    batch: Features,
    key: Key[Array, ""],
    progress: Float[Array, ""],
  ) -> Metrics:
    """Returns named terms, which are added to the loss."""
    return {}
