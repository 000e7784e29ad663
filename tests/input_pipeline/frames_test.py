import av
import numpy as np
import pytest

from input_pipeline import frames, video


def write_counter(path, stamps):
  """Writes a frame of level 4 × stamp at each stamp, in tenths of a second."""
  with av.open(path, "w") as container:
    stream = container.add_stream(
      "libx264", 10, {"qp": "0"}, width=16, height=16
    )
    for stamp in stamps:
      frame = av.VideoFrame.from_ndarray(
        np.full((16, 16, 3), 4 * stamp, np.uint8)
      )
      frame.pts = stamp
      container.mux(stream.encode(frame))
    container.mux(stream.encode())
  return path


def stamps_of(clip):
  return (clip.mean(axis=(1, 2, 3)) / 4).round().astype(int).tolist()


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_uniform_clip_goes_by_time_when_frames_are_dropped(tmp_path, name):
  kept = [n for n in range(40) if not 16 <= n <= 24 and n != 35]
  path = write_counter(tmp_path / name, kept)
  clip, seconds = frames.uniform_clip(path, frames.Framing(8), 4)
  assert stamps_of(clip) == [5, 15, 25, 34]
  assert seconds == pytest.approx(4)


def test_uniform_clip_survives_a_wrong_length(tmp_path):
  path = write_counter(tmp_path / "a.mp4", range(20))
  clip, _ = frames.uniform_clip(path, frames.Framing(8), 2, length=100)
  assert stamps_of(clip) == [5, 15]


def test_sliding_clips_overlap_by_half_and_reach_the_end(tmp_path):
  path = write_counter(tmp_path / "a.mp4", range(28))
  windows = list(frames.sliding_clips(path, frames.Framing(8), 4, 1.2))
  assert [stamps_of(clip) for clip, *_ in windows] == [
    [1, 4, 7, 10],
    [7, 10, 13, 16],
    [13, 16, 19, 22],
    [16, 19, 22, 25],
  ]
  spans = [span for _, *span in windows]
  np.testing.assert_allclose(
    spans, [[0, 1.2], [0.6, 1.8], [1.2, 2.4], [1.5, 2.8]]
  )


@pytest.mark.parametrize(
  ("box", "level"), [(None, 120), ((0.75, 0, 1, 1), 240)]
)
def test_framing_keeps_the_centre_or_the_box(tmp_path, box, level):
  picture = np.zeros((32, 96, 3), np.uint8)
  picture[:, 30:66], picture[:, 66:] = 120, 240
  video.write(tmp_path / "a.mp4", [picture], 10)
  clip, _ = frames.uniform_clip(tmp_path / "a.mp4", frames.Framing(16, box), 1)
  np.testing.assert_allclose(clip, np.full((1, 16, 16, 3), level), atol=5)


def test_awkward_files_give_the_clean_clip(real_data):
  def luma(name):
    clip, _ = frames.uniform_clip(
      real_data / "awkward" / name, frames.Framing(48), 8
    )
    return clip @ [0.299, 0.587, 0.114]

  clean = luma("clean.mp4")
  for name in [
    "rotated_90.mov",
    "wide_pixels.mp4",
    "no_frame_count.webm",
    "starts_at_100s.ts",
  ]:
    assert np.abs(luma(name) - clean).mean() < 3, name
  assert len(luma("three_frames.mp4")) == len(luma("cut_midway.mp4")) == 8
