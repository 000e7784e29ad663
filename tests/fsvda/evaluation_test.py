import pytest

from fsvda import evaluation


def test_wilson_interval_matches_the_closed_form():
  # (p + z²/2n ± z·√(p(1-p)/n + z²/4n²)) / (1 + z²/n), worked out for 8 of 10.
  assert evaluation.wilson_interval(8, 10) == pytest.approx(
    [0.4902, 0.9433], abs=1e-4
  )


def test_class_names_stay_text_in_the_report(tmp_path):
  results = {
    "method": "ssa2lign",
    "steps": 1,
    "clips": {"test": 3},
    "missing": {},
    "classes": ["<script>", r"$\broken$"],
    "accuracy": 2 / 3,
    "accuracy_interval": [0.2, 0.9],
    "confusion": [[2, 1], [0, 0]],
  }
  evaluation.write_report(tmp_path, results, [{"step": 1, "loss": 1.0}])
  page = (tmp_path / "report/index.html").read_text()
  assert "<script>" not in page
  assert "<td>&lt;script&gt;</td><td>2 of 3</td><td>66.7%</td>" in page
