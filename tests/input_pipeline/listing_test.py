import re
import tarfile

import pytest

from input_pipeline import listing
from input_pipeline.errors import InputError


def touch(folder, *names):
  for name in names:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).touch()


def test_supports_equal_the_published_lists(real_data, tmp_path):
  with tarfile.open(real_data / "benchmark_lists/lists.tar.xz") as archive:
    archive.extractall(tmp_path, filter="data")
  pools = {p.stem: listing.read(p) for p in tmp_path.glob("*_train.txt")}
  published = list(tmp_path.glob("*_support*.txt"))
  assert len(published) == 105
  for path in published:
    name, shots, seed = re.fullmatch(
      r"(.*)_support(\d+)_(\d)", path.stem
    ).groups()
    assert (
      pools[name].supports(int(shots), int(seed), []).clips
      == listing.read(path).clips
    )


def test_folders_ignore_letter_case_and_system_files(tmp_path):
  touch(tmp_path, "Run/b.MP4", "run/a.avi", "jump/day/c.mp4", ".DS_Store")
  touch(tmp_path, "jump/._c.mp4", "jump/Thumbs.db", "README.txt", ".git/x.mp4")
  found = listing.read(tmp_path)
  assert found.classes == ("jump", "Run")
  assert [(c.path.name, c.label) for c in found.clips] == [
    ("c.mp4", "jump"),
    ("a.avi", "Run"),
    ("b.MP4", "Run"),
  ]


def test_stray_video_and_empty_class_are_named(tmp_path):
  touch(tmp_path, "a/1.mp4", "b/notes.txt", "loose.mp4")
  with pytest.raises(
    InputError, match=r"(?s)loose.mp4: lies out.*b: this class"
  ):
    listing.read(tmp_path)


@pytest.mark.parametrize(
  "text",
  [
    "0\t1\tb/x #1, y.mp4\n7\t0\ta/é.avi\n",
    "\ufeff0 1 b\\x #1, y.mp4 \r\n\r\n7 0 a\\é.avi",
    'Clips of 2026,,\nid,label,path\n0,1,"b/x #1, y.mp4"\n,,\n7,0,a/é.avi,\n',
    "0.0\t1.0\tb/x #1, y.mp4\n7.0\t0.0\ta/é.avi\n",
    '"0";"1";"b/x #1, y.mp4"\n"7";"0";"a/é.avi"\n',
  ],
)
def test_list_reads_the_same_however_it_was_saved(tmp_path, text):
  (tmp_path / "list.txt").write_bytes(text.encode())
  found = listing.read(tmp_path / "list.txt", names=["sit", "run"])
  assert found.classes == ("sit", "run")
  assert found.clips == (
    listing.Clip(tmp_path / "b/x #1, y.mp4", "run"),
    listing.Clip(tmp_path / "a/é.avi", "sit"),
  )


@pytest.mark.parametrize(
  ("content", "message"),
  [
    (b"0\ta.mp4\n1\t0\tb.mp4", "line 1: expected"),
    (b"0\t0\ta.mp4\n1\t-1\tb.mp4", "line 2: expected"),
    (b"0\t2\ta.mp4", "line 1: label 2 is past"),
    ("0\t0\ta.mp4".encode("utf-16"), "UTF-8"),
    (b"", "holds no"),
  ],
)
def test_bad_list_names_the_cause(tmp_path, content, message):
  (tmp_path / "list.txt").write_bytes(content)
  with pytest.raises(InputError, match=f"list.txt.*{message}"):
    listing.read(tmp_path / "list.txt", names=["sit", "run"])
