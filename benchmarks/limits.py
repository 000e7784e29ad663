"""Tries input just past each limit, under a cap on memory and time.

    python -m benchmarks.limits

Each command must exit with status 2 and name the limit.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

CAP_BYTES, CAP_S = 2 << 30, 20


def cases(folder):
  (folder / "wide.y4m").write_text(
    "YUV4MPEG2 W8200 H8200 F30:1 Ip C420\nFRAME\n"
  )
  yield "frame size", ["sync", folder / "wide.y4m", folder / "wide.y4m"]
  (folder / "long.txt").write_text("frame x y\n0 1 1\n1 2 2\n2000001 3 3\n")
  yield "length", ["sync", folder / "long.txt", folder / "long.txt", "--fps=30"]
  yield "cameras", ["sync", *(folder / f"{n}.mp4" for n in range(65))]
  out = f"--out={folder / 'out.png'}"
  yield "photos", ["mosaic", *(folder / f"{n}.jpg" for n in range(2001)), out]
  for name in "ab":
    Image.new("1", (11_000, 11_000)).save(folder / f"{name}.png")
  yield "photo size", ["mosaic", folder / "a.png", folder / "b.png", out]


def main():
  with tempfile.TemporaryDirectory() as scratch:
    for name, words in cases(Path(scratch)):
      started = time.perf_counter()
      done = subprocess.run(
        [sys.executable, "-m", "main", *words],
        capture_output=True,
        text=True,
        timeout=CAP_S,
        preexec_fn=lambda: resource.setrlimit(
          resource.RLIMIT_DATA, (CAP_BYTES,) * 2
        ),
      )
      held = done.returncode == 2 and "limit" in done.stderr
      verdict = "held" if held else f"FAILED: {done.stderr}"
      print(f"{name}: {verdict}, in {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
  main()
