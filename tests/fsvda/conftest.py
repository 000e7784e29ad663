import pytest

from configs import ssa2lign_demo
from input_pipeline import generated_actions


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
  """Folders "source", "target" and "test", of 4 classes with 3 clips each."""
  folder = tmp_path_factory.mktemp("clips")
  splits = {
    "source": "day/train",
    "target": "night/train",
    "test": "night/test",
  }
  for name, split in splits.items():
    generated_actions.write(folder / name, split, clips_per_class=3)
  return folder


@pytest.fixture(scope="session")
def tiny_config(clips):
  def make(folder=clips):
    config = ssa2lign_demo.get_config()
    config.update(epochs=4, checkpoint_every_s=0.0)
    config.data.update(
      {r: str(folder / r) for r in ("source", "target", "test")}
    )
    config.data.update(val="", shots=2)
    config.model.update(size=16, frozen_blocks=1, drop_path=0.2)
    config.model.random.update(width=8, heads=1)
    config.sampling.update(source_videos=6, target_videos=2)
    return config

  return make


@pytest.fixture(scope="session")
def finished_run(tiny_config, tmp_path_factory):
  from fsvda import train

  workdir = tmp_path_factory.mktemp("run")
  train.train(tiny_config(), workdir)
  return workdir
