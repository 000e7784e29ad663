"""How fast `prepare` and a prepared set are, and how large and exact.

python -m benchmarks.input_speed FOLDER_OR_LIST
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np

from input_pipeline import frames, prepare, prepared, threads, video
from input_pipeline.listing import Clip


def main() -> None:
  parser = argparse.ArgumentParser(description=__doc__)
  parser.add_argument("videos")
  parser.add_argument("--size", type=int, default=224)
  args = parser.parse_args()
  with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch, "set")
    started = time.perf_counter()
    prepare.export(args.videos, str(folder), args.size)
    prepare_s = time.perf_counter() - started
    size = sum(path.stat().st_size for path in folder.iterdir())

    # One snippet of each video, so that no run is found already decoded.
    videos = prepared.PreparedSet(folder, args.size)
    rng = np.random.default_rng(0)
    starts = [rng.integers(max(1, n - 7)) for n in videos.lengths]
    started = time.process_time()
    for number, start in enumerate(starts):
      videos.read(number, range(start, min(start + 8, videos.lengths[number])))
    read_s = time.process_time() - started

    def decode(clip: Clip) -> int:
      with video.Reader(clip.path, threads=1) as reader:
        return sum(
          frames.Framing(args.size).crop(reader, f).size for f in reader
        )

    started = time.perf_counter()
    list(threads.in_parallel(decode, videos.clips))
    decode_s = time.perf_counter() - started

    errors = []
    for number, clip in enumerate(videos.clips):
      with video.Reader(clip.path) as reader:
        original = frames.Framing(args.size).crop(reader, next(iter(reader)))
      gap = videos.read(number, [0])[0] - original.astype(float)
      errors.append(np.sqrt(np.mean(gap**2)))
  results = {
    "prepared_frames_per_s": sum(videos.lengths) / prepare_s,
    "decoded_frames_per_s": sum(videos.lengths) / decode_s,
    "kilobytes_per_frame": size / sum(videos.lengths) / 1e3,
    "snippets_per_core_s": len(starts) / read_s,
    "rms_error_levels": np.mean(errors),
  }
  print(json.dumps({name: round(float(x), 2) for name, x in results.items()}))


if __name__ == "__main__":
  main()
