"""ACAN: align features, their long-range correlations, and those by class."""

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Key

from fsvda import losses, pooling
from fsvda.methods import statistical
from fsvda.methods.base import Features, OnEveryToken
from fsvda.methods.supervised import SourceAndTarget
from fsvda.timesformer import Tokens
from train_lib.state import Metrics


def correlation_discrepancy(
  source: Float[Array, "S K"],
  source_labels: Int[Array, " S"],
  target: Float[Array, "M K"],
  target_labels: Int[Array, " M"],
  classes: int,
) -> losses.Scalar:
  """PCD: the mean squared MMD of the classes that are in both domains."""
  members = [jax.nn.one_hot(y, classes) for y in (source_labels, target_labels)]
  ours, theirs = (x / jnp.maximum(x.sum(axis=0), 1) for x in members)
  shared = ours.any(axis=0) & theirs.any(axis=0)
  signed = jnp.concatenate([ours, -theirs]) * shared
  kernel = losses.gaussian_kernels(jnp.concatenate([source, target]))
  return jnp.sum(signed * (kernel @ signed)) / jnp.maximum(shared.sum(), 1)


class NonLocal(nn.Module):
  """Gives a clip's correlation feature, and how each place attends to each."""

  @nn.compact
  def __call__(
    self, x: Float[Array, "B L D"]
  ) -> tuple[Float[Array, "B D"], Float[Array, "B L L"]]:
    width = x.shape[-1]
    x = x * width**-0.25
    theta, phi, g = (nn.Dense(width // 2)(x) for _ in range(3))
    correlation = jax.nn.softmax(theta @ phi.mT)
    return nn.Dense(width)((correlation @ g).mean(axis=1)), correlation


class ACAN(OnEveryToken, SourceAndTarget):
  """A feature is the class token, the correlation feature and the matrix."""

  def init_heads(self, key: Key[Array, ""], width: int) -> dict:
    first, second = jax.random.split(key)
    return super().init_heads(key, width) | {
      "non_local": NonLocal().init(key, jnp.zeros((1, 1, width))),
      "critic": statistical.init_critic(first, width),
      "correlation_critic": statistical.init_critic(second, width),
    }

  def embed(self, heads: dict, tokens: Tokens) -> Float[Array, "B F"]:
    places = einops.rearrange(
      pooling.patch_maxima(tokens), "b t p d -> b (t p) d"
    )
    feature, matrix = NonLocal().apply(heads["non_local"], places)
    return einops.pack([tokens[:, 0, 0], feature, matrix], "b *")[0]

  def logits(
    self, heads: dict, memory: dict, features: Float[Array, "N F"]
  ) -> Float[Array, "N C"]:
    token, feature, _ = _parts(heads, features)
    return super().logits(heads, memory, token + feature)

  def alignment(
    self, heads: dict, batch: Features, key: Array, progress: Array
  ) -> Metrics:
    token, feature, matrix = _parts(heads, batch.both())
    n, (_, labels) = len(batch.source), batch.target_snippets()
    confusion = statistical.domain_confusion
    return {
      "domain": confusion(heads["critic"], token, n, progress),
      "correlation": confusion(
        heads["correlation_critic"], feature, n, progress
      ),
      "discrepancy": correlation_discrepancy(
        matrix[:n], batch.source_labels, matrix[n:], labels, self.classes
      ),
    }


def _parts(heads: dict, features: Float[Array, "N F"]) -> list[Array]:
  width = len(heads["classifier"]["params"]["kernel"])
  return jnp.split(features, [width, 2 * width], axis=1)
