"""`mosaic` beside OpenCV's Stitcher, and on a large generated flight.

    python -m benchmarks.mosaic photos FOLDER [--model WORKDIR]
    python -m benchmarks.mosaic growth

Each command runs in a fresh process. The error on real photos is measured on
SIFT matches at full size, between all pairs, which the mosaic never sees.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from input_pipeline import flights, photos, video
from videosync.mosaic.views import transform

STITCHER = """
import sys, cv2
stitcher = cv2.Stitcher.create(cv2.Stitcher_SCANS)
_, mosaic = stitcher.stitch([cv2.imread(path) for path in sys.argv[2:]])
cv2.imwrite(sys.argv[1], mosaic)
print(len(stitcher.component()))
"""


def timed(*words):
  """Returns what Python printed, as JSON, with its seconds and peak GB."""
  started = time.perf_counter()
  process = subprocess.Popen(
    [sys.executable, *map(str, words)], stdout=subprocess.PIPE
  )
  printed = process.stdout.read()
  _, status, usage = os.wait4(process.pid, 0)
  if status:
    raise SystemExit(f"{words[:3]} failed.")
  return (
    json.loads(printed),
    time.perf_counter() - started,
    usage.ru_maxrss / 1e6,
  )


def stitch(folder, out, *options):
  found, *cost = timed(
    "-m", "main", "mosaic", folder, "--out", out, "--json", *options
  )
  return {
    Path(p["path"]): np.array(p["homography"]) for p in found["placed"]
  }, *cost


def held_out_matches(paths):
  """SIFT matches that fit two-view geometry, whether on the ground or not."""
  sift, matches = cv2.SIFT.create(3000, enable_precise_upscale=True), {}
  found = {p: sift.detectAndCompute(cv2.imread(str(p), 0), None) for p in paths}
  for a, b in itertools.combinations(paths, 2):
    squared = 2 * 512**2 - 2 * found[a][1] @ found[b][1].T
    best, second = np.partition(squared, 1, axis=1)[:, :2].T
    rows = np.flatnonzero(best < 0.7**2 * second)
    if len(rows) < 30:
      continue
    ours = np.array([found[a][0][i].pt for i in rows])
    theirs = np.array([found[b][0][i].pt for i in squared[rows].argmin(axis=1)])
    true = (
      cv2.findFundamentalMat(ours, theirs, cv2.FM_RANSAC, 1.5)[1].ravel() > 0
    )
    if true.sum() >= 25:
      matches[a, b] = ours[true], theirs[true]
  return matches


def transfer_errors(placed, matches):
  misses = [
    transform(np.linalg.solve(placed[b], placed[a]), ours) - theirs
    for (a, b), (ours, theirs) in matches.items()
  ]
  return np.linalg.norm(np.concatenate(misses), axis=1)


def path_errors(placed, truth, size):
  """Each picture's worst corner, in pixels, after one homography for all."""
  corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * np.subtract(size, 1)
  ours, theirs = (
    np.concatenate([transform(poses[key], corners) for key in placed])
    for poses in (placed, truth)
  )
  onto_ground = cv2.findHomography(ours, theirs)[0]
  return [
    np.linalg.norm(
      transform(np.linalg.solve(truth[key], onto_ground @ pose), corners)
      - corners,
      axis=1,
    ).max()
    for key, pose in placed.items()
  ]


def on_photos(folder, scratch, model):
  paths, out, times = video.find(folder, photos.SUFFIXES), scratch / "a.png", []
  for _ in range(1 if model else 5):
    placed, seconds, _ = stitch(
      folder, out, *(["--model", model] if model else [])
    )
    if not model:
      count, theirs, _ = timed("-c", STITCHER, scratch / "b.png", *paths)
      times.append((seconds, theirs))
  errors = transfer_errors(placed, held_out_matches(placed))
  results = {"placed": len(placed), "seconds": seconds, "matches": len(errors)}
  results["median_error_px"] = float(np.median(errors))
  if times:
    ours, theirs = np.median(times, axis=0)
    results |= {
      "seconds": ours,
      "stitcher_placed": count,
      "stitcher_seconds": theirs,
    }
    results["share_of_its_time_a_photo"] = ours / len(placed) / (theirs / count)
  print(json.dumps(results))


def growth(scratch):
  for strips, per_strip in ((5, 10), (10, 20)):
    folder, size = scratch / str(strips), (4000, 3000)
    truth = flights.survey(
      folder, size, strips, per_strip, row_gap=24, scale=0.25
    )
    placed, seconds, peak = stitch(folder, scratch / "out.jpg")
    errors = path_errors(placed, truth, size)
    print(
      f"{len(placed)} of {len(truth)} photos: {seconds:.1f} s, {peak:.2f} GB, "
      f"corners off by {np.median(errors):.2f} px, at worst {max(errors):.2f}"
    )


def main():
  parser = argparse.ArgumentParser(description=__doc__)
  parser.add_argument("work", choices=["photos", "growth"])
  parser.add_argument("folder", type=Path, nargs="?")
  parser.add_argument("--model")
  args = parser.parse_args()
  with tempfile.TemporaryDirectory() as scratch:
    if args.work == "photos":
      on_photos(args.folder, Path(scratch), args.model)
    else:
      growth(Path(scratch))


if __name__ == "__main__":
  main()
