import collections
import dataclasses
import itertools

import hypothesis
import numpy as np
from hypothesis import strategies as st

from input_pipeline import sampling

PLAN = sampling.BatchPlan(
  source_videos=4,
  target_videos=2,
  snippets=3,
  frames=8,
  stride=1,
  gap=8,
  stochastic=True,
)


@hypothesis.settings(derandomize=True, max_examples=60, deadline=None)
@hypothesis.given(
  st.integers(1, 18), st.integers(1, 3), st.integers(0, 6), st.integers(0, 99)
)
def test_starts_keep_their_gap_and_repeat_only_when_they_must(
  total, count, gap, seed
):
  draws = list(itertools.combinations(range(total), count))
  widest = max((min(np.diff(d), default=gap) for d in draws), default=0)
  valid = {d for d in draws if all(np.diff(d) >= min(gap, widest))}
  rng, unused, used = np.random.default_rng(seed), np.ones(total, bool), set()
  for _ in range(10):
    starts = tuple(sampling.draw_starts(rng, unused, count, gap))
    if not valid:
      assert len(starts) == count and set(starts) == set(range(total))
      continue
    if not any(used.isdisjoint(draw) for draw in valid):
      used = set()
    assert starts in valid and used.isdisjoint(starts)
    used.update(starts)


def test_every_valid_draw_is_equally_likely():
  rng = np.random.default_rng(0)
  counts = collections.Counter(
    tuple(sampling.draw_starts(rng, np.ones(5, bool), 2, 2))
    for _ in range(3000)
  )
  assert len(counts) == 6
  assert all(430 < n < 570 for n in counts.values())


def test_epoch_passes_over_the_source_and_draws_fresh_target_snippets():
  rows = sampling.epoch_rows(PLAN, 0, 0, [30] * 10, [100, 100])
  assert rows.shape == (3, 10, 3)
  assert rows[..., 0].tolist() == [[0] * 4 + [1] * 6] * 3
  assert sorted(rows[:, :4, 1].ravel()[:10]) == list(range(10))
  assert len({tuple(row) for row in rows[:, 4:].reshape(-1, 3)}) == 18


def test_rows_follow_seed_and_epoch_and_the_source_ignores_the_target():
  def rows(seed=0, epoch=0, plan=PLAN):
    return sampling.epoch_rows(plan, seed, epoch, [30] * 10, [40] * 5).tolist()

  assert rows() == rows() != rows(seed=1) != rows(epoch=1) != rows()
  alone = rows(plan=dataclasses.replace(PLAN, target_videos=0))
  assert alone == [batch[:4] for batch in rows()]


def test_without_ssa_target_snippets_run_on_from_the_first_frame():
  plan = dataclasses.replace(PLAN, stochastic=False)
  rows = sampling.epoch_rows(plan, 0, 0, [30] * 8, [100])
  assert rows[:, 4:, 2].tolist() == [[0, 8, 16] * 2] * 2


def test_frames_of_snippets_and_test_clips():
  strided = dataclasses.replace(PLAN, frames=3, stride=4)
  assert strided.snippet_frames(5, 30).tolist() == [5, 9, 13]
  assert PLAN.snippet_frames(0, 3).tolist() == [0, 0, 0, 1, 1, 2, 2, 2]
  assert sampling.uniform_frames(40, 4).tolist() == [5, 15, 25, 35]


def test_episode_takes_its_classes_evenly():
  plan = sampling.BatchPlan(7, 0, 1, 2, 1, 0, True, ways=3)
  labels = np.arange(40) % 5
  for batch in sampling.epoch_rows(plan, 0, 0, [9] * 40, [], labels)[..., 1]:
    assert sorted(np.bincount(labels[batch], minlength=5)) == [0, 0, 2, 2, 3]
    assert len(set(batch)) == 7


def test_spread_snippets_trim_each_end():
  plan = sampling.BatchPlan(1, 1, 1, frames=2, stride=0, gap=0, stochastic=True)
  spreads = [
    plan.snippet_frames(start, 100).tolist()
    for start in range(plan.starts(100))
  ]
  assert (spreads[0], spreads[3], spreads[-1]) == ([25, 75], [21, 63], [32, 67])
