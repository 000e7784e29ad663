import numpy as np
import pytest

from input_pipeline import rig


@pytest.fixture(scope="session")
def scene():
  return rig.Scene(seed=0, animals=3)


@pytest.fixture(scope="session")
def films(tmp_path_factory, scene):
  """Three views: from 0 s, from 1.51 s at 25 fps, and from -0.7 s by hand."""
  folder = tmp_path_factory.mktemp("films")
  return [
    rig.Camera(0).film(folder / "a.mp4", scene, 0, 300),
    rig.Camera(50).film(folder / "b $1$.mp4", scene, 1.51, 240, fps=25),
    rig.Camera(-40, shake=1).film(folder / "c.mp4", scene, -0.7, 300),
  ]


@pytest.fixture
def tracked(tmp_path, scene):
  """Writes a view's keypoints at the given times, with a tracker's jitter."""

  def write(angle, times_s, scene=scene, points=slice(None)):
    xy = rig.Camera(angle).keypoints(scene, times_s)[:, points]
    xy += np.random.default_rng(angle).normal(0, 0.1, xy.shape)
    rows = np.column_stack([np.arange(len(xy)), xy.reshape(len(xy), -1)])
    header = "frame" + ",x,y" * xy.shape[1]
    path = tmp_path / f"view{angle}.csv"
    np.savetxt(path, rows, "%.3f", ",", header=header, comments="")
    return path

  return write
