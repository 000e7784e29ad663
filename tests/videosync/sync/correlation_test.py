import numpy as np

from videosync.sync.correlation import Table


def test_each_row_is_its_windows_cross_correlation():
  rng = np.random.default_rng(0)
  a, b = (rng.normal(size=(n, 40)).astype(np.float32) for n in (150, 70))
  table = Table([a], [b])
  for row, products in enumerate(table.products):
    window = b * (np.arange(70) // table.window == row)[:, None]
    want = sum(np.correlate(a[:, c], window[:, c], "full") for c in range(40))
    got = products[table.zero - 69 : table.zero + 150]
    np.testing.assert_allclose(got, want, atol=1e-3)


def test_unrelated_series_score_with_unit_variance_however_smooth():
  rng = np.random.default_rng(0)
  for smoothness in (1, 9):
    noise = rng.normal(size=(2, 3000, 4, 1)).astype(np.float32)
    a, b = sum(np.roll(noise[..., 0], n, axis=1) for n in range(smoothness))
    table = Table([a], [b])
    sums = table.products.sum(axis=0), table.variances.sum(axis=0)
    scores = table.score(*sums, len(table.rows))
    assert 0.85 < scores[table.overlaps > 1500].std() < 1.1
