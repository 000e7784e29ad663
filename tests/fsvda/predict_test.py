import json
import shutil

import numpy as np
import pytest

import main
from fsvda import predict


def run_json(capsys, *argv):
  assert main.main(["predict", "--json", *map(str, argv)]) == 0
  return json.loads(capsys.readouterr().out)


def test_predict_repeats_the_runs_answers_from_the_model_alone(
  finished_run, clips, tmp_path, capsys
):
  shutil.copytree(finished_run / "model", tmp_path / "model")
  rows = run_json(capsys, "--workdir", tmp_path, clips / "test")
  results = json.loads((finished_run / "results.json").read_text())
  wrong = [
    (r["path"], r["label"]) for r in rows if f"/{r['label']}/" not in r["path"]
  ]
  assert len(rows) == 12
  assert wrong == [(m["path"], m["predicted"]) for m in results["mistakes"]]
  (alone,) = predict.Classifier(tmp_path).predict(rows[5]["path"])
  assert alone["probabilities"] == pytest.approx(
    rows[5]["probabilities"], abs=1e-5
  )
  assert sum(alone["probabilities"].values()) == pytest.approx(1)


@pytest.mark.parametrize("window", [0.3, 5])
def test_timeline_covers_the_video_without_gaps(
  finished_run, clips, capsys, window
):
  path = clips / "test/up/000.mp4"
  rows = run_json(
    capsys, "--workdir", finished_run, "--timeline", "--window", window, path
  )
  assert [r["start_s"] for r in rows] == [0] + [r["end_s"] for r in rows[:-1]]
  assert rows[-1]["end_s"] == 2
  assert predict.as_table(rows).split()[:5] == list(rows[0])


def test_intervals_change_midway_between_windows():
  spans = np.array([[0, 2], [1, 3], [2, 4], [3, 5.5]])
  scores = np.array([[0.9, 0.1], [0.7, 0.3], [0.4, 0.6], [0.2, 0.8]])
  assert list(predict.intervals(spans, scores, ["a", "b"])) == [
    {
      "start_s": 0,
      "end_s": 2.5,
      "label": "a",
      "probability": pytest.approx(0.8),
    },
    {
      "start_s": 2.5,
      "end_s": 5.5,
      "label": "b",
      "probability": pytest.approx(0.7),
    },
  ]


def test_bad_videos_are_all_named_with_status_2(finished_run, tmp_path, capsys):
  argv = ["predict", f"--workdir={finished_run}", str(tmp_path), "absent.mp4"]
  assert main.main(argv) == 2
  out, err = capsys.readouterr()
  assert not out and "holds no videos" in err and "absent.mp4: no such" in err
