"""Every field of an STMD run, at the paper's values where it gives them."""

from ml_collections import ConfigDict


def _adam(learning_rate: float) -> ConfigDict:
  optimizer = ConfigDict()
  optimizer.name = "adamw"  # Or sgd.
  optimizer.schedule = "constant"  # Or cosine, after a short warm-up.
  optimizer.learning_rate = learning_rate
  optimizer.momentum = 0.9
  optimizer.weight_decay = 0.0
  optimizer.max_gradient_norm = 5.0
  return optimizer


def get_config() -> ConfigDict:
  config = ConfigDict()
  config.trainer = "videosync.stmd.train"
  config.seed = 0
  config.checkpoint_every_s = 60.0
  config.comparisons = ()  # Further rows for the results; see docs/stmd.md.
  config.comparison_init = "timm/resnet50.a1_in1k"  # For TCC and LAMV.

  data = config.data = ConfigDict()
  data.videos = ""  # A folder of synchronised videos, or a folder of such.
  data.keypoints = ""  # Optional: a folder with each video's tracked points.
  data.crop = (0.0, 0.0, 1.0, 1.0)  # Left, top, right and bottom.
  data.size = 128
  data.stride = 1  # 0 chooses the one that comes nearest 30 fps.
  data.subtract_background = True  # Needs cameras that stand still.
  data.val_fraction = 0.1
  data.test_fraction = 0.2

  # Stage I.
  config.epochs = 190
  config.steps_per_epoch = 0  # 0 is one pass over the training frames.
  config.batch_size = 16  # Pairs of views, over all devices.
  config.optimizer = _adam(1e-3)
  config.optimizer.backbone_rate_factor = 0.1

  model = config.model = ConfigDict()
  model.init = "timm/resnet50.a1_in1k"  # A name, a folder, or "random".
  model.random = ConfigDict(dict(depths=(2, 2, 2, 2), width=64))
  model.output_stride = 8
  model.pyramid_width = 256
  model.pyramid_rates = (2, 4, 6)  # DeepLabV3's, scaled to a small picture.
  model.parts = 13  # Q
  model.heatmap_size = 64
  model.decoder_widths = (32, 64, 128, 256, 256)

  loss = config.loss = ConfigDict()
  loss.pixel_weight = 1.0
  loss.perceptual_weight = 0.1  # β
  loss.perceptual_init = "timm/vgg16.tv_in1k"
  loss.equivariance_weight = 1.0
  loss.coverage_weight = 0.02
  loss.colour_jitter = 0.15

  # Stage II.
  head = config.head = ConfigDict()
  head.max_offset = 10  # K
  head.kind = "positions"  # The paper's; or motion, which is more accurate.
  head.widths = (240, 168)
  head.epochs = 50
  head.steps_per_epoch = 0  # 0 is one pair for each training frame.
  head.batch_size = 32
  head.optimizer = _adam(1e-4)
  return config.lock()
