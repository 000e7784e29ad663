"""Whatever is done to a file, our parsers read it or name it. None crashes."""

import json
import random

import pytest

from input_pipeline import keypoints, listing, timestamps
from input_pipeline.errors import InputError

ROWS = "".join(f"{i},{i}.5,2,0.9,4,5,1\n" for i in range(4))
POSE = json.dumps({"people": [{"pose_keypoints_2d": [1, 2, 0.9, 4, 5, 0.8]}]})
SAMPLES = {
  "list.txt": (listing.read, "0\t0\ta/x.mp4\n1\t1\tb/y z.avi\n"),
  "dlc.csv": (
    keypoints.read,
    "scorer,s,s,s,s,s,s\nbodyparts,a,a,a,b,b,b\n"
    "coords,x,y,likelihood,x,y,likelihood\n" + ROWS,
  ),
  "plain.txt": (keypoints.read, "frame x y\n1 2.5 3\n2 3.5 4\n4 1 1\n"),
  "pose/a_01_keypoints.json": (lambda path: keypoints.read(path.parent), POSE),
  "times.csv": (timestamps.read, "time\n0.0\n0.04\n0.08\n0.12\n"),
}
PIECES = [
  *"\n\r\t ,;\"'.-[]{}:\0é٣²",
  "",
  "nan",
  "inf",
  "1e999",
  "null",
  "9" * 30,
  "9" * 5000,
  "x",
  "frame",
  "\ufeff",
]


@pytest.mark.parametrize("name", SAMPLES)
def test_edited_file_is_read_or_named(tmp_path, name):
  (read, sample), rng, path = SAMPLES[name], random.Random(0), tmp_path / name
  path.parent.mkdir(exist_ok=True)
  path.write_text(sample)
  read(path)
  for _ in range(400):
    text = sample
    for _ in range(rng.randint(1, 4)):
      start = rng.randint(0, len(text))
      end = start + rng.choice([0, 1, 2, 12])
      text = text[:start] + rng.choice(PIECES) + text[end:]
    encoding = rng.choices(["utf-8", "utf-16", "cp1252"], [8, 1, 1])[0]
    path.write_text(text, encoding, "replace")
    try:
      read(path)
    except InputError as error:
      assert str(path.parent) in str(error)
