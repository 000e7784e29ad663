import itertools

import numpy as np

from videosync.stmd.timeline import SPLITS, Timeline

SPLIT = Timeline.split(
  [[0, 1, 2], [3, 4]], [100] * 3 + [41] * 2, 0.1, 0.2, max_offset=2
)


def frames_used(splits, name):
  return {
    (video, start + frame)
    for a, b, i, j in splits.pairs(name).tolist()
    for video, start in ((a, i), (b, j))
    for frame in range(4)
  }


def test_splits_follow_one_another_and_share_no_frame():
  assert SPLIT.edges.tolist() == [[0, 70, 80, 100], [0, 27, 33, 41]]
  used = [frames_used(SPLIT, name) for name in SPLITS]
  assert sum(map(len, used)) == len(set.union(*used)) == 382
  assert {(v, f) for v, _, f in SPLIT.views().tolist()} == used[0]


def test_downsampled_frames_stay_in_their_split():
  for name in ("train", "test"):
    halved = {(v, 2 * f) for v, f in frames_used(SPLIT.downsampled(2), name)}
    assert halved <= frames_used(SPLIT, name)
  assert (SPLIT.short_takes(), len(SPLIT.downsampled(2).short_takes())) == (
    [],
    2,
  )


def test_pairs_are_all_those_within_k():
  pairs = SPLIT.pairs("test")
  starts = itertools.product(range(33, 38), repeat=2)
  want = [[3, 4, i, j] for i, j in starts if abs(i - j) <= 2]
  assert pairs[pairs[:, 0] == 3].tolist() == want
  assert np.unique(pairs[:, :2], axis=0).tolist() == [
    [0, 1],
    [0, 2],
    [1, 2],
    [3, 4],
  ]


def test_mismatched_pairs_are_out_of_range_and_hold_no_test_frame():
  a, b, i, j = SPLIT.mismatched(200).T
  assert (a != b).all() and (j >= 0).all() and (i - j > 2).all()
  assert set(zip(a, i + 3, strict=True)) <= frames_used(SPLIT, "val")
