import numpy as np

from fsvda import attention


def test_padding_for_the_fused_kernel_changes_nothing():
  query, key, value = np.random.default_rng(0).standard_normal(
    (3, 2, 3, 5, 2, 8), "f"
  )
  np.testing.assert_allclose(
    attention.fused(query, key, value, "xla"),
    attention.over_space(query, key, value),
    atol=1e-5,
  )
