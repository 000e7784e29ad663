import pytest

from configs import stmd_demo
from input_pipeline import cube_sphere


@pytest.fixture(scope="session")
def rig(tmp_path_factory):
  """The first 200 frames of Cube&Sphere."""
  folder = tmp_path_factory.mktemp("rig") / "videos"
  cube_sphere.write(folder, frames=200)
  return folder


@pytest.fixture(scope="session")
def small_config(rig):
  def make(videos=rig):
    config = stmd_demo.get_config()
    config.data.update(videos=str(videos), keypoints="", size=32)
    config.update(epochs=2, steps_per_epoch=60, batch_size=4, comparisons=())
    config.optimizer.learning_rate = 1e-2
    config.checkpoint_every_s = 0.0
    config.model.random.update(depths=(1,), width=8)
    config.model.update(
      parts=2, pyramid_width=8, pyramid_rates=(), heatmap_size=16
    )
    config.model.decoder_widths = (4, 4)
    config.head.update(
      max_offset=4, epochs=2, steps_per_epoch=30, widths=(32, 16)
    )
    return config

  return make
