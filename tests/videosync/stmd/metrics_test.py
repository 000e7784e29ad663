import numpy as np
import pytest

from videosync.stmd import metrics


def test_offset_metrics_match_hand_counts():
  got = metrics.offset_metrics(
    np.array([2, -1, 0, 3]), np.array([2, 0, 3, -1]), 10, 3
  )
  assert [got[f"d{k}"] for k in range(4)] == [0.25, 0.5, 0.5, 0.75]
  assert got["sync_error_s"] == pytest.approx(0.2)


def test_probe_is_fitted_on_training_frames_alone():
  parts = np.random.default_rng(0).normal(size=(20, 2))
  points = (2 * parts + 1)[:, None]
  points[15:] += [3, 4]
  assert metrics.probe_errors(
    parts, points, range(15), range(15, 20)
  ) == pytest.approx([5])
