"""SAVA: attend to a video's clips, align the result, sort shuffled clips."""

import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Key

from fsvda import losses, pooling
from fsvda.methods import statistical
from fsvda.methods.base import Features, OnEveryToken
from fsvda.methods.supervised import SourceAndTarget
from fsvda.timesformer import Tokens
from train_lib.state import Metrics

ORDERS = np.array(list(itertools.permutations(range(3))))
_ATTENTION, _SORTER = nn.Dense(3), nn.Dense(len(ORDERS))

Clips = Float[Array, "N 3 D"]


def attend(clips: Clips, scores: Float[Array, "N 3"]) -> Float[Array, "N D"]:
  return jnp.einsum("nc,ncd->nd", jax.nn.softmax(scores), clips)


def shuffle(clips: Clips, orders: Int[Array, " N"]) -> Clips:
  """Puts each video's clips in one of the six `ORDERS`."""
  return jnp.take_along_axis(clips, jnp.asarray(ORDERS)[orders, :, None], 1)


def _joined(clips: Clips) -> Float[Array, "N 3*D"]:
  return clips.reshape(len(clips), -1) * clips[0].size ** -0.5


class SAVA(OnEveryToken, SourceAndTarget):
  def init_heads(self, key: Key[Array, ""], width: int) -> dict:
    return super().init_heads(key, width) | {
      "critic": statistical.init_critic(key, width),
      "attention": _ATTENTION.init(key, jnp.zeros(3 * width)),
      "sorter": _SORTER.init(key, jnp.zeros(3 * width)),
    }

  def embed(self, heads: dict, tokens: Tokens) -> Clips:
    return jax.vmap(pooling.thirds)(pooling.frame_means(tokens))

  def logits(
    self, heads: dict, memory: dict, features: Clips
  ) -> Float[Array, "N C"]:
    return super().logits(heads, memory, self._videos(heads, features))

  def alignment(
    self, heads: dict, batch: Features, key: Array, progress: Array
  ) -> Metrics:
    clips = batch.both()
    orders = jax.random.randint(key, (len(clips),), 0, len(ORDERS))
    guesses = _SORTER.apply(heads["sorter"], _joined(shuffle(clips, orders)))
    videos, sources = self._videos(heads, clips), len(batch.source)
    return {
      "order": losses.cross_entropy(guesses, orders).mean(),
      "domain": statistical.domain_confusion(
        heads["critic"], videos, sources, progress
      ),
    }

  def _videos(self, heads: dict, clips: Clips) -> Float[Array, "N D"]:
    return attend(clips, _ATTENTION.apply(heads["attention"], _joined(clips)))
