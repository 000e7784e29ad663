"""The best recipe that we know, for your folders and a laptop."""

from ml_collections import ConfigDict

from configs import fsvda_base


def get_config() -> ConfigDict:
  config = fsvda_base.get_config()
  config.update(method="adapt", epochs=2)
  config.model.init = "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"
  config.model.update(size=112, standardise=True, two_stream=True)
  config.sampling.update(source_videos=12, target_videos=4, snippets=1)
  config.sampling.update(frames=16, stride=0, gap=0)
  return config
