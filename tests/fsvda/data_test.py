import shutil

import numpy as np
import pytest

from configs import loading
from fsvda import data
from input_pipeline import prepare
from input_pipeline.errors import InputError


def test_all_bad_input_is_named_at_once(clips, tmp_path):
  shutil.copytree(clips, tmp_path, dirs_exist_ok=True)
  (tmp_path / "source/up/broken.mp4").write_text("not a video")
  (tmp_path / "target/up/empty.mp4").touch()
  (tmp_path / "source/left").rename(tmp_path / "source/spin")
  (tmp_path / "target/down/000.mp4").unlink()
  shutil.copy(tmp_path / "target/right/001.mp4", tmp_path / "test/right/x.mp4")
  overrides = {
    f"data.{r}": str(tmp_path / r) for r in ("source", "target", "test")
  }
  overrides |= {"data.shots": "3", "data.val": "", "loss.semantic_wieght": "1"}
  with pytest.raises(InputError) as error:
    loading.load("ssa2lign_demo", overrides)
  for message in [
    "broken.mp4: not a video",
    "empty.mp4: the file is empty",
    "source: class 'spin' is not in",
    "target: class 'left' is not in",
    "class 'down' has 2 clips, fewer than the 3 shots",
    "x.mp4: this clip of data.test is also trained on",
    "did you mean loss.semantic_weight?",
  ]:
    assert message in str(error.value)


def test_prepared_sets_and_other_letter_case_give_the_same_frames(
  clips, tiny_config, tmp_path
):
  shutil.copytree(clips, tmp_path / "raw")
  (tmp_path / "raw/target/up").rename(tmp_path / "raw/target/UP")
  for role in ("source", "target", "test"):
    prepare.export(str(tmp_path / "raw" / role), str(tmp_path / role), size=16)
  shutil.rmtree(tmp_path / "raw")

  def last_frames(config):
    task = data.open_task(config, data.check(config, needs_target=True))
    return [
      (s.labels, s.videos.read(len(s.labels) - 1, [3, 30]))
      for s in task.domains()
    ]

  np.testing.assert_equal(
    last_frames(tiny_config(tmp_path)), last_frames(tiny_config())
  )
