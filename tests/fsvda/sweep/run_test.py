import csv
import json
import shutil

import numpy as np
import pytest

import main
from configs import ssa2lign_daily_da
from fsvda import memory, predict, train
from fsvda.methods import registry
from fsvda.sweep import estimate, grid, run
from input_pipeline import generated_actions
from input_pipeline.errors import InputError

WEIGHTS = "model/weights.safetensors"
NEW_METHOD = """
from fsvda.methods import registry, supervised

@registry.register("short_features")
class ShortFeatures(supervised.SourceAndTarget):
  def alignment(self, heads, batch, key, progress):
    return {"length": 0.1 * (batch.both() ** 2).mean()}
"""


def test_shared_work_changes_no_weight(tiny_config, finished_run, tmp_path):
  config = tiny_config()
  config.sweep.update(supports=(1, 0), seeds=(1, 0), keep_models=True)
  outcome = run.sweep(config, tmp_path)
  assert (
    json.loads((tmp_path / "sweep.json").read_text())["runs"] == outcome.runs
  )
  weights = [path.read_bytes() for path in sorted(tmp_path.rglob(WEIGHTS))]
  assert weights[0] == (finished_run / WEIGHTS).read_bytes()
  assert len(set(weights)) == 4

  # After a crash, the runs of one group stand at different steps.
  ahead = tmp_path / "ssa2lign/shots2/support0/seed0"
  shutil.rmtree(ahead / "checkpoints/ssa2lign/8")
  (ahead / "results.json").unlink()
  shutil.rmtree(tmp_path / "ssa2lign/shots2/support1/seed0")
  assert run.sweep(config, tmp_path) == outcome
  assert weights == [
    path.read_bytes() for path in sorted(tmp_path.rglob(WEIGHTS))
  ]
  config.epochs = 5
  with pytest.raises(InputError, match="epochs was 4, and is now 5"):
    run.sweep(config, tmp_path)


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
    run.sweep(config, tmp_path)
  assert not any(tmp_path.iterdir())


def test_method_from_outside_is_swept_beside_others_and_a_failure(
  tiny_config, config_file, clips, tmp_path, capsys
):
  path = config_file(tiny_config(), "ssa2lign_demo")
  path.write_text(path.read_text() + NEW_METHOD)
  variants = {
    "diverges": {"optimizer.learning_rate": 1e30},
    "lower": {"loss.prototype_update": 0.3},
  }
  status = main.main([
    *("sweep", f"--config={path}", f"--workdir={tmp_path}/w"),
    "--config.sweep.methods=diverges,short_features,ssa2lign,lower",
    f"--config.sweep.variants={variants}",
    "--config.sweep.keep_models=true",
  ])  # fmt: skip
  printed = capsys.readouterr().out
  assert status == 3 and "3 of 4 runs are finished" in printed
  assert "diverges/shots2/support0/seed0 failed" in printed
  assert "lower the optimizer's learning_rate" in printed
  own = tmp_path / "w/short_features/shots2/support0/seed0"
  accuracy = json.loads((own / "results.json").read_text())["accuracy"]
  assert f"| short_features | {100 * accuracy:.1f} |" in printed
  assert {p.name for p in (tmp_path / "w").glob("*.png")} == {
    "sensitivity.png",
    "tsne.png",
  }
  del registry.METHODS["short_features"]  # `predict` needs none of its code.
  rows = predict.Classifier(own).predict(clips / "test")
  assert np.mean([f"/{r['label']}/" in r["path"] for r in rows]) == accuracy


@pytest.fixture(scope="module")
def miniature(tmp_path_factory):
  """Daily-DA's layout, with 4 classes; Kinetics has lost three videos."""
  folder = tmp_path_factory.mktemp("daily")
  (folder / "lists").mkdir()
  for name in ("arid", "hmdb51", "mit", "kinetics"):
    for split in ("train", "test"):
      generated_actions.write(folder / name / split, f"{name}/{split}", 3)
      paths = sorted((folder / name / split).glob("*/*.mp4"))
      rows = [
        f"{i}\t{i // 3}\t{p.relative_to(folder / name)}\n"
        for i, p in enumerate(paths)
      ]
      (folder / f"lists/{name}_daily_{split}.txt").write_text("".join(rows))
  (folder / "kinetics/train/up/000.mp4").unlink()
  (folder / "kinetics/test/up/000.mp4").unlink()
  (folder / "kinetics/test/left/001.mp4").write_bytes(b"")
  return folder


def test_daily_protocol_on_a_miniature_copy(miniature, tiny_config, tmp_path):
  config, tiny = ssa2lign_daily_da.get_config(), tiny_config()
  assert len(config.sweep.tasks) == 12
  config.update(epochs=1, model=tiny.model, sampling=tiny.sampling)
  config.sampling.source_videos = 8
  config.data.folder = str(miniature)
  config.sweep.update(methods=("trx",), shots=(3,), supports=(0,), seeds=(0,))
  assert "12 runs, of which this job has 6 left" in estimate.dry_run(
    config, tmp_path, "1/2"
  )
  assert not any(tmp_path.iterdir())
  assert "6 of 12 runs" in str(run.sweep(config, tmp_path, "1/2"))
  outcome = run.sweep(config, tmp_path, "0/2")
  assert "12 of 12 runs" in str(outcome)
  assert not [*tmp_path.rglob("checkpoints"), *tmp_path.rglob("model")]

  with (tmp_path / "tables.csv").open() as file:
    rows = {row["task"]: row for row in csv.DictReader(file)}
  assert rows["kinetics-to-arid"]["missing_videos"] == "1 source"
  assert rows["mit-to-kinetics"]["missing_videos"] == "1 target, 2 test"
  assert rows["hmdb51-to-arid"]["paper_accuracy"] == "24.679"  # Its Table 3.
  assert float(rows["average"]["paper_accuracy"]) == pytest.approx(
    35.424, abs=1e-3
  )
  mean = np.mean([each["accuracy"] for each in outcome.runs])
  assert float(rows["average"]["accuracy"]) == pytest.approx(100 * mean)
  assert "[24.7]" in outcome.table and "(missing 1 source)" in outcome.table
  assert "model.init is random, and was facebook" in outcome.table
  assert r"\begin{tabular}" in (tmp_path / "tables.tex").read_text()


def test_every_row_of_the_paper_is_a_valid_and_distinct_config(tiny_config):
  config = tiny_config()
  config.sampling.update(source_videos=8, target_videos=4)
  config.sweep.methods = ("tables_1_to_3", "table_4", "table_5", "sensitivity")
  entries = grid.expand(config)
  assert len({entry.config.to_json() for entry in entries}) == 13 + 7 + 5 + 10


@pytest.mark.parametrize("field", ["data.source", "seed"])
def test_variant_with_other_source_batches_trains_apart(
  tiny_config, clips, tmp_path, field
):
  shutil.copytree(clips / "source", tmp_path / "other")
  (tmp_path / "other/up/000.mp4").unlink()
  config = tiny_config()
  value = str(tmp_path / "other") if field == "data.source" else 1
  config.sweep.variants = {"other": {field: value}}
  config.sweep.methods = ("ssa2lign", "other", "source_and_target")
  groups = grid.groups(grid.expand(config))
  assert sorted([entry.cell.row for entry in group] for group in groups) == [
    ["other"],
    ["ssa2lign", "source_and_target"],
  ]
