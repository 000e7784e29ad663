import json

import numpy as np
import pytest

import main
from fsvda import export, predict
from input_pipeline import frames
from input_pipeline.errors import InputError


def test_export_moves_and_answers_alike_here_and_in_transformers(
  finished_run, clips, tmp_path
):
  assert (
    main.main(["export", f"--workdir={finished_run}", f"--out={tmp_path}/a"])
    == 0
  )
  folder = (tmp_path / "a").rename(tmp_path / "b")
  rows = predict.Classifier(folder).predict(clips / "test")
  assert rows == predict.Classifier(finished_run).predict(clips / "test")
  text = (folder / "vidalign.json").read_text()
  assert str(clips) not in text
  with pytest.raises(InputError, match="already holds files"):
    export.export(finished_run, folder)

  torch = pytest.importorskip("torch", reason="needs the parity extra")
  transformers = pytest.importorskip("transformers")
  model, report = transformers.AutoModelForVideoClassification.from_pretrained(
    folder, output_loading_info=True
  )
  assert not any(report.values())
  settings = json.loads(text)
  how, count = settings["preprocessing"], settings["sampling"]["frames"]
  clip, _ = frames.uniform_clip(
    rows[0]["path"], frames.Framing(how["size"]), count
  )
  pixels = (np.moveaxis(clip, -1, 1) / 255 - how["pixel_mean"]) / how[
    "pixel_std"
  ]
  scores = (
    model(torch.tensor(pixels[None]).float()).logits.softmax(1)[0].tolist()
  )
  theirs = {model.config.id2label[i]: score for i, score in enumerate(scores)}
  assert theirs == pytest.approx(rows[0]["probabilities"], abs=1e-4)
