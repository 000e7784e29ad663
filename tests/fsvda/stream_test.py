import dataclasses

import numpy as np

from fsvda import checks, data, stream, timesformer
from fsvda.trunk_cache import TrunkCache
from input_pipeline import sampling


def test_batches_hold_the_sampled_frames_and_their_labels(tiny_config):
  config = tiny_config()
  task = data.open_task(config, checks.check_clips(config))
  plan = sampling.BatchPlan(**config.sampling.to_dict())
  # With nothing frozen, the tokens are the pixels.
  backbone = timesformer.Backbone(
    timesformer.Architecture(8, 1, 1, 8, 8, 16, 4)
  )
  cache = TrunkCache(backbone, {}, capacity=20, widest=plan.size)
  *_, (batch,) = stream.token_batches([(task, plan)], cache, 7, 3, first_step=1)
  rows = sampling.epoch_rows(plan, 7, 2, [32] * 12, [32] * 8)[-1]
  got = zip(
    np.concatenate(batch["tokens"]), np.ravel(batch["labels"]), strict=True
  )
  for (domain, video, start), (clip, label) in zip(rows, got, strict=True):
    videos = task.splits[["source", "target"][domain]].videos
    np.testing.assert_array_equal(
      clip, videos.read(video, range(start, start + 24, 6))
    )
    assert task.classes[label] == videos.clips[video].path.parent.name


def test_spatial_augmentation_crops_only_the_target(tiny_config):
  config = tiny_config()
  config.sampling.stochastic = False
  task = data.open_task(config, checks.check_clips(config))
  plain = sampling.BatchPlan(**config.sampling.to_dict())
  cropped = dataclasses.replace(plain, spatial_augmentation=True)
  backbone = timesformer.Backbone(
    timesformer.Architecture(8, 1, 1, 8, 8, 16, 4)
  )
  cache = TrunkCache(backbone, {}, capacity=20, widest=2 * plain.size)
  batches = next(
    stream.token_batches([(task, plain), (task, cropped)], cache, 7, 1, 0)
  )
  a, b = (np.concatenate(batch["tokens"]) for batch in batches)
  changed = (a != b).any(axis=(1, 2, 3, 4))
  assert not changed[:6].any() and changed[6:].sum() >= 4
