"""Shows how often unrelated recordings reach each confidence.

  python -m benchmarks.sync_calibration [--pairs N] [--seed N]

Pairs are random cuts of the real scenes: half from different scenes, and half
from two views of one scene at different times, which is the harder kind.
"""

import argparse
import dataclasses
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import sync_accuracy
from input_pipeline import video
from videosync.sync import pair, recording


def load(data):
  """Returns each scene's views, encoded alike and all labelled 1 fps."""
  scenes = []
  with tempfile.TemporaryDirectory() as folder:
    for scene in sorted((data / "scenes").iterdir()):
      sources = []
      for n, frames in enumerate(sync_accuracy.read_scene(scene)[0]):
        sources.append(recording.Source([Path(folder, f"{n}.mp4")]))
        video.write(sources[-1].files[0], frames, 1, crf=21)
      scenes.append(recording.load(sources))
  return scenes


def cut(view, rng, start, end):
  length = rng.integers(40, end - start + 1)
  start = rng.integers(start, end - length + 1)
  times_s = view.subject[0].times_s
  first, last = np.searchsorted(times_s, [start, start + length])
  times_s = times_s[first:last] - times_s[first]
  return [
    dataclasses.replace(cue, times_s=times_s, steps=cue.steps[first : last - 1])
    for cue in view.subject
  ]


def unrelated(scenes, rng, same_scene):
  if same_scene:
    views = scenes[rng.integers(len(scenes))]
    a, b = (views[i] for i in rng.choice(len(views), 2, replace=False))
    total = len(a.frames)
    split = rng.integers(40, total - 39)
    cuts = [cut(a, rng, 0, split), cut(b, rng, split, total)]
  else:
    chosen = [scenes[i] for i in rng.choice(len(scenes), 2, replace=False)]
    views = [views[rng.integers(len(views))] for views in chosen]
    cuts = [cut(view, rng, 0, len(view.frames)) for view in views]
  return pair.match(*sorted(cuts, key=lambda cues: -cues[0].times_s[-1]), 1.0)


def main():
  parser = argparse.ArgumentParser(description=__doc__)
  parser.add_argument("--data", type=Path, default=Path("../shared/data"))
  parser.add_argument("--pairs", type=int, default=4000)
  parser.add_argument("--seed", type=int, default=0)
  args = parser.parse_args()
  scenes, rng = load(args.data), np.random.default_rng(args.seed)
  for name, same_scene in (("other scenes", False), ("other times", True)):
    matches = [
      unrelated(scenes, rng, same_scene) for _ in range(args.pairs // 2)
    ]
    confidence = np.array([match.confidence for match in matches])
    accepted = sum(m.verdict is pair.Verdict.RELIABLE for m in matches)
    print(f"{name}: {accepted} of {len(matches)} given an answer")
    for level in (0.5, 0.9, 0.99, 0.999):
      share = np.mean(confidence >= level)
      print(
        f"  confidence {level} or more: {share:.2%} (ideal {1 - level:.1%})"
      )
    best = np.sort([match.evidence for match in matches])[-5:]
    print(f"  most evidence: {best.round(1)}; needed: {pair.LEAST_EVIDENCE}")


if __name__ == "__main__":
  main()
