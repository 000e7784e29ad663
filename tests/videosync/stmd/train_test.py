import itertools
import json

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file

import main
from configs import stmd_table1
from input_pipeline import cube_sphere, video
from input_pipeline.errors import InputError, NoAnswerError
from train_lib import checkpoints
from videosync.stmd import backbones, train, trained


def cut(source, path, start, stop):
  with video.Reader(source) as reader:
    frames = itertools.islice(reader, start, stop)
    video.write(path, map(reader.pixels, frames), reader.fps, crf=10)
  return path


def brightness(path):
  with video.Reader(path) as reader:
    return np.float32([reader.pixels(frame, layout="gray") for frame in reader])


@pytest.fixture(scope="module")
def finished_run(small_config, tmp_path_factory):
  workdir = tmp_path_factory.mktemp("run")
  train.train(small_config(), workdir)
  return workdir


def test_run_scores_every_test_pair_and_beats_chance(finished_run):
  results = json.loads((finished_run / "results.json").read_text())
  # 40 test frames hold 33 clips; at offset t, 33 - |t| pairs.
  assert results["pairs"] == 9 * 33 - 20
  assert 3 / 9 < results["d0"] <= results["d1"] <= results["d3"]
  pictures = {path.stem for path in (finished_run / "report").glob("*.png")}
  assert {"cmc", "parts", "reconstructions", "similarity"} <= pictures


def test_run_that_is_stopped_in_each_stage_ends_the_same(
  finished_run, small_config, tmp_path, monkeypatch
):
  save, saved = checkpoints.Checkpoints.save, []

  def save_and_stop(self, step, *content):
    save(self, step, *content)
    saved.append(step)
    if len(saved) in (3, 15):
      raise KeyboardInterrupt

  monkeypatch.setattr(checkpoints.Checkpoints, "save", save_and_stop)
  for _ in range(2):
    with pytest.raises(KeyboardInterrupt):
      train.train(small_config(), tmp_path)
  train.train(small_config(), tmp_path)
  assert saved == [*range(10, 121, 10), *range(10, 61, 10)]
  for name in ("model/weights.safetensors", "results.json"):
    assert (tmp_path / name).read_bytes() == (finished_run / name).read_bytes()


def test_model_finds_the_offset_of_short_clips(finished_run, rig, tmp_path):
  a = cut(rig / "cam0.mp4", tmp_path / "a.mp4", 20, 60)
  b = cut(rig / "cam1.mp4", tmp_path / "b.mp4", 23, 63)
  model = trained.Synchroniser(finished_run)
  assert [model.offset_s(a, b), model.offset_s(b, a)] == [3 / 24, -3 / 24]
  video.write(tmp_path / "c.mp4", np.full((20, 32, 32, 3), 200, np.uint8), 24)
  with pytest.raises(InputError, match="no camera of the training rig"):
    model.offset_s(a, tmp_path / "c.mp4")


@pytest.mark.parametrize("late", [7, 30, 90])  # K is 4.
def test_model_refuses_clips_that_start_too_far_apart(
  finished_run, rig, tmp_path, late
):
  a = cut(rig / "cam0.mp4", tmp_path / "a.mp4", 20, 60)
  b = cut(rig / "cam1.mp4", tmp_path / "b.mp4", 20 + late, 60 + late)
  with pytest.raises(NoAnswerError, match="better than chance"):
    trained.Synchroniser(finished_run).offset_s(a, b)


def test_every_comparison_gives_a_row(small_config, rig, tmp_path, monkeypatch):
  resnet = backbones.ResNet(backbones.ResNetSize((1,), 4), 32)
  params = resnet.init(jax.random.key(0), np.zeros((1, 32, 32, 3)))["params"]
  monkeypatch.setattr(backbones, "load_resnet", lambda _: (resnet.size, params))
  config = small_config()
  config.comparisons = stmd_table1.get_config().comparisons
  config.data.keypoints = str(rig)
  config.steps_per_epoch = 2
  config.head.update(epochs=1, steps_per_epoch=2)
  rows = train.train(config, tmp_path)["comparisons"]
  assert list(rows) == [
    "paper_head", "untrained", "points", "points_encoded", "tcc_ds1",
    "lamv_ds1", "synnet_parts", "synnet_points", "epoch_1", "background_kept",
  ]  # fmt: skip
  assert {row["pairs"] for row in rows.values()} == {277}
  assert (
    rows["untrained"]["point_error_widths"]
    != rows["epoch_1"]["point_error_widths"]
  )


def test_unsynchronised_videos_become_training_data(small_config, tmp_path):
  cube_sphere.write(tmp_path / "whole", frames=420)
  a = cut(tmp_path / "whole/cam0.mp4", tmp_path / "a.mp4", 0, 400)
  b = cut(tmp_path / "whole/cam1.mp4", tmp_path / "b.mp4", 17, 420)
  assert (
    main.main(["sync", str(a), str(b), "--trim", f"--out={tmp_path}/out"]) == 0
  )
  for camera in range(2):
    whole, trimmed = (
      brightness(tmp_path / name)
      for name in (f"whole/cam{camera}.mp4", f"out/trimmed/cam_{camera}.mp4")
    )
    assert len(trimmed) == 400 - 17
    assert np.abs(whole - trimmed[100]).mean(axis=(1, 2)).argmin() == 100 + 17
  config = small_config(tmp_path / "out/trimmed")
  config.steps_per_epoch = config.head.steps_per_epoch = 5
  assert train.train(config, tmp_path / "run")["pairs"] > 500


def test_two_hosts_end_as_one_does(
  small_config, config_file, on_two_hosts, tmp_path
):
  config = small_config()
  # Adam would turn the hosts' rounding errors into whole steps.
  config.optimizer.name = config.head.optimizer.name = "sgd"
  config.steps_per_epoch = config.head.steps_per_epoch = 5
  path = config_file(config, "stmd_demo")
  on_two_hosts(f"--config={path}", f"--workdir={tmp_path / 'two'}")
  results = train.train(config, tmp_path / "one")
  one, two = (
    load_file(tmp_path / n / "model/weights.safetensors")
    for n in ("one", "two")
  )
  for name, weights in one.items():
    np.testing.assert_allclose(
      two[name], weights, atol=1e-3, rtol=1e-2, err_msg=name
    )
  assert (
    json.loads((tmp_path / "two/results.json").read_text())["d0"]
    == results["d0"]
  )


def test_notebook_shows_the_models_own_answer(finished_run, rig, run_notebook):
  names = run_notebook("stmd_parts", WORKDIR=finished_run, VIDEOS=rig, START=20)
  shapes = {name: x.shape for name, x in names["matrices"].items()}
  assert shapes == {"learned similarity": (7, 7), "geometric agreement": (8, 8)}
  # This model is too small to be right every time, but beats chance by far.
  answers = [
    names["model"].compare(
      *names["tracks"], [slice(i, i + 8), slice(i + 3, i + 11)]
    )
    for i in range(0, 120, 4)
  ]
  assert np.mean([scores.argmax() == 4 + 3 for _, scores in answers]) > 2 / 9
