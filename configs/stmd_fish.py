"""The paper's settings for its fish. Give your copy, and crop to the tank."""

from ml_collections import ConfigDict

from configs import stmd_base


def get_config() -> ConfigDict:
  config = stmd_base.get_config()
  config.data.test_fraction = 0.5
  config.model.parts = 3
  return config
