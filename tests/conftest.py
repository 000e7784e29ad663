import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

# Tests of the parallel step need several devices, set before JAX starts.
os.environ["JAX_NUM_CPU_DEVICES"] = "4"
os.environ["JAX_PLATFORMS"] = "cpu"
# These small programs take far longer to optimise than to run.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def real_data():
  """Other people's recordings, which the repository does not hold."""
  folder = ROOT.parent / "shared" / "data"
  if not folder.is_dir():
    pytest.skip("the real recordings in ../shared/data are absent")
  return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
  """Workers share it, so that each program is compiled once."""
  folder = tmp_path_factory.getbasetemp()
  folder = folder.parent if os.getenv("PYTEST_XDIST_WORKER") else folder
  os.environ["VIDALIGN_CACHE"] = str(folder / "cache")


@pytest.fixture
def start():
  """Starts `main.py` in a process of its own, with some CPU devices."""
  processes = []

  def launch(*words, devices=1, **options):
    process = subprocess.Popen(
      [sys.executable, ROOT / "main.py", *map(str, words)],
      env=os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)},
      stdout=subprocess.PIPE,
      stderr=subprocess.STDOUT,
      text=True,
      **options,
    )
    processes.append(process)
    return process

  yield launch
  for process in processes:
    process.kill()


@pytest.fixture
def config_file(tmp_path):
  """Saves a config as a file that differs from the `base` module's."""

  def save(config, base):
    fields = {k: v for k, v in config.to_dict().items() if k != "sweep"}
    (tmp_path / "config.py").write_text(
      f"from configs import {base}\n"
      "def get_config():\n"
      f"  config = {base}.get_config()\n"
      f"  config.update({fields!r})\n"
      "  return config\n"
    )
    return tmp_path / "config.py"

  return save


@pytest.fixture
def on_two_hosts(start):
  """Runs a training command as two processes of two devices, over loopback."""

  def run(*words):
    with socket.create_server(("127.0.0.1", 0)) as free:
      port = free.getsockname()[1]
    hosts = [
      start(*words, f"--hosts=127.0.0.1:{port},2,{index}", devices=2)
      for index in range(2)
    ]
    printed = [host.communicate(timeout=300)[0] for host in hosts]
    assert [host.returncode for host in hosts] == [0, 0], printed

  return run


@pytest.fixture
def run_notebook():
  """Runs a notebook's cells, with other values for those of its first."""

  def run(name, **parameters):
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    cells = json.loads((ROOT / f"notebooks/{name}.ipynb").read_text())["cells"]
    first, *rest = (
      "".join(c["source"]) for c in cells if c["cell_type"] == "code"
    )
    names = {}
    exec(first, names)
    names |= parameters
    for cell in rest:
      exec(cell, names)
    assert plt.get_fignums()
    plt.close("all")
    return names

  return run
