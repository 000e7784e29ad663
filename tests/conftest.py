import os
from pathlib import Path

import pytest

# Tests of the parallel step need several devices, set before JAX starts.
os.environ["JAX_NUM_CPU_DEVICES"] = "4"
os.environ["JAX_PLATFORMS"] = "cpu"


@pytest.fixture(scope="session")
def real_data():
  """Other people's recordings, which the repository does not hold."""
  folder = Path(__file__).parents[2] / "shared" / "data"
  if not folder.is_dir():
    pytest.skip("the real recordings in ../shared/data are absent")
  return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
  os.environ["VIDALIGN_CACHE"] = str(tmp_path_factory.mktemp("cache"))
