"""The paper's settings, on our Cube&Sphere."""

from ml_collections import ConfigDict

from configs import stmd_base


def get_config() -> ConfigDict:
  config = stmd_base.get_config()
  config.data.videos = config.data.keypoints = "generated:cube_sphere"
  config.model.parts = 13
  return config
