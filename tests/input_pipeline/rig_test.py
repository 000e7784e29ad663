import cv2
import numpy as np

from input_pipeline import rig


def test_views_obey_one_epipolar_geometry_only_when_simultaneous():
  scene, times = rig.Scene(animals=2), np.arange(60) / 10

  def share_that_fits(late_s):
    a = rig.Camera(0).keypoints(scene, times).reshape(-1, 2)
    b = rig.Camera(80).keypoints(scene, times + late_s).reshape(-1, 2)
    return cv2.findFundamentalMat(a, b, cv2.FM_RANSAC, 0.05)[1].mean()

  assert share_that_fits(0) == 1
  assert share_that_fits(0.1) < 0.2


def test_a_cycle_repeats():
  points = rig.Scene(cycle_s=1.5).points(np.array([0.2, 1.7, 1]))
  np.testing.assert_allclose(points[0], points[1], atol=1e-9)
  assert np.abs(points[0] - points[2]).max() > 0.05
