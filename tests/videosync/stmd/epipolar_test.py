import numpy as np

from input_pipeline.cube_sphere import Camera
from videosync.stmd import epipolar


def test_true_pairs_agree_best_despite_hidden_frames_in_training():
  rng = np.random.default_rng(0)
  points = rng.uniform(-1.3, 1.3, (310, 3))
  views = np.array([Camera(turn).project(points) for turn in (-15, 15)])
  views = (views - 64) / 20
  views[1, :45] = rng.normal(size=(45, 2))
  maps = epipolar.fit(*views[:, :300])
  agreement = np.array(epipolar.agreement(views[:, 300:], maps))
  assert np.mean(agreement.argmax(axis=1) == np.arange(10)) >= 0.8
  assert agreement.diagonal().mean() > np.median(agreement) + 3
