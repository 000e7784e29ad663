"""Measures `sync` against known offsets, beyond plain pairs of real videos.

  python -m benchmarks.sync_accuracy [generated|footage|tracks|drone] [--seed N]

All but `generated` need the real recordings (--data).
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import cv2
import numpy as np

from input_pipeline import keypoints, rig, video
from videosync.sync import cameras, geometry
from videosync.sync.pair import Segment

# Nominal rates, and the published truth: frame i of one is frame αi + β.
DRONE_FPS = (30, 30, 25, 29.97)
DRONE_ALPHA = (0.9910, 0.8333, 0.9990, 0.8409, 1.0081, 1.1988)
DRONE_BETA = (-457.83, -593.82, -51.96, -208.81, 409.59, 659.93)


def report(name, errors):
  """Prints one row; errors are in frames, and None is a refusal."""
  found = np.abs([error for error in errors if error is not None])
  spread = np.quantile(found, [0.5, 1]).round(2) if len(found) else "-"
  print(
    f"{name:34} {len(errors):3} cases, {(found <= 0.5).sum():3} exact, "
    f"{len(errors) - len(found):3} refused, {(found > 1.5).sum():2} wrong; "
    f"median and worst error {spread}",
    flush=True,
  )


def error_of(result, truth_s, fps):
  offset_s = result.cameras[1].offset_s
  return None if offset_s is None else (offset_s - truth_s) * fps


def generated(folder, rng, args):
  kinds = {
    "one animal": {},
    "four animals": {"animals": 4},
    "hand-held, turning by 2 degrees": {"shake": 2},
    "30 and 24 fps": {"fps": 24},
    "an exact 1.3 s cycle (must refuse)": {"cycle_s": 1.3},
  }
  for name, kind in kinds.items():
    errors = []
    for _ in range(args.repeats):
      seed, late_s = int(rng.integers(1 << 30)), rng.uniform(-4, 4)
      scene = rig.Scene(seed, kind.get("animals", 1), kind.get("cycle_s"))
      angles = rng.uniform(0, 360) + np.array([0, rng.uniform(30, 180)])
      a, b = (rig.Camera(x, shake=kind.get("shake", 0)) for x in angles)
      fps = kind.get("fps", 30)
      files = [
        a.film(folder / "a.mp4", scene, 0, 300),
        b.film(folder / "b.mp4", scene, late_s, 10 * fps, fps),
      ]
      errors.append(error_of(cameras.sync(files), late_s, 30))
    report(name, errors)


def read_scene(folder):
  """Returns each camera's frames at no more than 63 fps and 480 pixels."""
  views = []
  for path in video.find(folder):
    with video.Reader(path) as reader:
      step = 4 if reader.fps >= 100 else 1
      size = [
        round(n * min(480 / max(reader.size), 1)) // 2 * 2 for n in reader.size
      ]
      frames = itertools.islice(reader, 0, None, step)
      views.append([reader.pixels(frame, tuple(size)) for frame in frames])
  return views, reader.fps / step


def hand_held(frames, rng):
  """Turns the lens about all three axes, by about a degree."""
  height, width = frames[0].shape[:2]
  lens = np.array([[width, 0, width / 2], [0, width, height / 2], [0, 0, 1]])
  zoom = np.diag([1.1, 1.1, 1])
  turn = np.zeros(3)
  for frame in frames:
    turn = 0.95 * turn + rng.normal(0, 0.004, 3)
    warp = lens @ zoom @ cv2.Rodrigues(turn)[0] @ np.linalg.inv(lens)
    yield cv2.warpPerspective(frame, warp, (width, height))


