import cv2
import numpy as np
import pytest

from input_pipeline import runs


def textured(brightest):
  noise = np.random.default_rng(0).uniform(0, brightest, (12, 14, 3))
  scene = cv2.resize(noise, (70, 63)).round().astype(np.uint8)
  return np.stack([scene[:, i : i + 63] for i in range(8)])


@pytest.mark.parametrize(("brightest", "exact"), [(255, True), (20, False)])
def test_exact_and_very_dark_runs_lose_nothing(brightest, exact):
  frames = textured(brightest)
  np.testing.assert_array_equal(runs.decode(runs.encode(frames, exact)), frames)


@pytest.mark.parametrize(("brightest", "error"), [(255, 2.5), (50, 1)])
def test_error_shrinks_with_the_light(brightest, error):
  frames = textured(brightest)
  run = runs.encode(frames, exact=False)
  difference = np.array(runs.decode(run), float) - frames
  assert np.sqrt(np.mean(difference**2)) < error
  assert abs(difference.mean()) < 0.2
  assert len(run) < frames.size / 4
