import numpy as np
import scipy.spatial
import scipy.special

from fsvda.methods import episodic, trx

RNG = np.random.default_rng(0)
LABELS = np.array([0, 1, 0, 1, 1])
MEMBERS = np.broadcast_to(LABELS[:, None] == np.arange(2), (2, 5, 2))


def test_tuples_keep_the_frames_order():
  frames = np.array([[[1], [2], [3]]])
  assert episodic.tuples(frames, 2).tolist() == [[[1, 2], [1, 3], [2, 3]]]


def test_prototype_attends_over_all_of_a_classes_tuples():
  query_keys, query_values = RNG.normal(size=(2, 2, 3, 4))
  keys, values = RNG.normal(size=(2, 5, 3, 4))
  got = trx.prototype_distances(query_keys, query_values, keys, values, MEMBERS)
  for q, c in np.ndindex(2, 2):
    k, v = (x[c == LABELS].reshape(-1, 4) for x in (keys, values))
    prototype = scipy.special.softmax(query_keys[q] @ k.T / 2, axis=1) @ v
    want = np.sum((query_values[q] - prototype) ** 2) / 3
    np.testing.assert_allclose(got[q, c], want, rtol=1e-5)


def test_strm_takes_each_query_tuples_nearest_in_the_class():
  queries, supports = RNG.normal(size=(2, 3, 4)), RNG.normal(size=(5, 3, 4))
  got = trx.nearest_tuple_distances(queries, supports, MEMBERS)
  for q, c in np.ndindex(2, 2):
    apart = scipy.spatial.distance.cdist(
      queries[q], supports[c == LABELS].reshape(-1, 4)
    )
    np.testing.assert_allclose(got[q, c], apart.min(axis=1).mean(), rtol=1e-4)
