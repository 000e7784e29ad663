import av
import numpy as np
import pytest

from input_pipeline import video
from input_pipeline.errors import InputError


def read(path, size=None):
  with video.Reader(path) as reader:
    frames = [(f.time_s, reader.pixels(f, size)) for f in reader]
  times, pixels = map(np.array, zip(*frames, strict=True))
  return times, pixels.astype(float), reader


@pytest.mark.parametrize(
  "name",
  [
    "rotated_90.mov",
    "rotated_180.mov",
    "rotated_270.mov",
    "no_frame_count.webm",
    "hevc_10bit.MOV",
    "-grey & [spaced] é.mkv",
    "odd_size_full_range.avi",
    "wide_pixels.mp4",
    "size_changes.ts",
    "starts_at_100s.ts",
    "latin1_title.avi",
  ],
)
def test_awkward_file_shows_the_clean_picture(real_data, name):
  _, clean, _ = read(real_data / "awkward/clean.mp4")
  times, pixels, reader = read(real_data / "awkward" / name, (160, 120))
  luma = [0.299, 0.587, 0.114]
  assert np.abs(pixels @ luma - clean @ luma).mean() < 5
  assert reader.size[0] / reader.size[1] == pytest.approx(4 / 3, abs=0.01)
  assert times[0] == 0 and np.all(np.diff(times) > 0)
  assert times[-1] == pytest.approx(39 / 30, abs=0.07)
  assert reader.damage is None


@pytest.mark.parametrize(
  ("name", "count"),
  [
    ("dropped_frames.mp4", 34),
    ("trimmed_without_reencoding.mp4", 25),
    ("header_overcounts.avi", 32),
    ("three_frames.mp4", 3),
  ],
)
def test_frames_are_counted_not_taken_from_the_header(real_data, name, count):
  times, _, reader = read(real_data / "awkward" / name)
  assert (len(times), reader.damage) == (count, None)


def test_frames_keep_their_times_after_a_drop(real_data):
  _, clean, _ = read(real_data / "awkward/clean.mp4")
  times, pixels, _ = read(real_data / "awkward/dropped_frames.mp4")
  nearest = [np.abs(clean - p).mean((1, 2, 3)).argmin() for p in pixels]
  np.testing.assert_allclose(times * 30, nearest, atol=1e-6)


def test_cut_file_gives_its_start_and_says_so(real_data, caplog):
  times, _, _ = read(real_data / "awkward/cut_midway.mp4")
  assert 17 <= len(times) <= 22
  assert "cut_midway.mp4 is cut short" in caplog.text


@pytest.mark.parametrize(
  ("name", "cause"),
  [
    ("audio_only.mp4", "no video stream"),
    ("empty.mp4", "empty"),
    ("cut_before_index.mp4", "index"),
    ("absent.mp4", "no such file"),
  ],
)
def test_unreadable_file_is_named_with_its_cause(real_data, name, cause):
  with pytest.raises(InputError, match=f"{name}: .*{cause}"):
    video.Reader(real_data / "awkward" / name)


@pytest.mark.parametrize("name", ["a:b.mp4", "b_frames.avi", "a.mkv"])
def test_written_video_reads_back_at_its_levels_and_times(tmp_path, name):
  levels = np.arange(0, 240, 8, dtype=np.uint8)
  video.write(tmp_path / name, [np.tile(v, (32, 48, 3)) for v in levels], 25)
  times, pixels, _ = read(tmp_path / name)
  np.testing.assert_allclose(pixels.mean((1, 2, 3)), levels, atol=2)
  np.testing.assert_allclose(times, np.arange(30) / 25, atol=1e-6)


def test_playlist_posing_as_a_video_is_refused(tmp_path):
  video.write(tmp_path / "real.mp4", np.zeros((3, 16, 16, 3), np.uint8), 25)
  playlist = tmp_path / "list.mp4"
  playlist.write_text("ffconcat version 1.0\nfile real.mp4\n")
  with av.open(playlist) as unguarded:
    assert unguarded.streams.video
  with pytest.raises(InputError, match="not a video"):
    video.Reader(playlist)


def test_find_skips_hidden_and_other_files(tmp_path):
  for name in ["a/x.MP4", "a/._x.MP4", ".DS_Store", "b.txt", "__MACOSX/y.avi"]:
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).touch()
  assert video.find(tmp_path) == [tmp_path / "a/x.MP4"]


@pytest.mark.parametrize(
  "name", ["clean.mp4", "rotated_90.mov", "rotated_270.mov", "hevc_10bit.MOV"]
)
def test_luma_takes_its_region_from_the_upright_picture(real_data, name):
  with video.Reader(real_data / "awkward" / name) as reader:
    frame = next(iter(reader))
    want = reader.pixels(frame, layout="gray")[10:50, 20:100]
    got = reader.luma(frame, (20, 10, 80, 40))
  turns = [x for k in range(4) if (x := np.rot90(got, k)).shape == want.shape]
  assert max(np.corrcoef(x.ravel(), want.ravel())[0, 1] for x in turns) > 0.999


def test_frames_past_the_limit_are_refused_from_the_header(tmp_path):
  path = tmp_path / "a.y4m"
  path.write_text("YUV4MPEG2 W9000 H9000 F30:1 Ip C420\nFRAME\n")
  with pytest.raises(InputError, match="9000x9000; the limit is 67 megapixels"):
    video.Reader(path)
