"""A run's peak memory with H→A's 560 source videos, and with ten times that.

    python -m benchmarks.memory_growth

The videos are the demo's. Each run prepares them and takes the same 470 steps.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from input_pipeline import generated_actions


def peak_megabytes(scratch: Path, videos: int) -> int:
  generated_actions.write(scratch / "source", "day/train", videos // 4)
  process = subprocess.Popen(
    [
      *(sys.executable, "-m", "main", "--config=ssa2lign_demo"),
      f"--workdir={scratch / 'run'}",
      f"--config.data.source={scratch / 'source'}",
      f"--config.epochs={5600 // videos}",
    ],
    stdout=subprocess.DEVNULL,
    env=os.environ | {"VIDALIGN_CACHE": str(scratch / "cache")},
  )
  _, status, usage = os.wait4(process.pid, 0)
  if status:
    raise SystemExit("The run failed.")
  return usage.ru_maxrss // 1024


if __name__ == "__main__":
  peaks = {}
  for videos in (560, 5600):
    with tempfile.TemporaryDirectory() as scratch:
      peaks[f"{videos}_videos_mb"] = peak_megabytes(Path(scratch), videos)
  print(json.dumps(peaks))
