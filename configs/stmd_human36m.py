"""The paper's settings for Human3.6M. Give your copy, a folder a sequence."""

from ml_collections import ConfigDict

from configs import stmd_base


def get_config() -> ConfigDict:
  config = stmd_base.get_config()
  config.data.test_fraction = 0.25
  config.model.parts = 15
  config.head.max_offset = 30
  return config
