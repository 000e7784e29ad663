"""The paper's settings for Sports-DA. Give data.folder and data.task."""

from ml_collections import ConfigDict

from configs import fsvda_base, variants


def get_config() -> ConfigDict:
  config = fsvda_base.get_config()
  config.epochs = 50
  config.data.update(benchmark="sports", shots=5)
  config.sweep.update(
    variants.whole_benchmark("ucf101", "sports1m", "kinetics")
  )
  config.data.classes = (
    "archery", "baseball", "basketball", "biking", "bowling", "breaststroke",
    "diving", "fencing", "field hockey", "floor gymnastics", "golf",
    "horse race", "kayaking", "rock climbing", "rope climbing",
    "skateboarding", "skiing", "sumo", "surfing", "tai chi", "tennis",
    "trampoline", "volleyball",
  )  # fmt: skip
  return config