def footage(folder, rng, args):
  files = [folder / "a.mp4", folder / "b.mp4"]
  for scene in sorted((args.data / "scenes").iterdir()):
    views, fps = read_scene(scene)
    turning, jumps = [], []
    for _ in range(args.repeats):
      a, b = (views[i] for i in rng.choice(len(views), 2, replace=False))
      span = min(len(a) * 4 // 5, 400)
      late = int(rng.integers(2, span // 5))
      a, b = a[:span], b[late : late + span]
      for path, frames in zip(files, (a, b), strict=True):
        video.write(path, hand_held(frames, rng), fps, crf=21)
      turning.append(error_of(cameras.sync(files), late / fps, fps))

      cut = (span - late) // 2
      for path, frames in zip(files, (a, b[:cut] + b[cut + 10 :]), strict=True):
        video.write(path, frames, fps, crf=21)
      camera = cameras.sync(files).cameras[1]
      found = [round(s.offset_s * fps - late, 1) for s in camera.segments]
      at = [round(s.end_s * fps - cut) for s in camera.segments[:-1]]
      one = "refused" if camera.offset_s is None else "ONE OFFSET"
      jumps.append(f"{found} at {at}" if found else one)
    report(f"{scene.name}, turning lens", turning)
    print(
      f"{scene.name}, 10 frames lost (want [0, 10] at [0]):", *jumps, sep=" | "
    )


def write_table(path, xy):
  header = "frame," + ",".join(f"x{n},y{n}" for n in range(xy.shape[1]))
  rows = np.column_stack([np.arange(len(xy)), xy.reshape(len(xy), -1)])
  np.savetxt(path, rows, "%.4f", ",", header=header, comments="")
  return path


def tracks(folder, rng, args):
  for name, pair, fps in (
    ("mouse_wheel_dlc", ("top.csv", "bottom.csv"), 250),
    ("mice_sleap", ("top.analysis.h5", "back.analysis.h5"), 30),
    ("paws_two_rates", ("left.csv", "right.csv"), None),
  ):
    paths = [args.data / "tracks" / name / file for file in pair]
    points = [keypoints.read(path) for path in paths]
    times = [
      p.frames / fps if fps else np.load(path.with_suffix(".timestamps.npy"))
      for p, path in zip(points, paths, strict=True)
    ]
    errors = []
    for _ in range(5 * args.repeats):
      length_s, files, stamps, starts_s = np.ptp(times[0]), [], [], []
      for side, own, seen in zip("ab", times, points, strict=True):
        start_s = own[0] + rng.uniform(0, 0.3) * length_s
        kept = (own >= start_s) & (own < start_s + 0.7 * length_s)
        files.append(write_table(folder / f"{side}.csv", seen.xy[kept]))
        stamps.append(folder / f"{side}.npy")
        np.save(stamps[-1], own[kept])
        starts_s.append(own[kept][0])
      result = cameras.sync(files, timestamps=stamps)
      slower_fps = 1 / np.median(np.diff(times[0]))
      errors.append(error_of(result, starts_s[1] - starts_s[0], slower_fps))
    report(name, errors)
  print(f"paws, by correlation: right is {paw_delay_ms(points, times)} ms late")


def paw_delay_ms(points, times):
  """Checks the timestamps without `sync`, on the height of the same paw."""
  left = np.nan_to_num(np.diff(points[0].xy[:, 1, 1]))

  def agreement(delay_ms):
    right = np.interp(
      times[0] + delay_ms / 1000, times[1], points[1].xy[:, 0, 1]
    )
    return np.corrcoef(left, np.nan_to_num(np.diff(right)))[0, 1]

  return max(range(-20, 21), key=agreement)


def drone(folder, rng, args):
  paths = [args.data / f"tracks/drone/cam{n}.txt" for n in (1, 2, 3, 4)]
  pairs = itertools.combinations(range(4), 2)
  for (i, j), alpha, beta in zip(pairs, DRONE_ALPHA, DRONE_BETA, strict=True):
    fps_a, fps_b = DRONE_FPS[i], DRONE_FPS[j]
    result = cameras.sync([paths[i], paths[j]], fps=[fps_a, fps_b])
    if result.status != "ok":
      print(f"{i + 1}-{j + 1}: {result}")
      continue
    a, b = (camera.recording for camera in result.cameras)
    ours = result.cameras[1].match.segments[0]
    # Frames count from 1.
    offset_s, rate = ((1 - beta) / alpha - 1) / fps_a, fps_b / fps_a / alpha
    truth = Segment(ours.start_s, ours.end_s, offset_s, rate)
    middle_s = (ours.start_s + ours.end_s) / 2
    gap = (ours.at(middle_s) - truth.at(middle_s)) * fps_a
    misfits = [
      geometry.Views(a.tracks, b.tracks, line, 1 / fps_a).fit([line]).misfit
      for line in (ours, truth)
    ]
    print(
      f"{i + 1}-{j + 1}: {gap:+.2f}"
      f" frames at the middle, rate {ours.rate - rate:+.5f}; epipolar misfit "
      f"{misfits[0]:.2f} px, and {misfits[1]:.2f} px at the published timing"
    )


def main():
  parts = {part.__name__: part for part in (generated, footage, tracks, drone)}
  parser = argparse.ArgumentParser(description=__doc__)
  parser.add_argument("part", choices=parts)
  parser.add_argument("--data", type=Path, default=Path("../shared/data"))
  parser.add_argument("--seed", type=int, default=0)
  parser.add_argument("--repeats", type=int, default=4)
  args = parser.parse_args()
  with tempfile.TemporaryDirectory() as folder:
    parts[args.part](Path(folder), np.random.default_rng(args.seed), args)


if __name__ == "__main__":
  main()
