"""STMD, small, on your synchronised videos. It downloads nothing."""

from ml_collections import ConfigDict

from configs import stmd_base


def get_config() -> ConfigDict:
  config = stmd_base.get_config()
  config.comparisons = ("untrained",)
  config.data.update(size=64, stride=0)
  config.update(epochs=16, steps_per_epoch=50, batch_size=8)
  config.optimizer.update(schedule="cosine", learning_rate=3e-3)
  config.optimizer.backbone_rate_factor = 1.0
  config.model.init = "random"
  config.model.random.update(depths=(1, 1), width=16)
  config.model.update(output_stride=4, pyramid_width=16, pyramid_rates=(2, 4))
  config.model.update(
    parts=6, heatmap_size=32, decoder_widths=(8, 8, 16, 16, 16)
  )
  config.loss.update(pixel_weight=2.5, perceptual_weight=0.0)
  config.head.update(kind="motion", epochs=20, steps_per_epoch=50)
  config.head.optimizer.update(schedule="cosine", learning_rate=1e-3)
  return config
