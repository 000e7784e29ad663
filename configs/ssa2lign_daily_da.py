"""The paper's settings for Daily-DA. Give data.folder and data.task."""

from ml_collections import ConfigDict

from configs import fsvda_base, variants


def get_config() -> ConfigDict:
  config = fsvda_base.get_config()
  config.data.update(benchmark="daily", shots=5)
  config.sweep.update(
    variants.whole_benchmark("arid", "hmdb51", "mit", "kinetics")
  )
  config.data.classes = (
    "drink", "jump", "pick", "pour", "push", "run", "walk", "wave",
  )  # fmt: skip
  return config
