import json

import h5py
import numpy as np
import pytest

from input_pipeline import keypoints
from input_pipeline.errors import InputError

NAN = np.nan
# Two frames of two points; the second point is lost in the second frame.
XY = np.array([[[1, 2], [3, 4]], [[5, 6], [NAN, NAN]]])
VALUES = np.array([[1, 2, 0.9, 3, 4, 0.9], [5, 6, 0.9, 7, 8, 0.01]])
TWO_MICE = """scorer,n,n,n,n,n,n
individuals,ann,ann,ann,bob,bob,bob
bodyparts,1,1,1,1,1,1
coords,x,y,likelihood,x,y,likelihood
0,1,2,0.9,3,4,0.9
1,5,6,0.9,7,8,0.01
"""


def saved(tmp_path, text):
  (path := tmp_path / "points.CSV").write_text(text)
  return path


def test_deeplabcut_csv_drops_unlikely_points_and_picks_individuals(tmp_path):
  path = saved(tmp_path, TWO_MICE)
  np.testing.assert_array_equal(keypoints.read(path).xy, XY)
  np.testing.assert_array_equal(keypoints.read(path, "bob").xy, XY[:, 1:])
  with pytest.raises(InputError, match="no individual 'cy'; it names ann, bob"):
    keypoints.read(path, "cy")


@pytest.mark.parametrize(
  "text",
  [
    "7 1.5 2\n8 0 0\n10 3 4\n",
    " frame no.   x   y\n7.0 1.5 2\n8.0 0 0\n10.0 3 4\n",
    "Y;Note;Frame;X (px)\n4;;10;3\n2;ok;7;1,5\n;;8;\n",
    ",frame,x,y\n0,7,1.5,2\n1,8,0,0\n2,10,0,0\n3,10,3,4\n",
  ],
)
def test_plain_table(tmp_path, text):
  points = keypoints.read(saved(tmp_path, text))
  assert points.frames.tolist() == [7, 8, 10]
  np.testing.assert_array_equal(points.xy[:, 0], [[1.5, 2], [NAN, NAN], [3, 4]])


@pytest.mark.parametrize(
  ("text", "cause"),
  [
    ("frame,x\n1,2\n", "columns frame, x and y"),
    ("x,y\n1,2\n", "no column of frame numbers"),
    ("frame,x,y\n0.5,1,2\n", "0.5 is not a frame number"),
    ("frame,x,y\n1,1,2\n,1,2\n", "line 3 has no frame number"),
    ("frame,x,y\n1,1,2\n1,3,4\n2,1,2\n2,3,4\n", "frame 1 and others"),
    ("frame,x,y\n1,1,5,2,5\n", "more cells than its header"),
    ("frame,x,y\n1,0,0\n", "no keypoint is seen"),
  ],
)
def test_bad_table_names_the_cause(tmp_path, text, cause):
  with pytest.raises(InputError, match=f"points.CSV: .*{cause}"):
    keypoints.read(saved(tmp_path, text))


@pytest.mark.parametrize("key", ["df_with_missing", "tracks"])
def test_deeplabcut_h5(tmp_path, key):
  layout = [("index", "i8"), ("values_block_0", "f8", 6)]
  with h5py.File(path := tmp_path / "points.h5", "w") as file:
    file[f"{key}/table"] = np.array(list(enumerate(VALUES)), layout)
  np.testing.assert_array_equal(keypoints.read(path).xy, XY)


@pytest.mark.parametrize("dims", [None, ["frame", "track", "node", "xy"]])
def test_sleap_h5(tmp_path, dims):
  with h5py.File(path := tmp_path / "points.h5", "w") as file:
    tracks = XY[:, :, None]
    file["tracks"] = tracks if dims else tracks.transpose(1, 3, 2, 0)
    file["track_names"] = [b"ann", b"bob"]
    if dims:
      file["tracks"].attrs["dims"] = json.dumps(dims)
  np.testing.assert_array_equal(keypoints.read(path).xy, XY)
  np.testing.assert_array_equal(keypoints.read(path, "ann").xy, XY[:, :1])


def test_other_h5_is_refused(tmp_path):
  h5py.File(path := tmp_path / "points.h5", "w").close()
  with pytest.raises(InputError, match="neither DeepLabCut"):
    keypoints.read(path)
  path.write_text("text")
  with pytest.raises(InputError, match="not a readable HDF5"):
    keypoints.read(path)


def test_openpose_follows_people_whose_order_changes(tmp_path):
  frames = {9: [[1, 2, 1], [90, 4, 1]], 10: [[91, 4, 1], [2, 2, 1]], 11: []}
  for number, poses in frames.items():
    people = [{"pose_keypoints_2d": pose} for pose in poses]
    path = tmp_path / f"cam1_{number}_keypoints.json"
    path.write_text(json.dumps({"people": people}))
  points = keypoints.read(tmp_path)
  assert points.frames.tolist() == [9, 10, 11]
  np.testing.assert_array_equal(
    points.xy[..., 0], [[1, 90], [2, 91], [NAN] * 2]
  )
  path.write_text("{")
  with pytest.raises(InputError, match=r"11_keypoints.json: not a frame"):
    keypoints.read(tmp_path)


@pytest.mark.parametrize(
  ("name", "frames", "point"),
  [
    ("mouse_wheel_dlc/top.csv", 501, (0, 78.547, 123.508)),
    ("drone/cam2.txt", 17165, (12768, 1668.861, 133.632)),
    ("mice_sleap/top.analysis.h5", 120, None),
    ("balance_openpose/cam1_json", 100, None),
  ],
)
def test_real_files(real_data, name, frames, point):
  points = keypoints.read(real_data / "tracks" / name)
  assert len(points.frames) == len(points.xy) == frames
  assert np.isfinite(points.xy).mean() > 0.3
  if point:
    np.testing.assert_allclose(points.xy[point[0], 0], point[1:], atol=1e-3)
