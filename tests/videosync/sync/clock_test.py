import itertools

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

from videosync.sync import clock
from videosync.sync.pair import Match, Segment, Verdict

PERIODS = [1 / 30] * 5


def match(*offsets_s, rate=1.0, evidence=10):
  segments = [Segment(0, 60, offset_s, rate) for offset_s in offsets_s]
  none = np.zeros(0)
  return Match(Verdict.RELIABLE, segments, 12, evidence, 0.002, [], none, none)


@hypothesis.settings(derandomize=True, max_examples=30, deadline=None)
@hypothesis.given(
  st.lists(
    st.tuples(st.floats(-50, 50), st.floats(0.99, 1.01)), min_size=1, max_size=4
  )
)
def test_consistent_matches_give_back_the_clocks(others):
  clocks = [(0, 1), *others]
  matches = {
    (i, j): match((b[0] - a[0]) / a[1], rate=b[1] / a[1])
    for (i, a), (j, b) in itertools.combinations(enumerate(clocks), 2)
  }
  solved = clock.solve(matches, PERIODS).clocks
  np.testing.assert_allclose(list(solved.values()), clocks, atol=1e-7)


def test_a_cycle_that_does_not_close_leaves_out_its_weakest_camera():
  matches = {
    (0, 1): match(1, evidence=5),
    (0, 2): match(3, evidence=20),
    (1, 2): match(2.2, evidence=6),
  }
  solution = clock.solve(matches, PERIODS)
  assert solution.contradicted == {1}
  assert solution.clocks == {0: (0, 1), 2: pytest.approx((3, 1))}


def test_one_wrong_match_is_outvoted():
  matches = {
    (a, b): match(b - a) for a, b in itertools.combinations(range(4), 2)
  }
  matches[0, 2] = match(7, evidence=30)
  clocks = clock.solve(matches, PERIODS).clocks
  assert [clocks[n][0] for n in range(4)] == pytest.approx([0, 1, 2, 3])


def test_a_camera_that_jumps_is_not_placed_by_a_match_on_one_side():
  matches = {(0, 1): match(1, 1.3), (0, 2): match(2), (1, 2): match(1)}
  assert set(clock.solve(matches, PERIODS).clocks) == {0, 2}
