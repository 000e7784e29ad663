import numpy as np
from numpy.testing import assert_allclose
from scipy import special

from videosync.stmd import baselines

CLIP = np.random.default_rng(0).normal(size=(9, 4))


def test_positional_encoding_of_a_half():
  got = baselines.positional_encoding(np.array([[0.5]]), octaves=3)
  assert_allclose(got, [[1, 0, 0, -1, 0, 1]], atol=1e-12)


def test_cycle_loss_matches_a_loop():
  a, b, time, want = 0.3 * CLIP[:4], 0.3 * CLIP[5:], np.arange(4) / 4, 0
  for i, frame in enumerate(a):
    neighbour = special.softmax(-((frame - b) ** 2).sum(1) / 0.4) @ b
    p = special.softmax(-((neighbour - a) ** 2).sum(1) / 0.4)
    variance = np.cov(time, aweights=p, ddof=0)
    want += (time[i] - p @ time) ** 2 / variance + 0.001 * np.log(variance)
  assert_allclose(baselines.cycle_loss(a, b), want / 4, rtol=1e-3)


def test_match_kernel_of_one_event_is_the_published_kernel():
  a, b = np.zeros((2, 9, 4))
  a[7] = b[4] = CLIP[0]  # So the offset is 3.
  lags = 3 - np.arange(-4, 5)
  weights = special.iv(range(16), 32) / np.sinh(32) * ([0.5] + [1] * 15)
  want = np.mean(
    [
      weights @ np.cos(2 * np.pi * np.outer(range(16), lags) / p)
      for p in (9767, 2731, 1039, 253)
    ],
    axis=0,
  )
  assert_allclose(baselines.temporal_match_kernel(a, b, 4), want, rtol=1e-5)
