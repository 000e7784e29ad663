import json
import shutil

import pytest

from fsvda import train
from fsvda.methods.ssa2lign import SSA2lign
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
  with pytest.raises(InputError, match="training videos or first weights"):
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
