import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial import distance

from videosync.stmd import matching

WALK = np.random.default_rng(0).normal(size=(12, 3))


def test_similarity_matches_scipy():
  a, b = WALK[:6], WALK[6:]
  want = -distance.cdist(a, b, "sqeuclidean") / 6
  assert_allclose(matching.similarity_matrix(a, b), want, atol=1e-5)


def test_diagonal_means_match_numpy():
  matrix = np.random.default_rng(1).normal(size=(6, 6))
  want = [np.diagonal(matrix, -offset).mean() for offset in range(-3, 4)]
  assert_allclose(matching.diagonal_means(matrix, 3), want, atol=1e-6)


def test_a_later_start_is_a_positive_offset():
  matrix = matching.similarity_matrix(WALK[:6], WALK[2:8])
  assert matching.diagonal_means(matrix, 3).argmax() - 3 == 2


def test_offset_loss_counts_classes_from_minus_k():
  scores = np.log([[1 / 8, 3 / 8, 1 / 2]])
  assert_allclose(
    matching.offset_loss(scores, np.array([-1])), np.log(8), rtol=1e-6
  )


def test_mutual_probabilities_discount_a_frame_that_matches_many():
  got = np.exp(matching.mutual_log_probabilities(np.log([[1, 1], [1, 3]])))
  assert_allclose(got, [[1 / 4, 1 / 8], [1 / 8, 9 / 16]], rtol=1e-6)
