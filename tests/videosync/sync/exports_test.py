import csv
import json
import shutil

import matplotlib.image
import numpy as np
import opentimelineio as otio
import pytest

from input_pipeline import video
from input_pipeline.errors import InputError
from videosync.sync.cameras import sync

STARTS_S, RATES, COUNTS = (0, 1.51, -0.7), (30, 25, 30), (300, 240, 300)
CLOSE_S = 0.012


@pytest.fixture(scope="module")
def out(films, tmp_path_factory):
  folder = tmp_path_factory.mktemp("out")
  assert sync(films, out=folder, preview=True, trim=True).status == "ok"
  return folder


def rows(path):
  return list(csv.DictReader(path.read_text().splitlines()))


def frames(path):
  with video.Reader(path) as reader:
    return np.array([reader.pixels(f, layout="gray") for f in reader]), reader


def test_offsets_list_every_file(out):
  saved = json.loads((out / "offsets.json").read_text())
  offsets = [camera["offset_s"] for camera in saved["cameras"]]
  assert saved["format_version"] == 1
  assert offsets == pytest.approx(STARTS_S, abs=CLOSE_S)
  files = [str(p.relative_to(out)) for p in out.rglob("*") if p.is_file()]
  assert sorted(saved["files"]) == sorted(files)


def test_matching_frames(out):
  table = rows(out / "frames.csv")
  assert len(table) == 300
  # 3 s is 1.49 s into the second camera, and 3.7 s into the third.
  assert list(table[90].values()) == ["3.000000", "90", "37", "111"]
  assert table[0]["cam_1"] == table[299]["cam_2"] == ""


def test_caliscope_timestamps(out):
  table = rows(out / "timestamps.csv")
  assert list(table[0]) == ["cam_id", "frame_time"]
  for n in range(3):
    got = [float(row["frame_time"]) for row in table if row["cam_id"] == str(n)]
    want = 0.7 + STARTS_S[n] + np.arange(COUNTS[n]) / RATES[n]
    np.testing.assert_allclose(got, want, atol=2 * CLOSE_S)


def test_timeline(out, films):
  timeline = otio.adapters.read_from_file(str(out / "timeline.otio"))
  for n, track in enumerate(timeline.video_tracks()):
    (clip,) = track.find_clips()
    span = clip.range_in_parent()
    start_s = span.start_time.to_seconds()
    assert start_s == pytest.approx(0.7 + STARTS_S[n], abs=2 * CLOSE_S)
    assert span.duration.to_seconds() == pytest.approx(COUNTS[n] / RATES[n])
    assert clip.media_reference.target_url == films[n].as_uri()
  assert n == 2


def test_trimmed_videos_show_the_same_moments_at_one_rate(out, films):
  for n, film in enumerate(films):
    (got, reader), (source, _) = (
      frames(out / f"trimmed/cam_{n}.mp4"),
      frames(film),
    )
    # All three ran from 1.51 s to 9.27 s.
    assert (len(got), reader.fps) == (195, 25)
    for index in (0, 97, 194):
      shown = (
        np.abs(source - got[index].astype(np.int16)).sum(axis=(1, 2)).argmin()
      )
      time_s = STARTS_S[n] + shown / RATES[n]
      assert time_s == pytest.approx(1.51 + index / 25, abs=0.5 / 30 + CLOSE_S)


def test_preview_and_plot(out):
  sheets, trimmed = (
    frames(out / "preview.mp4")[0],
    frames(out / "trimmed/cam_1.mp4")[0],
  )
  assert sheets.shape == (195, 360, 3 * 480)
  middle = sheets[50, 30::3, 480:960:3].ravel(), trimmed[50, 20::2, ::2].ravel()
  assert np.corrcoef(*middle)[0, 1] > 0.9
  plot = matplotlib.image.imread(out / "scores.png")
  assert (plot[..., 2] - plot[..., 0] > 0.3).sum() > 2000  # The blue curves.


def test_a_refusal_leaves_no_earlier_answer_behind(out, tracked, tmp_path):
  again = shutil.copytree(out, tmp_path / "again")
  (again / "notes.txt").write_text("mine")
  files = [tracked(n, n + np.arange(90) / 30) for n in (0, 60)]
  assert sync(files, fps=30, out=again).status == "refused"
  names = {path.name for path in again.rglob("*") if path.is_file()}
  assert names == {"notes.txt", "offsets.json", "scores.png"}


def test_inputs_and_the_users_files_are_never_replaced(out, films, tmp_path):
  with pytest.raises(InputError, match=r"cam_0.mp4: would be replaced"):
    sync(sorted((out / "trimmed").iterdir()), out=out)
  (tmp_path / "timestamps.csv").write_text("mine")
  with pytest.raises(InputError, match=r"timestamps.csv: would be replaced"):
    sync(films, out=tmp_path)
  with pytest.raises(InputError, match="cannot write there"):
    sync(films, out=tmp_path / "timestamps.csv")
