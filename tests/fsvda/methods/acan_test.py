import numpy as np

from fsvda.methods import acan


def test_discrepancy_is_the_mean_mmd_of_the_classes_in_both_domains():
  x = np.random.default_rng(0).normal(size=(9, 4))
  labels = np.array([0, 0, 1, 2, 2, 0, 1, 1, 3])
  scale = np.mean([np.sum((a - b) ** 2) for a in x for b in x])

  def kernel(rows, columns):
    squared = [np.sum((x[i] - x[j]) ** 2) for i in rows for j in columns]
    variances = scale * np.array([1 / 8, 1 / 4, 1 / 2, 1, 2])
    return np.mean([np.exp(-d / (2 * variances)).sum() for d in squared])

  want = [
    kernel(s, s) + kernel(t, t) - 2 * kernel(s, t)
    for s, t in (([0, 1], [5]), ([2], [6, 7]))
  ]
  got = acan.correlation_discrepancy(x[:5], labels[:5], x[5:], labels[5:], 4)
  np.testing.assert_allclose(got, np.mean(want), rtol=1e-5)
