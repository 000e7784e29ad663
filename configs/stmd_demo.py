"""STMD, small, on the generated Cube&Sphere. It downloads nothing."""

from ml_collections import ConfigDict

from configs import stmd_cpu


def get_config() -> ConfigDict:
  config = stmd_cpu.get_config()
  config.data.videos = "generated:cube_sphere"
  config.data.keypoints = "generated:cube_sphere"
  return config
