"""Whatever is done to a file, our parsers read it or name it. None crashes."""

import json

import hypothesis
import hypothesis.strategies as st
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
EDITS = st.lists(
  st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(PIECES)),
  max_size=4,
)


@pytest.mark.parametrize("name", SAMPLES)
@hypothesis.settings(
  max_examples=400, derandomize=True, deadline=None, database=None
)
@hypothesis.given(
  EDITS, st.sampled_from(["utf-8", "utf-8", "utf-16", "cp1252"])
)
@hypothesis.example([], "utf-8")
def test_edited_file_is_read_or_named(tmp_path_factory, name, edits, encoding):
  read, text = SAMPLES[name]
  for place, removed, piece in edits:
    start = int(place * len(text))
    text = text[:start] + piece + text[start + removed :]
  path = tmp_path_factory.getbasetemp() / "fuzz" / name
  path.parent.mkdir(parents=True, exist_ok=True)
  path.write_text(text, encoding, "replace")
  try:
    read(path)
  except InputError as error:
    assert "fuzz" in str(error) and (edits or encoding == "utf-16")
