import jax
import numpy as np

from configs import stmd_cube_sphere
from train_lib import parallel
from videosync.stmd import backbones, stage_one


def test_four_devices_make_the_update_of_one_and_every_weight_moves(
  small_config,
):
  config = small_config()
  # With two channels to a group, normalising the pooled branch divides by their
  # difference, which magnifies rounding a hundredfold.
  config.model.pyramid_width = 32
  config.optimizer.update(name="sgd", schedule="constant", learning_rate=0.1)
  state, step = stage_one.build(config, *stage_one.initialise(config), steps=1)
  state, step = jax.device_get(state), parallel.compile_step(step)
  pairs = np.random.default_rng(0).integers(0, 256, (4, 2, 16, 16, 3), np.uint8)
  one, four = (
    jax.device_get(step(state, parallel.shard(pairs, n))) for n in (1, 4)
  )
  jax.tree.map(
    lambda a, b: np.testing.assert_allclose(a, b, atol=3e-6), one, four
  )
  same = jax.tree.map(np.array_equal, state.params, one[0].params)
  assert not any(jax.tree.leaves(same))


def test_papers_decoder_has_four_upsampling_layers():
  config = stmd_cube_sphere.get_config()
  model = stage_one.PartModel.create(config.model, backbones.ResNetSize((1,)))
  params = jax.eval_shape(model.init, jax.random.key(0))
  assert sum("Transpose" in name for name in params["decoder"]) == 4
