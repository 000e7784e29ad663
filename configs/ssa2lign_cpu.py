"""The paper's recipe on an inflated ViT-tiny, for your folders and a laptop."""

from ml_collections import ConfigDict

from configs import fsvda_base


def get_config() -> ConfigDict:
  config = fsvda_base.get_config()
  config.epochs = 12
  config.model.init = "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"
  config.model.size = 112
  config.model.frozen_blocks = 10
  config.sampling.source_videos = 8
  config.sampling.target_videos = 4
  return config
