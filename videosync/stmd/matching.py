"""Stage II: from two clips' features to their offset, by matrix diagonals.

Offset T means that clip B's frame n is clip A's frame n + T, so a positive
offset means that B started later. Scores run over T = -K..K.
"""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int


def similarity_matrix(
  a: Float[Array, "*B L D"], b: Float[Array, "*B L D"]
) -> Float[Array, "*B L L"]:
  """Eq. 4: minus the squared distance of each pair of frames, over L."""
  products = jnp.matmul(a, b.mT, precision="highest")
  squares = jnp.sum(a * a, -1)[..., None] + jnp.sum(b * b, -1)[..., None, :]
  return (2 * products - squares) / a.shape[-2]


def diagonal_means(
  matrix: Float[Array, "*B L L"], max_offset: int
) -> Float[Array, "*B 2*K+1"]:
  """Eq. 5: the mean of the cells whose row minus column is each offset."""
  frames = np.arange(matrix.shape[-1])
  offsets = np.arange(-max_offset, max_offset + 1)
  cells = (frames[:, None] - frames)[..., None] == offsets
  weights = np.float32(cells / cells.sum(axis=(0, 1)))
  return jnp.einsum("...mn,mnt->...t", matrix, weights, precision="highest")


def offset_loss(
  scores: Float[Array, "*B 2*K+1"], offsets: Int[Array, " *B"]
) -> Float[Array, ""]:
  """The cross-entropy over the 2K + 1 offsets."""
  labels = offsets + scores.shape[-1] // 2
  return optax.softmax_cross_entropy_with_integer_labels(scores, labels).mean()


def mutual_log_probabilities(
  matrix: Float[Array, "*B L L"],
) -> Float[Array, "*B L L"]:
  """How strongly each of two frames picks the other from its whole clip.

  Still frames resemble all other still frames, so on plain similarity a short,
  quiet diagonal beats the true one. Here they count for little.
  """
  return nn.log_softmax(matrix, axis=-1) + nn.log_softmax(matrix, axis=-2)
