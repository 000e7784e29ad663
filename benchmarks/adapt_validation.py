"""What each part of the `adapt` recipe is worth, on validation tasks alone.

    python -m benchmarks.adapt_validation [--data ../shared/data/actions]

No test clip is read. The tasks go from arid/train to jhmdb/train, and from half
of jhmdb/train's films to the other half made dark, or made to look thermal.
Supports and queries never share a film.
"""

import argparse
import copy
import re
from pathlib import Path

import cv2
import numpy as np
import safetensors.numpy

from configs import adapt_cpu
from fsvda import inference, weights
from fsvda.methods import adapt
from input_pipeline import files, frames, listing, threads, video
from train_lib import parallel, process, text

SPLITS, SHOTS, VIEWS = 20, 5, (0, 7)  # Queries get the first view.


def dark(clip, rng):
  return np.clip(
    30 * (clip / 255) ** 1.5 + rng.normal(2, 2, clip.shape), 0, 255
  )


def thermal(clip, rng):
  grey = [cv2.GaussianBlur(255 - f.max(axis=2), (0, 0), 1.5) for f in clip]
  return np.stack([cv2.applyColorMap(f, cv2.COLORMAP_INFERNO) for f in grey])


def describe(config, clips, shift):
  """Returns each clip's descriptor in each view."""
  plan = adapt.Adapt(config, 0).batch_plan()
  loaded = weights.load(config.model, plan.frames, 0)
  backbone, rng = inference.make_backbone(loaded.arch), np.random.default_rng(0)

  def decode(clip):
    with video.Reader(clip.path, threads=1) as reader:
      whole = [
        frames.Framing(config.model.size).crop(reader, f) for f in reader
      ]
    return [
      np.stack([whole[i] for i in plan.snippet_frames(v, len(whole))])
      for v in VIEWS
    ]

  views = (
    np.uint8(shift(view, rng)) if shift else view
    for each in threads.in_parallel(decode, clips)
    for view in each
  )
  trunk = inference.compile_trunk(backbone)
  rows = list(parallel.for_each(trunk, loaded.frozen, views, backbone.chunk))
  return np.reshape(rows, (len(clips), len(VIEWS), -1))


def episodes(features, labels, films):
  """Yields each task's name, moments, queries and their labels."""

  def moments(name, rows):
    x = features[name][rows].reshape(len(rows) * len(VIEWS), -1)
    return adapt.moments(x, labels[name][rows].repeat(len(VIEWS)), 5)

  for split in range(SPLITS):
    rng, y = np.random.default_rng(split), labels["jhmdb"]
    while True:
      part = rng.choice(3, films.max() + 1, p=(0.45, 0.3, 0.25))[films]
      pools = [np.flatnonzero((part == 1) & (y == c)) for c in range(5)]
      if min(map(len, pools)) >= SHOTS:
        break
    shots = np.concatenate([rng.choice(pool, SHOTS, False) for pool in pools])
    for target in ("jhmdb", "dark", "thermal"):
      if target == "jhmdb":
        source, queries = (
          moments("arid", np.arange(len(labels["arid"]))),
          part != 1,
        )
      else:
        source, queries = moments("jhmdb", np.flatnonzero(part == 0)), part == 2
      sums = np.stack([source, moments(target, shots)])
      yield target, sums, features[target][queries, 0], y[queries]


def main():
  parser = argparse.ArgumentParser(description=__doc__)
  parser.add_argument(
    "--data", type=Path, default=Path("../shared/data/actions")
  )
  parser.add_argument(
    "--keep", type=Path, help="keeps descriptors between calls"
  )
  args, config = parser.parse_args(), adapt_cpu.get_config()
  process.tune()
  arid, jhmdb = (
    listing.read(args.data / name / "train") for name in ("arid", "jhmdb")
  )
  sets = {"arid": (arid, None), "jhmdb": (jhmdb, None)}
  sets |= {"dark": (jhmdb, dark), "thermal": (jhmdb, thermal)}
  if args.keep and args.keep.exists():
    features = safetensors.numpy.load_file(args.keep)
  else:
    features = {
      n: describe(config, x.clips, shift) for n, (x, shift) in sets.items()
    }
  if args.keep:
    with files.writing(args.keep) as partial:
      safetensors.numpy.save_file(features, partial)
  labels = {
    name: np.array([x.classes.index(clip.label) for clip in x.clips])
    for name, (x, _) in sets.items()
  }
  names = [re.split(f"_{c.label}_", c.path.name)[0] for c in jhmdb.clips]
  cases = list(
    episodes(features, labels, np.unique(names, return_inverse=True)[1])
  )

  changes = {"the recipe": {}, "no target shots": {"target_weight": 0.0}}
  changes |= {
    f"without {n}": {f"weights.{n}": 0.0} for n in config.ridge.weights
  }
  for field in ("penalty", "target_weight", "weights.subject", "weights.scene"):
    for factor in (1 / 3, 3):
      changes[f"{field} × {factor:.2g}"] = {field: factor * config.ridge[field]}
  table = [["", "arid to jhmdb", "to dark", "to thermal", "mean", "log loss"]]
  for name, change in changes.items():
    ridge, scores, losses = copy.deepcopy(config.ridge), {}, []
    ridge.update_from_flattened_dict(change)
    for task, sums, queries, truth in cases:
      head = adapt.solve(sums, [1, ridge.target_weight], ridge)
      logits = ridge.sharpness * (queries @ head[:-1] + head[-1])
      scores.setdefault(task, []).append(np.mean(logits.argmax(1) == truth))
      losses.extend(
        np.log(np.exp(logits).sum(1)) - logits[range(len(truth)), truth]
      )
    means = [100 * np.mean(each) for each in scores.values()]
    table.append(
      [
        name,
        *(f"{x:.1f}" for x in (*means, np.mean(means))),
        f"{np.mean(losses):.2f}",
      ]
    )
  print(text.markdown(table))


if __name__ == "__main__":
  main()
