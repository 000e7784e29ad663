import jax
import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from videosync.stmd import geometry

MEAN, COVARIANCE = (
  np.array([0.3, -0.2]),
  np.array([[0.01, 0.004], [0.004, 0.02]]),
)
AXIS = np.linspace(-1, 1, 129)[1::2]
PIXELS = np.dstack(np.meshgrid(AXIS, AXIS))
NORMAL = stats.multivariate_normal(MEAN, COVARIANCE)
BLOB = NORMAL.pdf(PIXELS) / NORMAL.pdf(MEAN)
PART = geometry.Parts(MEAN[None], COVARIANCE[None])


def test_soft_argmax_recovers_a_gaussian():
  parts = geometry.locate(NORMAL.logpdf(PIXELS)[..., None])
  assert_allclose(parts.mean[0], MEAN, atol=1e-5)
  assert_allclose(parts.covariance[0], COVARIANCE + 1e-4 * np.eye(2), atol=1e-5)


def test_render_takes_the_maximum_over_parts():
  twice = jax.tree.map(lambda x: x.repeat(2, axis=0), PART)
  picture = geometry.render(twice, np.array([[1, 0.2, 0], [0.5, 0.7, 0]]), 64)
  assert_allclose(picture, BLOB[..., None] * [1, 0.7, 0], atol=1e-5)


def test_colour_of_a_linear_ramp_is_its_value_at_the_centre():
  assert_allclose(geometry.colours(PIXELS, PART)[0], MEAN, atol=1e-4)


def test_parts_of_a_warped_picture_map_back():
  warp = geometry.random_warp(jax.random.key(1))
  heatmaps = np.log(geometry.warp_image(BLOB[..., None], warp) + 1e-12)
  assert np.abs(geometry.locate(heatmaps).mean - MEAN).max() > 0.03
  parts = geometry.locate_unwarped(heatmaps, warp)
  assert_allclose(parts.mean[0], MEAN, atol=2e-4)
  assert_allclose(parts.covariance[0], COVARIANCE, atol=4e-4)


def test_foreground_moments_find_the_part_beside_one_of_another_colour():
  image = np.zeros((64, 64, 3), np.float32)
  image[28:36, 24:32, 0] = image[28:36, 36:40, 2] = 1
  part = geometry.Parts(np.array([[-0.1, 0.02]]), 0.02 * np.eye(2)[None])
  red = np.array([[1.0, 0, 0]])
  x, y, width, *_ = geometry.foreground_moments(image, part, red)[0]
  assert_allclose([x, y, width], [-1 / 8, 0, 0.25 / np.sqrt(12)], atol=0.004)
  assert np.isfinite(geometry.foreground_moments(0 * image, part, red)).all()
