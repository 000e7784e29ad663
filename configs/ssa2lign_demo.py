"""A tiny model, trained from scratch on generated day and night clips."""

from ml_collections import ConfigDict

from configs import fsvda_base


def get_config() -> ConfigDict:
  config = fsvda_base.get_config()
  config.epochs = 80
  config.data.source = "generated:day/train"
  config.data.target = "generated:night/train"
  config.data.val = "generated:night/val"
  config.data.test = "generated:night/test"
  config.data.shots = 5
  config.model.init = "random"
  config.model.random.update(width=48, depth=2, heads=3, patch=8)
  config.model.size = 32
  config.model.frozen_blocks = 0
  config.model.drop_path = 0.0
  config.sampling.update(source_videos=12, target_videos=4)
  config.sampling.update(frames=4, stride=6, gap=3)
  config.optimizer.update(name="adamw", schedule="cosine", learning_rate=2e-3)
  config.optimizer.head_rate_factor = 1.0
  return config
