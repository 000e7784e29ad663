"""The paper's settings for Sports-DA. Give the task's lists and roots."""

from ml_collections import ConfigDict

from configs import fsvda_base


def get_config() -> ConfigDict:
  config = fsvda_base.get_config()
  config.epochs = 50
  config.data.shots = 5
  config.data.classes = (
    "archery", "baseball", "basketball", "biking", "bowling", "breaststroke",
    "diving", "fencing", "field hockey", "floor gymnastics", "golf",
    "horse race", "kayaking", "rock climbing", "rope climbing",
    "skateboarding", "skiing", "sumo", "surfing", "tai chi", "tennis",
    "trampoline", "volleyball",
  )  # fmt: skip
  return config
