"""Parts for `mosaic --model`, from a folder of a flight's photos or videos."""

from ml_collections import ConfigDict

from configs import stmd_cpu


def get_config() -> ConfigDict:
  config = stmd_cpu.get_config()
  config.update(trainer="videosync.mosaic.learned", comparisons=(), epochs=8)
  config.data.update(stride=1, subtract_background=False)
  config.model.parts = 16
  return config
