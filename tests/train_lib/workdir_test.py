import pytest
from ml_collections import ConfigDict

from input_pipeline.errors import InputError
from train_lib import workdir


def claim(folder, seed=0, videos="a"):
  config = ConfigDict({"seed": seed})
  return workdir.claim(folder, config, {"videos": videos}, free=())


def test_second_run_is_refused_while_the_first_holds_the_folder(tmp_path):
  with claim(tmp_path):
    saved = (tmp_path / "run.json").read_bytes()
    with (
      pytest.raises(InputError, match="is using it"),
      claim(tmp_path, seed=1),
    ):
      pass
    assert (tmp_path / "run.json").read_bytes() == saved
  with claim(tmp_path, seed=1):
    assert (tmp_path / "run.json").read_bytes() != saved


def test_results_are_guarded_even_without_checkpoints(tmp_path):
  with claim(tmp_path):
    workdir.write_results(tmp_path, {})
  with (
    pytest.raises(InputError, match="videos have changed"),
    claim(tmp_path, videos="b"),
  ):
    pass
