import numpy as np
from scipy import stats

from input_pipeline import generated_actions


def track(clip):
  """The dark shape's centre in each frame, as angles around the picture."""
  shape = clip.mean(axis=-1) < 125
  wave = np.exp(2j * np.pi * np.arange(32) / 32)
  return np.angle([shape.sum(axis=1) @ wave, shape.sum(axis=2) @ wave]).T


def test_motion_gives_the_class_and_position_does_not():
  rng = np.random.default_rng(0)
  ways = {"right": (1, 0), "left": (-1, 0), "down": (0, 1), "up": (0, -1)}
  for action, way in ways.items():
    clips = [
      generated_actions.render(rng, action, night=False) for _ in range(40)
    ]
    tracks = np.array([track(clip) for clip in clips])
    travel = np.diff(np.unwrap(tracks, axis=1), axis=1).sum(axis=1)
    assert np.all(travel @ way > 0.9 * np.linalg.norm(travel, axis=1))
    for places in tracks[:, [0, -1]].reshape(40, 4).T:
      assert (
        stats.kstest(places, stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue
        > 0.001
      )


def test_set_is_the_same_each_time_it_is_written(tmp_path):
  for name in "ab":
    generated_actions.write(tmp_path / name, "night/test", clips_per_class=6)
  a, b = (
    [path.read_bytes() for path in sorted((tmp_path / name).glob("*/*"))]
    for name in "ab"
  )
  assert len(a) == 24 and a == b
