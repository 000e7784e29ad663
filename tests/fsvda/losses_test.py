import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose
from scipy import special, stats
from scipy.spatial import distance

from fsvda import losses

LN2 = np.log(2)


def logits(probabilities):
  return jnp.log(jnp.array(probabilities))


def test_prediction_loss_averages_each_domain_by_itself():
  source = logits([[1 / 2, 1 / 2], [1 / 8, 7 / 8]])  # 1 and 3 bits.
  target = logits([[[3 / 4, 1 / 4], [15 / 16, 1 / 16], [1 / 2, 1 / 2]]])
  got = losses.prediction_loss(source, np.array([0, 0]), target, np.array([1]))
  assert_allclose(got, (2 + (2 + 4 + 1) / 3) * LN2, rtol=1e-6)


def test_attention_follows_inverse_cross_entropy():
  p = np.exp([-1, -0.5, -0.25])  # Raw weights 2, 3 and 5.
  got = losses.snippet_attention(logits([np.c_[1 - p, p]]), np.array([1]))
  assert_allclose(got, [[0.6, 0.9, 1.5]], rtol=1e-5)


def test_prototypes_start_at_the_mean_then_average_and_skip_absent_classes():
  features = jnp.array([[1.0, 0], [3, 2], [5, 5]])
  sums, counts = losses.class_sums(features, np.array([0, 0, 1]), 4)
  previous = jnp.array([[12.0, 6], [9, 9], [7, 7], [0, 0]])
  known = jnp.array([True, False, True, False])
  got, known = losses.update_prototypes(previous, known, sums, counts, 0.6)
  assert_allclose(got, [[6, 3], [5, 5], [7, 7], [0, 0]], rtol=1e-6)
  assert known.tolist() == [True, True, True, False]


@pytest.mark.parametrize(("per_dimension", "unit"), [(False, 1), (True, 2)])
def test_prototype_loss_is_mean_distance_to_known_prototypes(
  per_dimension, unit
):
  features = jnp.array([[3.0, 4, 0, 0], [6, 1, 13, 1], [9, 9, 9, 9]])
  prototypes = jnp.array([[0.0] * 4, [1] * 4, [0] * 4])
  known = jnp.array([True, True, False])
  got = losses.prototype_loss(
    features, np.arange(3), prototypes, known, per_dimension
  )
  assert_allclose(got, (5 + 13 + 0) / 3 / unit, rtol=1e-6)


def test_key_snippet_prefers_correct_to_certain():
  video = [[0.6, 0.3, 0.1], [0.01, 0.98, 0.01], [0.8, 0.1, 0.1]]
  got = losses.key_snippet(logits([video, video]), np.array([0, 2]))
  assert got.tolist() == [2, 1]


def test_cross_snippet_loss_matches_scipy_and_leaves_the_key_alone():
  p = np.array([[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.8, 0.1, 0.1]])
  loss = jax.value_and_grad(losses.cross_snippet_loss)
  value, gradient = loss(logits([p]), np.array([0]))
  want = (stats.entropy(p[2], p[0]) + stats.entropy(p[2], p[1])) / 2
  assert_allclose(value, want, rtol=1e-5)
  assert_allclose(gradient[0], (p - p[2]) / 2, atol=1e-6)


def test_interpolation_loss_matches_a_loop():
  rng = np.random.default_rng(0)
  features, head = rng.normal(size=(4, 5)), rng.normal(size=(5, 3))
  scores = rng.normal(size=(4, 3))
  partners, shares = np.array([2, 0, 3, 1]), np.array([0.1, 0.5, 1.0, 0.7])
  want = 0
  for a, (b, share) in enumerate(zip(partners, shares, strict=True)):
    mix = [share, 1 - share]
    soft = mix @ special.softmax(scores[[a, b]], axis=1)
    want -= soft @ special.log_softmax(mix @ features[[a, b]] @ head) / 4
  loss = jax.value_and_grad(losses.interpolation_loss, argnums=2)
  got, to_targets = loss(lambda f: f @ head, features, scores, partners, shares)
  assert_allclose(got, want, rtol=1e-5)
  assert not to_targets.any()


def test_mdd_matches_hand_computed_value():
  got = losses.mdd_loss(
    logits([[0.9, 0.1]]),
    logits([[1 / 4, 3 / 4]]),  # Agrees with 1/4: 2 bits, times the margin.
    logits([[0.3, 0.7]]),
    logits([[1 / 8, 7 / 8]]),  # Disagrees with 1/8: 3 bits.
  )
  assert_allclose(got, (4 * 2 + 3) * LN2, rtol=1e-5)


