import jax
import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from videosync.stmd import losses
from videosync.stmd.geometry import Parts

PARTS = Parts(
  np.array([[0.25, 0.25], [-0.5, 0.0]]), np.array([np.eye(2) / 20] * 2)
)


def test_pixel_loss_is_weighted():
  rebuilt = np.array([[[1.0, 1, 1], [0, 3, 0], [9, 9, 9]]])
  assert_allclose(
    losses.pixel_loss(0 * rebuilt, rebuilt, np.array([[3, 1, 0]])), 1.5
  )


def test_perceptual_loss_counts_each_layer_once():
  got = losses.perceptual_loss(
    [np.zeros(100), np.zeros(1)], [np.ones(100), np.full(1, 3)]
  )
  assert_allclose(got, 5)


def test_mask_falls_off_and_is_cut():
  # Pixel centres lie 0.1 apart, so 1 / (1 + n²) gives 1, 1/2, then 1/10 at 3.
  row = losses.near_parts(np.array([[0.05, 0.05]]), 20)[10]
  assert_allclose(row[np.array([10, 11, 13])], [1, 0.5, 0], atol=1e-5)


def test_equivariance_matches_hand_computed_value_and_is_smooth_at_zero():
  moved = Parts(PARTS.mean + 0.2, PARTS.covariance + np.diag([0.3, 0.4]))
  assert_allclose(losses.equivariance_loss(PARTS, moved), 0.2 + 0.05, rtol=1e-5)
  gradient = jax.grad(losses.equivariance_loss)(PARTS, PARTS)
  assert not gradient.covariance.any()


def test_coverage_is_the_mixtures_log_likelihood():
  foreground = np.zeros((4, 4))
  foreground[2, 0] = 5  # At x = -0.75, y = 0.25.
  pdfs = [
    stats.multivariate_normal(*p).pdf([-0.75, 0.25])
    for p in zip(*PARTS, strict=True)
  ]
  assert_allclose(
    losses.coverage_loss(PARTS, foreground), -np.log(np.mean(pdfs)), rtol=1e-4
  )
  assert losses.coverage_loss(PARTS, 0 * foreground) == 0
