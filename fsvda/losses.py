"""Every term of SSA²lign, as a pure function of arrays.

Equation numbers are the paper's. In shapes, S counts source snippets, V target
videos, R each one's snippets, C classes and D feature dimensions.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

Scalar = Float[Array, ""]


def cross_entropy(
  logits: Float[Array, "*N C"], labels: Int[Array, " *N"]
) -> Float[Array, " *N"]:
  return optax.softmax_cross_entropy_with_integer_labels(
    logits.astype(jnp.float32), jnp.broadcast_to(labels, logits.shape[:-1])
  )


def prediction_loss(
  source_logits: Float[Array, "S C"],
  source_labels: Int[Array, " S"],
  target_logits: Float[Array, "V R C"],
  target_labels: Int[Array, " V"],
) -> Scalar:
  """Eq. 1: the mean cross-entropy of each domain, added."""
  source = cross_entropy(source_logits, source_labels)
  target = cross_entropy(target_logits, target_labels[:, None])
  return source.mean() + target.mean()


def snippet_attention(
  logits: Float[Array, "V R C"], labels: Int[Array, " V"]
) -> Float[Array, "V R"]:
  """Eq. 9: weights that favour accurate snippets and average 1 in a video."""
  errors = jax.lax.stop_gradient(cross_entropy(logits, labels[:, None]))
  weights = 1 + 1 / (errors + 1e-6)
  return weights / weights.mean(axis=1, keepdims=True)


def class_sums(
  features: Float[Array, "N D"], labels: Int[Array, " N"], classes: int
) -> tuple[Float[Array, "C D"], Float[Array, " C"]]:
  """The sums and counts of Eq. 2, which add up over an epoch's batches."""
  members = jax.nn.one_hot(labels, classes)
  sums = jnp.matmul(members.T, features, precision="highest")
  return jax.lax.stop_gradient(sums), members.sum(axis=0)


def update_prototypes(
  previous: Float[Array, "C D"],
  known: Bool[Array, " C"],
  sums: Float[Array, "C D"],
  counts: Float[Array, " C"],
  weight: float = 0.6,
) -> tuple[Float[Array, "C D"], Bool[Array, " C"]]:
  """Eq. 2 and 3: moves each prototype to its class's mean by `weight`, λ_P.

  A class's first prototype is its plain mean, and an absent class keeps its
  own. Returns the prototypes, and which classes now have one.
  """
  means = sums / jnp.maximum(counts, 1)[:, None]
  share = jnp.where(known, weight, 1) * (counts > 0)
  return previous + share[:, None] * (means - previous), known | (counts > 0)


def prototype_loss(
  features: Float[Array, "S D"],
  labels: Int[Array, " S"],
  prototypes: Float[Array, "C D"],
  known: Bool[Array, " C"],
  per_dimension: bool = True,
) -> Scalar:
  """Eq. 4: the mean distance from source features to their target prototypes.

  With `per_dimension` the distance is divided by √D, which puts it on the scale
  of the other terms. A class with no prototype adds 0.
  """
  squares = (features - jax.lax.stop_gradient(prototypes)[labels]) ** 2
  squared = squares.mean(axis=1) if per_dimension else squares.sum(axis=1)
  # The root's slope is infinite at 0.
  return jnp.mean(known[labels] * jnp.sqrt(squared + 1e-12))


def key_snippet(
  logits: Float[Array, "V R C"], labels: Int[Array, " V"]
) -> Int[Array, " V"]:
  """Each video's most certain correct snippet, or else its most certain."""
  log_p = jax.nn.log_softmax(logits.astype(jnp.float32))
  entropy = -jnp.sum(jnp.exp(log_p) * log_p, axis=-1)
  correct = logits.argmax(axis=-1) == labels[:, None]
  eligible = correct | ~correct.any(axis=1, keepdims=True)
  return jnp.where(eligible, entropy, jnp.inf).argmin(axis=1)


def cross_snippet_loss(
  logits: Float[Array, "V R C"], labels: Int[Array, " V"]
) -> Scalar:
  """Eq. 5: the mean KL divergence from a video's key snippet to its others."""
  videos, snippets = logits.shape[:2]
  log_p = jax.nn.log_softmax(logits.astype(jnp.float32))
  key = key_snippet(logits, labels)
  log_key = jax.lax.stop_gradient(log_p[jnp.arange(videos), key, None])
  divergence = jnp.sum(jnp.exp(log_key) * (log_key - log_p), axis=-1)
  others = jnp.arange(snippets) != key[:, None]
  return jnp.sum(divergence * others) / (videos * max(1, snippets - 1))


