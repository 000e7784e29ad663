import numpy as np

from fsvda import pooling


def test_thirds_share_the_frames_that_they_split():
  np.testing.assert_allclose(
    pooling.thirds(np.array([0.0, 4, 8, 12])), [1, 6, 11]
  )


def test_patch_maxima_leave_out_the_class_token():
  tokens = np.r_[99, np.arange(64.0)].reshape(1, 1, 65, 1)
  want = np.arange(64).reshape(8, 8)[1::2, 1::2]
  assert pooling.patch_maxima(tokens).ravel().tolist() == want.ravel().tolist()