def test_reverse_gradient_keeps_the_value():
  square = jax.value_and_grad(lambda x: losses.reverse_gradient(x, 0.1) ** 2)
  assert_allclose(square(3.0), (9, -0.6), rtol=1e-6)


def test_mmd_matches_a_quadratic_form_of_scipy_distances():
  rng = np.random.default_rng(0)
  source, target = rng.normal(size=(6, 4)), rng.normal(1, 2, size=(3, 4))
  squared = distance.squareform(distance.pdist(np.r_[source, target])) ** 2
  kernel = sum(
    np.exp(-squared / (2 * a * squared.mean()))
    for a in (1 / 8, 1 / 4, 1 / 2, 1, 2)
  )
  signs = np.array([1 / 6] * 6 + [-1 / 3] * 3)
  got = jax.jit(losses.mmd_loss)(source, target)
  assert_allclose(got, signs @ kernel @ signs, rtol=1e-5)


def test_mmd_does_not_reward_shrinking_the_features():
  source, target = np.random.default_rng(0).normal(size=(2, 6, 4))
  slope = jax.grad(lambda s: losses.mmd_loss(s * source, s * target + s))(1.0)
  assert_allclose(slope, 0, atol=1e-5)


def test_coral_matches_numpy_covariances():
  rng = np.random.default_rng(1)
  source, target = rng.normal(size=(8, 3)), rng.normal(5, 3, size=(6, 3))
  gap = np.cov(source, rowvar=False) - np.cov(target, rowvar=False)
  want = np.trace(gap @ gap) / 36
  assert_allclose(losses.coral_loss(source, target), want, rtol=1e-5)


SURE = jnp.array([[1e4, -1e4], [1e4, -1e4]])
RIGHT, WRONG = jnp.zeros(2, int), jnp.ones(2, int)
EDGES = {
  "perfect prediction": lambda x: losses.prediction_loss(
    x, RIGHT, x[:, None], RIGHT
  ),
  "perfect attention": lambda x: losses.snippet_attention(
    x[None], RIGHT[:1]
  ).std(),
  "zero distance": lambda x: losses.prototype_loss(x, RIGHT, SURE, WRONG > 0),
  "absent class": lambda x: losses.prototype_loss(
    x, RIGHT, 0 * SURE, RIGHT > 0
  ),
  "one snippet": lambda x: losses.cross_snippet_loss(x[:, None], WRONG),
  "certain snippets": lambda x: losses.cross_snippet_loss(x[None], WRONG[:1]),
  "certain mix": lambda x: losses.interpolation_loss(
    lambda f: f, x, x, WRONG, jnp.ones(2) / 2
  ),
  "perfect adversary": lambda x: losses.mdd_loss(x, x, x, -x),
  "equal domains": lambda x: losses.mmd_loss(x, SURE),
  "one row": lambda x: losses.coral_loss(x[:1], x),
}


@pytest.mark.parametrize("edge", EDGES)
def test_loss_is_zero_with_a_finite_gradient_at(edge):
  value, gradient = jax.jit(jax.value_and_grad(EDGES[edge]))(SURE)
  assert_allclose(value, 0, atol=1e-5)
  assert np.isfinite(gradient).all()


def test_mdd_stays_finite_when_the_adversary_agrees_on_the_target():
  loss = jax.value_and_grad(lambda x: losses.mdd_loss(x, x, x, x))
  value, gradient = loss(SURE)
  assert_allclose(value, -np.log(1e-6), rtol=1e-3)
  assert np.isfinite(gradient).all()


def test_all_pairs_is_the_mean_divergence_over_ordered_pairs():
  logits = np.random.default_rng(0).normal(size=(2, 3, 4))
  p = scipy.special.softmax(logits, axis=-1)
  want = [
    scipy.stats.entropy(video[i], video[j])
    for video in p
    for i in range(3)
    for j in range(3)
    if i != j
  ]
  np.testing.assert_allclose(
    losses.all_pairs_loss(logits), np.mean(want), rtol=1e-5
  )


def test_notebook_runs(run_notebook):
  names = run_notebook("ssa2lign_losses")
  np.testing.assert_allclose(names["attention"].mean(axis=1), 1, rtol=1e-5)