def all_pairs_loss(logits: Float[Array, "V R C"]) -> Scalar:
  """Eq. 5 with every snippet as the key in turn, for Table 5."""
  videos, snippets = logits.shape[:2]
  log_p = jax.nn.log_softmax(logits.astype(jnp.float32))
  log_key = jax.lax.stop_gradient(log_p)[:, :, None]
  divergence = jnp.sum(jnp.exp(log_key) * (log_key - log_p[:, None]), axis=-1)
  others = 1 - jnp.eye(snippets)
  return jnp.sum(divergence * others) / (
    videos * max(1, snippets**2 - snippets)
  )


def interpolation_loss(
  classify: Callable[[Float[Array, "N D"]], Float[Array, "N C"]],
  features: Float[Array, "N D"],
  logits: Float[Array, "N C"],
  partners: Int[Array, " N"],
  shares: Float[Array, " N"],
) -> Scalar:
  """Eq. 6 and 7: a mix of two features should give that mix of predictions.

  Snippet i is mixed with snippet `partners[i]`, and makes up `shares[i]`, λ_v.
  """

  def mix(x: Float[Array, "N K"]) -> Float[Array, "N K"]:
    return shares[:, None] * x + (1 - shares[:, None]) * x[partners]

  wanted = jax.lax.stop_gradient(mix(jax.nn.softmax(logits)))
  return optax.softmax_cross_entropy(classify(mix(features)), wanted).mean()


def reverse_gradient(
  x: Float[Array, " *N"], strength: Scalar | float
) -> Float[Array, " *N"]:
  """Returns `x`, with its gradient multiplied by `-strength`."""
  constant = jax.lax.stop_gradient(x)
  return constant - strength * (x - constant)


def mdd_loss(
  source_logits: Float[Array, "S C"],
  source_adversary: Float[Array, "S C"],
  target_logits: Float[Array, "M C"],
  target_adversary: Float[Array, "M C"],
  margin: float = 4.0,
) -> Scalar:
  """Margin disparity discrepancy (Zhang et al., arXiv:1904.05801).

  A second head minimises it by agreeing with the classifier on the source and
  disagreeing on the target. Features oppose that, through `reverse_gradient`.
  """
  agree = cross_entropy(source_adversary, source_logits.argmax(axis=-1))
  same = jnp.exp(
    -cross_entropy(target_adversary, target_logits.argmax(axis=-1))
  )
  disagree = -jnp.log(jnp.minimum(1 - same + 1e-6, 1))
  return margin * agree.mean() + disagree.mean()


def unit_length(x: Float[Array, "*N D"]) -> Float[Array, "*N D"]:
  return x * jax.lax.rsqrt(jnp.sum(x**2, axis=-1, keepdims=True) + 1e-12)


def squared_distances(
  a: Float[Array, "N D"], b: Float[Array, "M D"]
) -> Float[Array, "N M"]:
  return jnp.sum((a[:, None].astype(jnp.float32) - b) ** 2, axis=-1)


def gaussian_kernels(points: Float[Array, "N D"]) -> Float[Array, "N N"]:
  """The sum of five, with variances of 1/8 to 2 mean squared distances."""
  squared = squared_distances(points, points)
  # With no gradient through their mean, as is usual, shrinking every feature
  # lowers an MMD, and a network trained from scratch collapses to a constant.
  variances = (squared.mean() + 1e-12) * 2.0 ** jnp.arange(-3, 2)
  return jnp.exp(-squared[..., None] / (2 * variances)).sum(axis=-1)


def mmd_loss(
  source: Float[Array, "S D"], target: Float[Array, "M D"]
) -> Scalar:
  """Squared maximum mean discrepancy: the biased estimate, never negative."""
  kernel = gaussian_kernels(jnp.concatenate([source, target]))
  n = len(source)
  return (
    kernel[:n, :n].mean() + kernel[n:, n:].mean() - 2 * kernel[:n, n:].mean()
  )


def coral_loss(
  source: Float[Array, "S D"], target: Float[Array, "M D"]
) -> Scalar:
  """The squared gap between the domains' covariances, over 4D² (CORAL)."""

  def covariance(x: Float[Array, "N D"]) -> Float[Array, "D D"]:
    deviations = x.astype(jnp.float32) - x.mean(axis=0, dtype=jnp.float32)
    return deviations.T @ deviations / max(1, len(x) - 1)

  return jnp.mean((covariance(source) - covariance(target)) ** 2) / 4
