import pytest
import scipy.stats

from fsvda.sweep import scores


def test_paired_interval_is_students():
  ours, theirs = [50.0, 62, 71], [48.0, 57, 70]
  by_seed = [
    {(0, seed): x for seed, x in enumerate(xs)} for xs in (ours, theirs)
  ]
  by_seed[0][0, 9] = 99.0  # It has no partner.
  mean, margin, runs = scores.estimate(scores.difference(*by_seed))
  want = scipy.stats.ttest_rel(ours, theirs).confidence_interval()
  assert (mean - margin, mean + margin, runs) == pytest.approx((*want, 3))


def test_seeds_on_the_same_supports_do_not_narrow_the_interval():
  repeats = {
    (support, seed): 10.0 * support for support in (0, 1) for seed in range(5)
  }
  assert scores.estimate(repeats) == pytest.approx(
    (5, 12.706 * 5, 10), rel=1e-4
  )
  assert scores.estimate({(0, 0): 7.0}) == (7, None, 1)
