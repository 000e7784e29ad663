import jax
import numpy as np
import pytest

from configs import fsvda_base
from fsvda.methods.base import Features
from fsvda.methods.ssa2lign import SSA2lign

# With the identity for a classifier, the first target snippet is certain and
# right, so attention gives it weight 2 and the other 0.
HEAD = {"classifier": {"params": {"kernel": np.eye(2), "bias": np.zeros(2)}}}
BATCH = Features(
  source=np.array([[57.0, 4.0]]),
  source_labels=np.array([0]),
  target=np.array([[[60.0, 0.0], [0.0, 0.0]]]),
  target_labels=np.array([0]),
)


def evaluate(method, memory):
  heads = method.init_heads(jax.random.key(0), 2) | HEAD
  return method.loss(heads, memory, BATCH, jax.random.key(1), 0.5)


def test_prototypes_are_weighted_target_means_from_the_end_of_the_warmup():
  config = fsvda_base.get_config()
  config.loss.update(semantic_weight=0.5, statistical_weight=0.25)
  method = SSA2lign(config, classes=2)
  _, memory = evaluate(method, method.init_memory(2))
  early, _ = evaluate(method, method.end_of_epoch(memory, epochs_done=4))
  terms, _ = evaluate(method, method.end_of_epoch(memory, epochs_done=5))
  assert early["prototype"] == 0
  # The prototype is (60, 0), 5 from the source; unweighted it would be (30, 0).
  np.testing.assert_allclose(terms["prototype"], 5 / np.sqrt(2), rtol=1e-4)
  np.testing.assert_allclose(terms["prediction"], np.log(2) / 2, rtol=1e-5)
  np.testing.assert_allclose(terms["cross_snippet"], np.log(2), rtol=1e-5)
  semantic = 5 / np.sqrt(2) + np.log(2) + terms["interpolation"]
  want = np.log(2) / 2 + semantic / 2 + terms["discrepancy"] / 4
  np.testing.assert_allclose(terms["loss"], want, rtol=1e-4)


@pytest.mark.parametrize(
  ("change", "distance"),
  [
    ({"attention": False}, np.hypot(27, 4)),  # From the source to (30, 0).
    # From the weighted snippets, (120, 0) and (0, 0), to the source.
    ({"source_prototypes": True}, (np.hypot(63, 4) + np.hypot(57, 4)) / 2),
  ],
)
def test_ablations_change_the_prototypes_and_drop_terms(change, distance):
  config = fsvda_base.get_config()
  config.loss.update(change, cross_snippet_weight=0.0, interpolation_weight=0.0)
  config.loss.statistical_weight = 0.0
  method = SSA2lign(config, classes=2)
  _, memory = evaluate(method, method.init_memory(2))
  terms, _ = evaluate(method, method.end_of_epoch(memory, epochs_done=5))
  want = np.log(2) / 2 + distance / np.sqrt(2)
  np.testing.assert_allclose(terms["loss"], want, rtol=1e-4)
