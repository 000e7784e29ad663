import shutil

import numpy as np
import pytest

from configs import loading
from fsvda import data
from input_pipeline import prepare
from input_pipeline.errors import InputError
from input_pipeline.sampling import BatchPlan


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


def test_prepared_sets_and_other_letter_case_give_the_same_batches(
  clips, tiny_config, tmp_path
):
  shutil.copytree(clips, tmp_path / "raw")
  (tmp_path / "raw/target/up").rename(tmp_path / "raw/target/UP")
  for role in ("source", "target", "test"):
    prepare.export(str(tmp_path / "raw" / role), str(tmp_path / role), size=16)
  shutil.rmtree(tmp_path / "raw")

  def last_batch(config):
    task = data.open_task(config, data.check(config, needs_target=True))
    plan = BatchPlan(**config.sampling.to_dict())
    return list(task.batches(plan, seed=0, epochs=2, first_step=0))[-1]

  want = last_batch(tiny_config())
  np.testing.assert_equal(last_batch(tiny_config(tmp_path)), want)
  assert want["clips"].shape == (12, 4, 16, 16, 3)
  assert np.ptp(want["labels"][6:].reshape(2, 3), axis=1).tolist() == [0, 0]
