import jax
import numpy as np
import pytest

from fsvda import attention

HEADS = np.random.default_rng(0).standard_normal((3, 2, 3, 5, 2, 8), "f")


def test_padding_for_the_fused_kernel_changes_nothing():
  want = attention.over_space(*HEADS)
  np.testing.assert_allclose(attention.fused(*HEADS, "xla"), want, atol=1e-5)


def test_elementwise_attention_equals_the_matrix_products():
  want = attention.over_time(*HEADS)
  np.testing.assert_allclose(attention.elementwise(*HEADS), want, atol=1e-5)


@pytest.mark.parametrize("channels", [2, 8])  # Fewer than the tokens, and more.
def test_gradient_equals_that_of_jaxs_own_attention(channels):
  def gradient(attend):
    return jax.grad(lambda x: (attend(*x) ** 3).sum())(HEADS[..., :channels])

  want = gradient(lambda *x: attention.fused(*x, "xla"))
  np.testing.assert_allclose(gradient(attention.over_space), want, atol=1e-4)


def test_cudnn_accepts_197_tokens_in_training(monkeypatch):
  from jax._src.cudnn import fused_attention_stablehlo as cudnn

  monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
  monkeypatch.setattr(cudnn, "check_cudnn_version", lambda: 91000)
  gradient = jax.grad(lambda x: attention.over_space(x, x, x).sum())
  heads = jax.ShapeDtypeStruct((2, 8, 197, 12, 64), "bfloat16")
  lowered = jax.jit(gradient).trace(heads).lower(lowering_platforms=("cuda",))
  assert "cudnn$fmhaSoftmaxBackward" in lowered.as_text()
