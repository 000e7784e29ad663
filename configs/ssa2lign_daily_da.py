"""The paper's settings for Daily-DA. Give the task's lists and roots."""

from ml_collections import ConfigDict

from configs import fsvda_base


def get_config() -> ConfigDict:
  config = fsvda_base.get_config()
  config.data.shots = 5
  config.data.classes = (
    "drink", "jump", "pick", "pour", "push", "run", "walk", "wave",
  )  # fmt: skip
  return config
