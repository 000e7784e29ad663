import numpy as np

from videosync.mosaic import alignment, views
from videosync.mosaic.matching import Link


def test_long_noisy_strip_keeps_its_scale_and_sheds_a_false_link():
  rng, count = np.random.default_rng(0), 80

  def link(step):
    points = rng.uniform((step - 0.8, -0.6), (0.8, 0.6), (60, 2))
    return Link(points, points - (step, 0) + rng.normal(0, 1e-3, (60, 2)), 0.9)

  links = {(i, i + n): link(0.5 * n) for n in (1, 2) for i in range(count - n)}
  links[10, 12] = Link(
    links[10, 12].first[:20], links[10, 12].second[:20] + 0.05, 0.3
  )
  poses, errors = alignment.align(count + 1, links)
  assert sorted(poses) == list(range(count))
  assert [pair for pair, error in errors.items() if error > 0.005] == [(10, 12)]
  centres = np.array(
    [views.transform(x, np.zeros((1, 2)))[0] for x in poses.values()]
  )
  np.testing.assert_allclose(
    np.hypot(*np.diff(centres, axis=0).T), 0.5, rtol=0.01
  )
