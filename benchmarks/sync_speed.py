"""Times `sync` against decoding alone, and measures its memory.

  python -m benchmarks.sync_speed [phone|clean|hour] FOLDER

The first run films the two videos into FOLDER, and later runs reuse them.
"""

import argparse
import concurrent.futures
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from input_pipeline import rig, video

LATE_S = 7.31
# Size, seconds, sensor noise and clock drift. Noise sets the bit rate, and so
# the cost of decoding. Motion is measured at 480x270 whatever the size, so the
# hour's memory is that of 1080p, less the decoder's few frames.
CASES = {
  "phone": ((1920, 1080), 60, 3, 0),
  "clean": ((1920, 1080), 60, 0, 0),
  "hour": ((480, 270), 3600, 0, 50e-6),
}
# Decoding with no conversion: one file after the other on every core, or both
# at once on a core each, which is faster.
DECODE = """
import concurrent.futures, sys, av
def decode(path):
  with av.open(path) as container:
    codec = container.streams.video[0].codec_context
    codec.thread_type, codec.thread_count = "AUTO", int(sys.argv[1]) - 1
    for frame in container.decode(video=0):
      pass
with concurrent.futures.ThreadPoolExecutor(int(sys.argv[1])) as pool:
  list(pool.map(decode, sys.argv[2:]))
"""


def film(path, case, second):
  size, seconds, noise, drift = CASES[case]
  times_s = second * LATE_S + np.arange(30 * seconds) / 30 * (
    1 + second * drift
  )
  frames = rig.Camera(70 * second, size).frames(rig.Scene(animals=3), times_s)
  if noise:
    rng = np.random.default_rng(second)
    grain = rng.normal(0, noise, (7, size[1] // 2, size[0] // 2, 3))
    grain = [cv2.resize(x.astype(np.int16), size) for x in grain]
    frames = (
      cv2.add(frame, grain[n % 7], dtype=cv2.CV_8U)
      for n, frame in enumerate(frames)
    )
  draft = path.with_suffix(".part.mp4")
  video.write(draft, frames, 30, crf=18)
  draft.rename(path)


def run(*arguments):
  """Returns a Python process's seconds, peak megabytes and output."""
  started = time.perf_counter()
  child = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE)
  output = child.stdout.read()
  usage = os.wait4(child.pid, 0)[2]
  return time.perf_counter() - started, usage.ru_maxrss / 1024, output


def main():
  parser = argparse.ArgumentParser(description=__doc__)
  parser.add_argument("case", choices=CASES)
  parser.add_argument("folder", type=Path)
  parser.add_argument("--repeats", type=int, default=3)
  args = parser.parse_args()
  args.folder.mkdir(parents=True, exist_ok=True)
  files = [args.folder / f"{args.case}_{n}.mp4" for n in (0, 1)]
  with concurrent.futures.ProcessPoolExecutor() as pool:
    missing = [(f, n) for n, f in enumerate(files) if not f.exists()]
    for job in [pool.submit(film, f, args.case, n) for f, n in missing]:
      job.result()

  ratios = []
  for _ in range(args.repeats):
    decode_s = np.array([run("-c", DECODE, n, *files)[0] for n in "12"])
    sync_s, megabytes, output = run("main.py", "sync", "--json", *files)
    camera = json.loads(output)["cameras"][1]
    ratios.append(sync_s / decode_s)
    print(
      f"decode {decode_s.round(2)} s, sync {sync_s:.2f} s, {megabytes:.0f} MB; "
      f"offset {camera['offset_s']} s (true {LATE_S}), rate {camera['rate']}"
    )
  megabits = files[0].stat().st_size * 8e-6 / CASES[args.case][1]
  if ratios:
    print(f"{megabits:.1f} Mbit/s: {np.median(ratios, axis=0).round(2)} times")


if __name__ == "__main__":
  main()
