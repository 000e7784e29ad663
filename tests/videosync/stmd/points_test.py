import shutil

import numpy as np
import pytest

from input_pipeline.errors import InputError
from videosync.stmd import footage, points


def test_points_follow_stride_and_crop_and_bridge_gaps(
  small_config, rig, tmp_path
):
  for name in ("cam0.txt", "cam1_tracked.txt", "cam10.txt"):
    (tmp_path / name).write_text("0 63.5 31.5\n4 95.5 95.5\n")
  config = small_config()
  config.data.update(
    keypoints=str(tmp_path), stride=2, crop=(0.5, 0.0, 1.0, 1.0)
  )
  videos = footage.open_footage(config)
  got = points.read(config.data, videos)
  np.testing.assert_allclose(
    got.in_crop[1][:3, 0], [[-1, -0.5], [-0.5, 0], [0, 0.5]]
  )
  np.testing.assert_allclose(got.in_widths[0][0, 0], [0.5, 0.25])
  shutil.copy(rig / "cam0.csv", tmp_path)
  with pytest.raises(InputError, match="starts with cam0, found 2"):
    points.read(config.data, videos)
