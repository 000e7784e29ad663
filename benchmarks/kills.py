"""Kills commands at random moments, and checks what they leave behind.

    python -m benchmarks.kills [--kills 20]

A training run, which saves every other step, must end with an unbroken run's
weights. `prepare`, `sweep` and `sync --out` must leave nothing that passes for
whole, and must then finish.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from input_pipeline import generated_actions, rig

WEIGHTS = "model/weights.safetensors"


def start(words):
  command = [sys.executable, "-m", "main", *map(str, words)]
  return subprocess.Popen(
    command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
  )


def finish(words):
  if start(words).wait():
    raise SystemExit(f"{words} failed.")


def kill(words, once, within_s):
  """Sends SIGKILL at a random moment after `once()` first holds."""
  process = start(words)
  while process.poll() is None and not once():
    time.sleep(0.002)
  time.sleep(random.uniform(0, within_s))
  running = process.poll() is None
  process.kill()
  process.wait()
  return running


def new_entry(folder, pattern):
  def entries():
    return {path.name for path in folder.glob(pattern)}

  before = entries()
  return lambda: entries() - before


def training(scratch, config, kills):
  finish([*config, f"--workdir={scratch / 'whole'}"])
  words, killed, in_save = [*config, f"--workdir={scratch / 'run'}"], 0, 0
  saves = scratch / "run/checkpoints/ssa2lign"
  for _ in range(kills):
    killed += kill(words, new_entry(saves, "*"), 0.5)
    in_save += any(saves.glob("*tmp*"))
  finish(words)
  same = (
    len({(scratch / n / WEIGHTS).read_bytes() for n in ("whole", "run")}) == 1
  )
  return {"kills": killed, "during_a_save": in_save, "same_weights": same}


def others(scratch, config):
  out, whole = scratch / "set", True
  prepare = [
    "prepare",
    generated_actions.resolve("generated:day/train"),
    f"--out={out}",
  ]
  for _ in range(2):
    kill(prepare, new_entry(scratch, ".partial-*"), 0.5)
    whole &= not out.exists()
  finish(prepare)

  scene, out = rig.Scene(), scratch / "sync"
  films = [
    rig.Camera(a).film(scratch / f"{a}.mp4", scene, a / 50, 200)
    for a in (0, 50)
  ]
  sync = ["sync", *films, f"--out={out}", "--trim"]
  for _ in range(3):
    kill(sync, new_entry(out, ".sync-*"), 2)
    if (out / "offsets.json").exists():
      listed = json.loads((out / "offsets.json").read_text())
      whole &= listed["status"] != "ok" or all(
        (out / n).exists() for n in listed["files"]
      )
  finish(sync)

  out = scratch / "sweep"
  sweep = ["sweep", *config, f"--workdir={out}", "--config.sweep.supports=0,1"]
  for _ in range(2):
    kill(sweep, new_entry(out, "*/*/*/*/checkpoints/*/*"), 2)
    whole &= not (out / "tables.md").exists()
  finish(sweep)
  results = [
    json.loads((folder / "results.json").read_text())["mistakes"]
    for folder in (scratch / "whole", out / "ssa2lign/shots5/support0/seed0")
  ]
  return {
    "other_kills": 7,
    "nothing_partial": whole,
    "same_sweep": results[0] == results[1],
  }


def main():
  parser = argparse.ArgumentParser(description=__doc__)
  parser.add_argument("--kills", type=int, default=20)
  kills = parser.parse_args().kills
  random.seed(0)
  config = [
    "--config=ssa2lign_demo",
    "--config.epochs=60",
    "--config.data.val=",
  ]
  config += [
    "--config.data.source=generated:night/val",
    "--config.data.test=generated:day/test",
  ]
  config += ["--config.sampling.source_videos=30", "--config.model.size=16"]
  config += ["--config.model.random.depth=1", "--config.checkpoint_every_s=0"]
  with tempfile.TemporaryDirectory() as scratch:
    print(
      json.dumps(
        training(Path(scratch), config, kills) | others(Path(scratch), config)
      )
    )


if __name__ == "__main__":
  main()
