import json

import numpy as np
import pytest
import tensorflow_datasets as tfds

from input_pipeline import frames, prepare, prepared, runs, video
from input_pipeline.errors import InputError, Problems


def write_ramp(path, length, first=0):
  path.parent.mkdir(parents=True, exist_ok=True)
  levels = first + 8 * np.arange(length, dtype=np.uint8)
  video.write(path, [np.tile(level, (24, 32, 3)) for level in levels], 10)


@pytest.fixture
def folder(tmp_path):
  write_ramp(tmp_path / "in/a/1.mp4", 20)
  write_ramp(tmp_path / "in/b/2.mp4", 27, first=4)
  return tmp_path / "in"


def open_cached(folder, **options):
  recipe = prepare.Recipe(frames.Framing(16), **options)
  checked = prepare.check(prepare.read_listing(folder), recipe, Problems())
  return prepare.open_set(checked, recipe)


def test_snippet_decodes_only_its_runs(folder, tmp_path, monkeypatch):
  prepare.export(str(folder), str(tmp_path / "out"), 24)
  records = tfds.builder_from_directory(tmp_path / "out").as_data_source("runs")
  assert [int(r["start"]) for r in records] == [0, 8, 16, 0, 8, 16, 24]
  decode, calls = runs.decode, []
  monkeypatch.setattr(runs, "decode", lambda *a: calls.append(a) or decode(*a))
  videos = prepared.PreparedSet(tmp_path / "out", 16)
  snippet = videos.read(1, range(14, 22))
  assert (videos.lengths, snippet.shape, len(calls)) == (
    [20, 27],
    (8, 16, 16, 3),
    2,
  )
  np.testing.assert_allclose(
    snippet.mean((1, 2, 3)), 4 + 8 * np.arange(14, 22), atol=2
  )


def test_test_frames_are_the_pixels_that_predict_sees(folder):
  want, _ = frames.uniform_clip(folder / "b/2.mp4", frames.Framing(16), 12)
  got = open_cached(folder, exact=True, test_frames=12).read(1, range(12))
  np.testing.assert_array_equal(got, want)


def test_cache_is_used_until_a_file_changes(folder, monkeypatch):
  open_cached(folder)
  with monkeypatch.context() as patch:
    patch.delattr(video, "Reader")
    assert open_cached(folder).lengths == [20, 27]
  write_ramp(folder / "a/1.mp4", 5)
  assert open_cached(folder).lengths == [5, 27]


def test_export_overwrites_nothing_and_leaves_no_partial_set(folder, tmp_path):
  with pytest.raises(InputError, match="already holds files"):
    prepare.export(str(folder), str(folder), 16)
  (folder / "a/bad.mp4").touch()
  with pytest.raises(InputError, match=r"bad\.mp4"):
    prepare.export(str(folder), str(tmp_path / "out"), 16)
  assert list(tmp_path.iterdir()) == [folder]


def test_too_small_or_too_new_a_set_is_refused(folder, tmp_path):
  prepare.export(str(folder), str(tmp_path / "out"), 16)
  with pytest.raises(InputError, match="--size=32"):
    prepared.PreparedSet(tmp_path / "out", 32)
  (tmp_path / "out/videos.json").write_text(json.dumps({"format_version": 99}))
  with pytest.raises(InputError, match="newer vidalign"):
    prepared.PreparedSet(tmp_path / "out", 16)
