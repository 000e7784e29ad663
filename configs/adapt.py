"""The best recipe that we know, with a larger backbone, for a GPU."""

from ml_collections import ConfigDict

from configs import adapt_cpu


def get_config() -> ConfigDict:
  config = adapt_cpu.get_config()
  config.epochs = 4
  config.model.update(init="google/vit-base-patch16-224", size=224)
  config.sampling.update(source_videos=24, target_videos=8)
  return config
