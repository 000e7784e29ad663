import types

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import errors

from input_pipeline.errors import InputError
from train_lib import pretrained


class Absent(errors.RemoteEntryNotFoundError):
  def __init__(self):
    pass


@pytest.fixture
def pickled_model(tmp_path, monkeypatch):
  """A mock hub, whose model has safetensors only in pull request 3."""
  (tmp_path / "config.json").write_text("{}")
  tensors = {"w": np.array([1.5], ml_dtypes.bfloat16)}
  safetensors.numpy.save_file(tensors, tmp_path / "model.safetensors")
  offers = []

  def download(name, file, revision=None, local_files_only=False):
    if local_files_only:
      raise errors.LocalEntryNotFoundError("not cached")
    if file != "config.json" and revision != "refs/pr/3":
      raise Absent
    return tmp_path / file

  monkeypatch.setattr(pretrained.hub, "hf_hub_download", download)
  monkeypatch.setattr(
    pretrained.hub, "get_repo_discussions", lambda *a, **k: offers
  )
  return offers


def test_pickled_model_comes_from_the_hubs_own_conversion(pickled_model):
  pickled_model.append(types.SimpleNamespace(git_reference="refs/pr/3"))
  tensors = pretrained.Checkpoint("some/model").take({"w": (1,)}, dropped=())
  assert tensors["w"].tolist() == [1.5]


def test_weights_that_cannot_be_had_stop_the_run(pickled_model, tmp_path):
  (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
  for name in ("some/model", str(tmp_path)):
    with pytest.raises(InputError, match=r"cannot be had.*in a folder"):
      pretrained.Checkpoint(name)
