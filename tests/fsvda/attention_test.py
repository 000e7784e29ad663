import numpy as np

from fsvda import attention

HEADS = np.random.default_rng(0).standard_normal((3, 2, 3, 5, 2, 8), "f")


def test_padding_for_the_fused_kernel_changes_nothing():
  want = attention.over_space(*HEADS)
  np.testing.assert_allclose(attention.fused(*HEADS, "xla"), want, atol=1e-5)


def test_elementwise_attention_equals_the_matrix_products():
  want = attention.over_time(*HEADS)
  np.testing.assert_allclose(attention.elementwise(*HEADS), want, atol=1e-5)
