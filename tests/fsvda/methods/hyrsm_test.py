import numpy as np

from fsvda.methods import hyrsm


def test_set_distance_ignores_order_and_counts_both_ways():
  query = np.array([[[1.0, 0], [0, 2]]])
  classes = np.array([[[[0, 1.0], [3, 0]], [[1, 0], [-1, 0]]]])
  # Against the second class: 0 + 1 from the query, and 0 + 1 back.
  np.testing.assert_allclose(
    hyrsm.set_distances(query, classes), [[0, 2]], atol=1e-6
  )
