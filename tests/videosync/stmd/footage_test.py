import numpy as np
import pytest

from input_pipeline import video
from input_pipeline.errors import InputError
from videosync.stmd import footage


def write(folder, **videos):
  folder.mkdir(exist_ok=True)
  for name, (length, fps) in videos.items():
    frames = np.full((length, 32, 32, 3), 100, np.uint8)
    frames[-length // 10 :] = 160
    video.write(folder / f"{name}.mp4", frames, fps)


@pytest.mark.parametrize(
  ("videos", "message"),
  [
    (
      {"a": (60, 30), "b": (59, 30)},
      "b.mp4: has 59 frames, and .*a.mp4 has 60",
    ),
    (
      {"a": (60, 30), "b": (60, 29.97)},
      "b.mp4: runs at 29.97 fps, and .* at 30",
    ),
    ({"a": (35, 30), "b": (35, 30)}, "a.mp4: its 35 frames .* are too few"),
    ({"a": (60, 30)}, "holds one video"),
  ],
)
def test_unfit_videos_are_named(small_config, tmp_path, videos, message):
  write(tmp_path, **videos)
  with pytest.raises(InputError, match=message):
    footage.open_footage(small_config(tmp_path))


def test_takes_are_strided_towards_30_fps_and_freed_of_background(
  small_config, tmp_path
):
  write(tmp_path / "monday", a=(200, 60), b=(200, 60))
  write(tmp_path / "tuesday", a=(301, 60), b=(301, 60), c=(301, 60))
  videos = footage.open_footage(small_config(tmp_path))
  assert (videos.fps, videos.videos.lengths) == (30, [100] * 2 + [151] * 3)
  assert videos.timeline.takes == [[0, 1], [2, 3, 4]]
  levels = [videos.read(3, frame).mean() for frame in (0, 150)]
  assert levels == pytest.approx([0, 60], abs=2)
