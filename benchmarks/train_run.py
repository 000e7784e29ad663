"""Whole commands, from start-up to their result, beside PyTorch's.

    python -m benchmarks.train_run [run|sweep|predict]

On a GPU it takes the paper's config and H→A's sizes; on a CPU, ssa2lign_cpu.py
and 256 videos. They are generated, at 320×240. Every cache
starts empty, but for the downloaded weights.
"""

import argparse
import dataclasses
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import jax
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict

from configs import loading
from fsvda import weights
from input_pipeline import generated_actions, video

# For each split: videos, and frames in each.
GPU_SIZES = {"source": (560, 90), "target": (40, 90), "test": (1289, 90)}
CPU_SIZES = {"source": (136, 36), "target": (40, 90), "test": (80, 90)}


def write_videos(folder: Path, count: int, length: int, seed: int) -> None:
  rng, actions = np.random.default_rng(seed), list(generated_actions.HEADINGS)
  for number in range(count):
    action = actions[number % len(actions)]
    small = generated_actions.render(rng, action, night=seed > 0)
    grain = rng.integers(0, 24, (240, 320, 3), np.uint8)
    frames = (
      cv2.add(cv2.resize(small[i * len(small) // length], (320, 240)), grain)
      for i in range(length)
    )
    (folder / action).mkdir(parents=True, exist_ok=True)
    video.write(folder / action / f"{number}.mp4", frames, 30, crf=23)


def for_the_peer(loaded: weights.Loaded) -> dict[str, np.ndarray]:
  """Our weights, under the peer's names."""
  whole, tensors = weights.joined(loaded), {}
  whole |= whole.pop("embedding")
  for name, x in flatten_dict(whole, sep=".").items():
    name = name.replace("block_", "blocks.").replace("scale", "weight")
    x = x.T if "kernel" in name else x
    tensors[name.replace("kernel", "weight")] = np.ascontiguousarray(x)
  return tensors


class Race:
  """Runs our commands and the peer's in fresh processes, and times them."""

  def __init__(self, scratch: Path, on_gpu: bool, overrides: dict[str, str]):
    self.scratch = scratch
    self.name = "ssa2lign_daily_da" if on_gpu else "ssa2lign_cpu"
    self.overrides = overrides | {"data.shots": "5"}
    for seed, (role, size) in enumerate(
      (GPU_SIZES if on_gpu else CPU_SIZES).items()
    ):
      write_videos(scratch / role, *size, seed)
      self.overrides[f"data.{role}"] = str(scratch / role)
    config = loading.load(self.name, self.overrides)
    loaded = weights.load(config.model, config.sampling.frames, 0)
    safetensors.numpy.save_file(
      for_the_peer(loaded), scratch / "peer.safetensors"
    )
    self.job = config.to_dict() | {
      "arch": dataclasses.asdict(loaded.arch),
      "weights": str(scratch / "peer.safetensors"),
      "workdir": str(scratch / "peer"),
      "test_batch": 32 if on_gpu else 4,
    }

  def ours(self, *words: object) -> float:
    return self._time("main", *words)

  def train(self, *words: object) -> float:
    fields = [f"--config.{k}={v}" for k, v in self.overrides.items()]
    return self.ours(
      *words,
      f"--config={self.name}",
      f"--workdir={self.scratch / 'ours'}",
      *fields,
    )

  def peer(self, command: str, **job: object) -> float:
    path = self.scratch / "job.json"
    path.write_text(json.dumps(self.job | job))
    return self._time("benchmarks.peers.commands", command, path)

  def _time(self, *words: object) -> float:
    caches = {
      "VIDALIGN_CACHE": str(self.scratch / "cache"),
      "TORCHINDUCTOR_CACHE_DIR": str(self.scratch / "inductor"),
    }
    command, started = (
      [sys.executable, "-m", *map(str, words)],
      time.perf_counter(),
    )
    subprocess.run(
      command, check=True, stdout=subprocess.DEVNULL, env=os.environ | caches
    )
    return time.perf_counter() - started


def scores(ours: float, peer: float) -> dict:
  return {
    "vidalign_s": round(ours, 2),
    "torch_s": round(peer, 2),
    "ratio": round(peer / ours, 2),
  }


def race_predict(race: Race) -> dict:
  race.train()
  files, results = video.find(race.scratch / "test"), {}
  for count, repeats in ((1, 5), (1000, 1)):
    folder = race.scratch / f"new{count}"
    folder.mkdir()
    for i in range(count):
      shutil.copy(files[i % len(files)], folder / f"{i}.mp4")
    times = [
      (
        race.ours("predict", f"--workdir={race.scratch / 'ours'}", folder),
        race.peer("predict", videos=str(folder)),
      )
      for _ in range(repeats)
    ]
    results[f"{count} videos"] = scores(
      *map(statistics.median, zip(*times, strict=True))
    )
  return results | {"ratio": min(row["ratio"] for row in results.values())}


def main() -> None:
  parser = argparse.ArgumentParser(
    description=__doc__, formatter_class=argparse.RawTextHelpFormatter
  )
  parser.add_argument(
    "work", nargs="?", default="run", choices=["run", "sweep", "predict"]
  )
  parser.add_argument(
    "--float32", action="store_true", help="for a CPU that lacks bfloat16"
  )
  parser.add_argument(
    "--eager", action="store_true", help="the peer does not compile"
  )
  args = parser.parse_args()
  on_gpu = (
    subprocess.run("nvidia-smi -L", shell=True, capture_output=True).returncode
    == 0
  )
  jax.config.update("jax_platforms", "cpu")  # This process leaves the GPU free.
  overrides = {} if on_gpu else {"epochs": "15"}
  if args.work == "predict" or (args.work == "sweep" and not on_gpu):
    overrides["epochs"] = "1" if args.work == "predict" else "6"
  with tempfile.TemporaryDirectory() as scratch:
    race = Race(Path(scratch), on_gpu, overrides)
    race.job |= {"bfloat16": not args.float32, "compiled": not args.eager}
    if args.work == "run":
      results = scores(race.train(), race.peer("train", runs=[(0, 0)]))
    elif args.work == "sweep":
      seeds, supports = list(range(5 if on_gpu else 1)), list(range(5))
      ours = race.train(
        "sweep",
        "--config.sweep.tasks=",
        "--config.sweep.shots=5",
        f"--config.sweep.seeds={seeds}",
        f"--config.sweep.supports={supports}",
      )
      results = scores(
        ours, race.peer("train", runs=list(itertools.product(seeds, supports)))
      )
    else:
      results = race_predict(race)
  print(
    json.dumps(
      {"work": args.work, "device": "gpu" if on_gpu else "cpu", **results}
    )
  )


if __name__ == "__main__":
  main()
