import jax
import numpy as np
import scipy.ndimage

from fsvda import flow


def test_flow_is_the_shift_that_was_applied():
  noise = np.random.default_rng(0).normal(size=(64, 64))
  before = scipy.ndimage.gaussian_filter(noise, 3, mode="wrap")
  before /= before.std()
  after = scipy.ndimage.shift(before, (-2.5, 4), mode="grid-wrap")
  found = 64 * jax.jit(flow.between)(before, after)[:, 12:-12, 12:-12]
  np.testing.assert_allclose(
    np.median(found, axis=(1, 2)), (-2.5, 4), atol=0.05
  )
