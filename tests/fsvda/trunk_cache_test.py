import jax
import numpy as np
import pytest

from fsvda import timesformer
from fsvda.trunk_cache import Snippet, TrunkCache

ARCH = timesformer.Architecture(8, 2, 1, 8, 8, 16, frames=2, frozen_blocks=1)
CLIPS = np.random.default_rng(0).integers(0, 256, (12, 2, 16, 16, 3), np.uint8)


@pytest.mark.parametrize("capacity", [0, 3, 12])
def test_cached_tokens_are_the_trunks_and_are_computed_once(capacity):
  frozen = timesformer.pop_frozen(timesformer.random_weights(ARCH, 0), ARCH)
  backbone = timesformer.Backbone(ARCH, chunk=1)
  want = jax.jit(backbone.trunk)(frozen, CLIPS)
  cache = TrunkCache(backbone, frozen, capacity, widest=8)
  draws = np.random.default_rng(1).integers(0, 12, (6, 8))
  # Planning runs ahead of the device, as it does in training.
  requests = [
    cache.plan(
      [Snippet(i, None if i in cache else CLIPS[i], i % 2) for i in draw]
    )
    for draw in draws
  ]
  for draw, request in zip(draws, requests, strict=True):
    cache.fill(request)
    got = np.concatenate(cache.tokens(request.slots))
    np.testing.assert_allclose(got, want[draw], atol=1e-5)
  assert sum(i in cache for i in range(12)) == min(capacity, 6)
