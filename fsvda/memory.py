"""How a run spends a device's memory, which it works out for itself."""

import math

import jax

from fsvda.timesformer import Backbone

# A CPU shares its memory with everything else, so it gets fixed allowances.
_HOST_LIMIT, _HOST_CACHE = 4 << 30, 1 << 30
# A trained block keeps about this many copies of its tokens for the gradient.
_COPIES_PER_BLOCK = 40
RECOMPUTED_CLIPS = 4


def must_recompute(backbone: Backbone, batch_size: int) -> bool:
  """Whether the batch's activations would crowd a device."""
  clips = batch_size // jax.device_count()
  return _activations(backbone, clips) > 0.7 * (_device_limit() or _HOST_LIMIT)


def cache_capacity(backbone: Backbone, batch_size: int) -> int:
  """How many snippets' tokens to keep: half of what training leaves free."""
  like, devices = backbone.token_shape(), jax.local_device_count()
  budget = _HOST_CACHE // devices
  if limit := _device_limit():
    recompute = must_recompute(backbone, batch_size)
    clips = RECOMPUTED_CLIPS if recompute else batch_size // jax.device_count()
    budget = max(0, limit - _activations(backbone, clips)) // 2
  return budget // (math.prod(like.shape) * like.dtype.itemsize)


def _activations(backbone: Backbone, clips: int) -> int:
  arch = backbone.arch
  numbers = arch.frames * (arch.size // arch.patch) ** 2 * arch.width
  copies = _COPIES_PER_BLOCK * (arch.depth - arch.frozen_blocks)
  return clips * copies * numbers * jax.numpy.dtype(backbone.dtype).itemsize


def _device_limit() -> int | None:
  return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
