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
  """Eq. 1 alone, on target snippets that never change."""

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
    source = self.logits(heads, memory, batch.source)
    target = self.logits(heads, memory, batch.target)
    loss = losses.prediction_loss(
      source, batch.source_labels, target, batch.target_labels
    )
    return {"loss": loss}, memory
