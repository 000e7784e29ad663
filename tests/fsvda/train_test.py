import json
import shutil

import numpy as np
import orbax.checkpoint as ocp
import pytest
from etils.epath import backend
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem
from safetensors.numpy import load_file

from fsvda import predict, train
from fsvda.methods.ssa2lign import SSA2lign
from input_pipeline import prepare
from input_pipeline.errors import InputError

WEIGHTS = "model/weights.safetensors"


def test_every_test_video_counts_once(finished_run):
  results = json.loads((finished_run / "results.json").read_text())
  assert [sum(row) for row in results["confusion"]] == [3, 3, 3, 3]
  assert results["accuracy"] == (12 - len(results["mistakes"])) / 12
  assert len(results["supports"]) == 8
  assert any((finished_run / "tensorboard/ssa2lign").glob("events.*"))


def test_resumed_run_ends_exactly_as_an_unbroken_one(
  finished_run, tiny_config, tmp_path, monkeypatch
):
  end_of_epoch, epochs_seen = SSA2lign.end_of_epoch, []

  def crash_once(self, memory, epochs_done):
    epochs_seen.append(epochs_done)
    if epochs_seen == [1, 2, 3]:
      raise KeyboardInterrupt
    return end_of_epoch(self, memory, epochs_done)

  monkeypatch.setattr(SSA2lign, "end_of_epoch", crash_once)
  with pytest.raises(KeyboardInterrupt):
    train.train(tiny_config(), tmp_path)
  train.train(tiny_config(), tmp_path)
  assert epochs_seen == [1, 2, 3, 3, 4]
  for name in (WEIGHTS, "results.json", "report/curves.png"):
    assert (tmp_path / name).read_bytes() == (finished_run / name).read_bytes()


def test_held_out_sets_change_no_weight_and_no_test_set_no_accuracy(
  finished_run, tiny_config, tmp_path
):
  config = tiny_config()
  config.data.update(val=config.data.test, test="")
  results = train.train(config, tmp_path)
  assert "accuracy" not in results
  assert "no accuracy is claimed" in train.describe(results, tmp_path)
  assert (tmp_path / WEIGHTS).read_bytes() == (
    finished_run / WEIGHTS
  ).read_bytes()


def test_another_run_does_not_take_over_a_workdir(
  finished_run, tiny_config, clips, tmp_path
):
  config = tiny_config()
  config.seed = 1
  with pytest.raises(InputError, match="seed was 0, and is now 1"):
    train.train(config, finished_run)
  shutil.copytree(clips, tmp_path, dirs_exist_ok=True)
  (tmp_path / "source/up/000.mp4").unlink()
  with pytest.raises(InputError, match="training videos have changed"):
    train.train(tiny_config(tmp_path), finished_run)


@pytest.mark.parametrize(
  ("field", "value", "message"),
  [
    ("sampling.source_videos", 7, "is 13, which does not divide over 4"),
    ("method", "ssalign", "method: expected one of ssa2lign"),
    ("epochs", 0, "epochs: expected at least 1"),
    ("model.size", 20, "model.size: expected a multiple of 8"),
    ("model.init", "", "cannot be had"),
    ("data.target", "", "data.target: not set"),
  ],
)
def test_bad_setting_stops_before_anything_is_written(
  tiny_config, tmp_path, field, value, message
):
  config = tiny_config()
  config.update_from_flattened_dict({field: value})
  with pytest.raises(InputError, match=message):
    train.train(config, tmp_path / "run")
  assert not (tmp_path / "run").exists()


def assert_ends_as(workdir, other):
  ours, theirs = (load_file(folder / WEIGHTS) for folder in (workdir, other))
  for name, weights in theirs.items():
    # Adam makes a whole step of a gradient that is rounding error, as a key's
    # bias has.
    if not name.endswith("qkv/bias"):
      np.testing.assert_allclose(ours[name], weights, atol=2e-4, err_msg=name)
  results = [
    (folder / "results.json").read_text() for folder in (workdir, other)
  ]
  assert results[0] == results[1]


def test_two_hosts_end_as_one_does_and_it_resumes_their_checkpoint(
  finished_run, tiny_config, config_file, on_two_hosts, tmp_path
):
  path, workdir = config_file(tiny_config(), "ssa2lign_demo"), tmp_path / "run"
  on_two_hosts(f"--config={path}", f"--workdir={workdir}")
  assert_ends_as(workdir, finished_run)
  shutil.rmtree(workdir / "checkpoints/ssa2lign/8")
  train.train(tiny_config(), workdir)
  assert_ends_as(workdir, finished_run)


def test_workdir_and_prepared_set_may_be_in_a_bucket(
  finished_run, tiny_config, clips, tmp_path, monkeypatch
):
  """A folder stands in for the bucket. Orbax's own client is not tested."""
  bucket = DirFileSystem(tmp_path, LocalFileSystem(auto_mkdir=True))
  bucket._join = lambda path: f"{tmp_path}/{path.removeprefix('gs://')}"
  monkeypatch.setattr(backend.fsspec_backend, "fs", lambda _: bucket)
  manager = ocp.CheckpointManager
  monkeypatch.setattr(
    ocp,
    "CheckpointManager",
    lambda folder, options: manager(bucket._join(str(folder)), options=options),
  )
  prepare.export(str(clips / "source"), "gs://lab/source", size=16)
  config = tiny_config()
  config.data.source = "gs://lab/source"
  train.train(config, "gs://lab/run")
  for name in (WEIGHTS, "results.json", "report/curves.png"):
    assert (tmp_path / "lab/run" / name).read_bytes() == (
      finished_run / name
    ).read_bytes()
  assert len(predict.Classifier("gs://lab/run").predict(clips / "test")) == 12
  config.seed = 1
  with pytest.raises(InputError, match="gs://lab/run: holds another run"):
    train.train(config, "gs://lab/run")
