import jax
import numpy as np

from fsvda import motion
from input_pipeline import generated_actions


def test_mirror_keeps_half_of_each_group_and_darkness_changes_little():
  clip = generated_actions.render(np.random.default_rng(0), "left", False)[::4]
  describe = jax.jit(motion.describe)
  plain, mirrored, dark = (
    describe(x)[0] for x in (clip, clip[:, :, ::-1], clip // 3)
  )
  signs = np.concatenate(
    [np.repeat([1, -1], n // 2) for n in motion.SIZES.values()]
  )
  np.testing.assert_allclose(mirrored, signs * plain, atol=0.01)
  assert np.linalg.norm(dark - plain) < np.linalg.norm(mirrored - plain) / 2
