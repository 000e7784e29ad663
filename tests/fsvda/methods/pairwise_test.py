import numpy as np

from fsvda.methods import pairwise


def test_fada_sorts_pairs_by_class_and_domain():
  groups = pairwise.pair_groups(np.array([0, 0, 1, 0, 1]), sources=3)
  numbers = groups @ np.array([1, 2, 3, 4])
  assert numbers.tolist() == [[0, 1, 3, 2, 4], [1, 0, 3, 2, 4], [3, 3, 0, 4, 2]]
  chances = np.array([0.1, 0.2, 0.3, 0.4])
  logits = np.where(groups[..., 1:2], np.log(chances), 0)
  errors = pairwise.group_errors(logits, groups)
  np.testing.assert_allclose(errors[1], -np.log(chances), rtol=1e-5)
  np.testing.assert_allclose(errors[3], np.log(4), rtol=1e-5)


def test_dsne_compares_the_farthest_friend_with_the_nearest_stranger():
  source, labels = np.array([[0.0], [3], [2], [9]]), np.array([0, 0, 1, 1])
  target, own = np.array([[1.0], [20], [5]]), np.array([0, 1, 2])
  # The first has 4 - 1 + 1, the second 324 - 289 + 1; the third has no friend.
  assert pairwise.dsne_loss(source, labels, target, own) == (4 + 36) / 2
