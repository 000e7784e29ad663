import numpy as np

from fsvda.methods import sava

CLIPS = np.array([[[1.0], [10], [100]]])


def test_video_is_the_attention_weighted_sum_of_its_clips():
  got = sava.attend(CLIPS, np.log([[1, 1, 2]]))
  np.testing.assert_allclose(got, [[0.25 + 2.5 + 50]], rtol=1e-6)


def test_each_label_is_another_order():
  shuffled = sava.shuffle(CLIPS.repeat(6, axis=0), np.arange(6))[
    ..., 0
  ].tolist()
  assert shuffled[0] == [1, 10, 100] and shuffled[5] == [100, 10, 1]
  assert len(set(map(tuple, shuffled))) == 6
