import json
import shutil

import pytest

from fsvda import memory, step, sweep, train
from input_pipeline.errors import InputError

WEIGHTS = "model/weights.safetensors"


def test_shared_work_changes_no_weight(
  tiny_config, finished_run, tmp_path, monkeypatch
):
  build, built = step.build, []
  monkeypatch.setattr(step, "build", lambda *a: built.append(a) or build(*a))
  config = tiny_config()
  config.sweep.update(supports=(1, 0), seeds=(1, 0))
  rows = sweep.sweep(config, tmp_path)
  assert (len(rows), len(built)) == (4, 1)
  assert json.loads((tmp_path / "sweep.json").read_text())["runs"] == rows
  weights = [path.read_bytes() for path in sorted(tmp_path.rglob(WEIGHTS))]
  assert weights[0] == (finished_run / WEIGHTS).read_bytes()
  assert len(set(weights)) == 4

  # After a crash, the runs of one group stand at different steps.
  shutil.rmtree(
    tmp_path / "ssa2lign/shots2/support0/seed0/checkpoints/ssa2lign/8"
  )
  shutil.rmtree(tmp_path / "ssa2lign/shots2/support1/seed0")
  assert sweep.sweep(config, tmp_path) == rows
  assert weights == [
    path.read_bytes() for path in sorted(tmp_path.rglob(WEIGHTS))
  ]


def test_run_without_a_cache_ends_the_same(
  tiny_config, finished_run, tmp_path, monkeypatch
):
  monkeypatch.setattr(memory, "cache_capacity", lambda *_: 0)
  train.train(tiny_config(), tmp_path)
  assert (tmp_path / WEIGHTS).read_bytes() == (
    finished_run / WEIGHTS
  ).read_bytes()


def test_every_run_is_checked_before_any_starts(tiny_config, tmp_path):
  config = tiny_config()
  config.sweep.update(shots=(2, 9), methods=("ssa2lign", "other"))
  with pytest.raises(
    InputError, match=r"(?s)fewer than the 9 shots.*got 'other'"
  ):
    sweep.sweep(config, tmp_path)
  assert not any(tmp_path.iterdir())
