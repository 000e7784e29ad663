import numpy as np
import sklearn.linear_model

from configs import adapt_cpu
from fsvda import export, predict, train, two_stream
from fsvda.methods import adapt


def test_solution_is_weighted_ridge_on_scaled_groups():
  rng, ridge, width = (
    np.random.default_rng(0),
    adapt_cpu.get_config().ridge,
    320,
  )
  x, y = (
    rng.normal(1, rng.uniform(1, 3, width), (50, width)),
    rng.integers(0, 3, 50),
  )
  sums = np.stack(
    [
      adapt.moments(x[rows], y[rows], 3)
      for rows in np.split(np.arange(50), [40])
    ]
  )
  head = adapt.solve(sums, [1, 3], ridge)

  shares = np.r_[[1 / 4 / 40] * 40, [3 / 4 / 10] * 10]
  variances, scales = np.cov(x.T, aweights=shares, ddof=0).diagonal(), []
  for name, size in two_stream.groups(width).items():
    share = ridge.weights[name] / sum(ridge.weights.values())
    scales += [np.sqrt(share / variances[len(scales) :][:size].sum())] * size
  reference = sklearn.linear_model.Ridge(ridge.penalty).fit(
    x * scales, np.eye(3)[y], shares
  )
  new = rng.normal(size=(5, width))
  np.testing.assert_allclose(
    new @ head[:-1] + head[-1], reference.predict(new * scales), atol=1e-3
  )


def test_recipe_learns_directions_from_motion_alone_and_exports(
  clips, tmp_path
):
  config = adapt_cpu.get_config()
  config.model.update(init="random", size=32)
  config.model.random.update(width=8, depth=1, heads=1)
  config.data.update({r: str(clips / r) for r in ("source", "target", "test")})
  results = train.train(config, tmp_path / "run")
  assert results["accuracy"] >= 0.75  # Chance is 0.25.
  assert f"scores {results['unadapted_accuracy']:.1%}" in train.describe(
    results, ""
  )
  export.export(tmp_path / "run", tmp_path / "out")
  rows = predict.Classifier(tmp_path / "out").predict(clips / "test")
  assert (
    np.mean([f"/{r['label']}/" in r["path"] for r in rows])
    == results["accuracy"]
  )
