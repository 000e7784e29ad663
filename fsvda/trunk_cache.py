"""The frozen trunk's tokens, computed once for each snippet that recurs."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PyTree, UInt8

from fsvda import inference
from fsvda.timesformer import Backbone, Tokens
from train_lib import parallel


@dataclasses.dataclass(frozen=True)
class Snippet:
  """`clip` may be None if the cache holds `key`; `keep` says it may recur."""

  key: Hashable
  clip: UInt8[np.ndarray, "T H W C"] | None
  keep: bool


@dataclasses.dataclass(frozen=True)
class Request:
  """The chunks to compute, each with its slots, and every snippet's slot."""

  chunks: list[tuple[PyTree, Int[np.ndarray, " chunk"]]]
  slots: Int[np.ndarray, " N"]


class TrunkCache:
  """A bank of tokens on the devices, filled in the order that snippets come.

  Nothing is evicted: draws are uniform, so no later snippet is worth more. The
  last slots are scratch space, for snippets that are not kept.
  """

  def __init__(
    self, backbone: Backbone, frozen: dict, capacity: int, widest: int
  ):
    """Keeps up to `capacity` snippets, asked for up to `widest` at a time."""
    self.capacity = capacity
    self._frozen = parallel.replicate(frozen)
    self._trunk = inference.compile_trunk(backbone)
    self._chunk = backbone.chunk * jax.local_device_count()
    self._slots: dict[Hashable, int] = {}
    like = backbone.token_shape()
    self._bank = parallel.replicate(
      jnp.zeros((capacity + widest, *like.shape), like.dtype)
    )

  def __contains__(self, key: Hashable) -> bool:
    return key in self._slots

  def has_room_for(self, snippets: int) -> bool:
    """Whether one request may ask for this many."""
    return self.capacity + snippets <= len(self._bank)

  def plan(self, snippets: Sequence[Snippet]) -> Request:
    """Gives out slots and sends new pixels. It may run ahead of `fill`."""
    new: dict[Hashable, tuple[np.ndarray, int]] = {}
    slots = []
    for snippet in snippets:
      key = snippet.key
      if key not in self._slots and key not in new:
        assert snippet.clip is not None
        if snippet.keep and len(self._slots) < self.capacity:
          self._slots[key] = len(self._slots)
        new[key] = snippet.clip, self._slots.get(key, self.capacity + len(new))
      slots.append(new[key][1] if key in new else self._slots[key])
    work = list(new.values())
    work += work[-1:] * (-len(work) % self._chunk)
    chunks = []
    for start in range(0, len(work), self._chunk):
      clips, places = zip(*work[start : start + self._chunk], strict=True)
      chunks.append((parallel.shard(np.stack(clips)), np.array(places)))
    return Request(chunks, np.array(slots))

  def fill(self, request: Request) -> None:
    for clips, slots in request.chunks:
      self._bank = _store(self._bank, self._trunk(self._frozen, clips), slots)

  def tokens(self, slots: Int[np.ndarray, " B"]) -> Tokens:
    """Returns a sharded batch from the slots of the last request filled."""
    return _look_up(self._bank, parallel.shard(slots))


@functools.partial(jax.jit, donate_argnums=0)
def _store(bank: Array, tokens: Array, slots: Int[Array, " chunk"]) -> Array:
  return bank.at[slots].set(tokens.reshape(-1, *bank.shape[1:]))


_look_up: Callable = parallel.compile_map(lambda bank, slots: bank[slots])
