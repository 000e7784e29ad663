"""Every expected offset is the one at which the generated scene was filmed."""

import itertools
import json
import subprocess
import sys
import types
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

import main
from input_pipeline import rig, video
from input_pipeline.errors import InputError
from videosync.sync.cameras import sync

HALF_FRAME = 0.5 / 30


def seconds(start, frames, fps=30):
  return start + np.arange(frames) / fps


def offset(result):
  assert result.status == "ok", result.reason
  return result.cameras[1].offset_s


def encode(path, frames, stamps=None, sound=None):
  """Writes 30 fps video at the frame numbers `stamps`, with 16 kHz sound."""
  with av.open(path, "w") as file:
    options = {"preset": "veryfast", "x264-params": "keyint=30:scenecut=0"}
    picture = file.add_stream("libx264", 30, options, width=320, height=240)
    if sound is not None:
      track = file.add_stream("aac", 16000, layout="mono")
      block = av.AudioFrame.from_ndarray(sound[None], "fltp", "mono")
      block.sample_rate, block.pts = 16000, 0
      file.mux(track.encode(block) + track.encode())
    for stamp, pixels in zip(stamps or itertools.count(), frames, strict=False):
      frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
      frame.pts, frame.time_base = stamp, Fraction(1, 30)
      file.mux(picture.encode(frame))
    file.mux(picture.encode())
  return path


def stills(angle, count):
  picture = next(rig.Camera(angle).frames(rig.Scene(), np.zeros(1)))
  rng = np.random.default_rng(angle)
  for _ in range(count):
    noise = rng.integers(-3, 4, (240, 320, 1), np.int16)
    yield (picture + noise).clip(0, 255).astype(np.uint8)


def test_command_prints_json_and_loads_no_heavy_library(films):
  code = (
    "import sys, main; code = main.main(sys.argv[1:]); heavy = {'jax', 'grain',"
    " 'train_lib', 'scipy', 'matplotlib', 'h5py'} & set(sys.modules);"
    " sys.exit(str(heavy) if heavy else code)"
  )
  command = [sys.executable, "-c", code, "sync", *films[:2], "--json"]
  root = Path(main.__file__).parent
  done = subprocess.run(command, capture_output=True, cwd=root, check=True)
  answer = json.loads(done.stdout)
  first, second = answer["cameras"]
  assert (answer["status"], answer["reason"]) == ("ok", None)
  assert (first["offset_s"], first["rate"], second["rate"]) == (0, 1, 1)
  assert second["offset_frames"] == pytest.approx(1.51 * 30, abs=0.3)
  assert second["offset_s"] == pytest.approx(second["offset_frames"] / 30)
  assert second["confidence"] > 0.99


def test_words_and_exit_status(tracked, capsys):
  a, b = str(tracked(0, seconds(2, 300))), str(tracked(60, seconds(0, 300)))
  assert main.main(["sync", a, b, "--fps", "30"]) == 0
  assert f"{b} started 2.000 s (60.00 frames) before" in capsys.readouterr().out
  assert main.main(["sync", a, b, "--fps", "30,20"]) == 3
  assert f"No offset for {b}" in capsys.readouterr().out
  assert main.main(["sync", a, b]) == 2
  assert "holds no frame rate" in capsys.readouterr().err


def test_swapping_negates_and_a_file_matches_itself(tracked):
  a = tracked(0, seconds(0, 300))
  b = tracked(60, seconds(1.01, 300), points=slice(10))
  there, back = offset(sync([a, b], fps=30)), offset(sync([b, a], fps=30))
  assert there == pytest.approx(1.01, abs=0.2 / 30)
  assert there + back == pytest.approx(0, abs=1e-9)
  assert offset(sync([a, a], fps=30)) == pytest.approx(0, abs=1e-4)


def test_dropped_frames_keep_their_times(films, scene, tmp_path):
  kept = np.flatnonzero(np.random.default_rng(0).random(280) < 0.9)
  frames = rig.Camera(40).frames(scene, 0.5 + kept / 30)
  path = encode(tmp_path / "b.mp4", frames, kept.tolist())
  want = 0.5 + kept[0] / 30
  assert offset(sync([films[0], path])) == pytest.approx(want, abs=HALF_FRAME)


def test_repeated_frames_and_changing_exposure(films, scene, tmp_path):
  taken = np.arange(280) * 5 // 6  # 25 fps, padded to 30.
  light = 1 + 0.03 * np.random.default_rng(0).normal(size=280)
  frames = rig.Camera(40).frames(scene, 0.5 + taken / 25)
  lit = (
    cv2.convertScaleAbs(f, alpha=light[n])
    for f, n in zip(frames, taken, strict=True)
  )
  result = sync([films[0], encode(tmp_path / "b.mp4", lit)])
  # Padding shows a frame 0.4 of a period late, on average.
  assert offset(result) == pytest.approx(0.5 - 0.4 / 30, abs=HALF_FRAME)


def test_lost_frames_give_segments_and_no_offset(scene, tmp_path):
  times = np.delete(seconds(1, 600), range(300, 310))
  a = rig.Camera(0).film(tmp_path / "a.mp4", scene, 0, 630)
  b = encode(tmp_path / "b.mp4", rig.Camera(30).frames(scene, times))
  result = sync([a, b])
  camera = result.to_json()["cameras"][1]
  before, after = camera["segments"]
  assert result.status == "partial" and camera["offset_s"] is None
  assert before["offset_s"] == pytest.approx(1, abs=HALF_FRAME)
  assert after["offset_s"] == pytest.approx(1 + 10 / 30, abs=HALF_FRAME)
  assert before["end_s"] == after["start_s"] == pytest.approx(10, abs=1)


@pytest.mark.parametrize(
  "points", [slice(None), slice(10)]
)  # Geometry, or not.
@pytest.mark.parametrize("rate", [1.0005, 0.991])
def test_clock_drift(tracked, rate, points):
  a = tracked(0, seconds(0, 3000))
  b = tracked(60, 4 + rate * seconds(0, 2800), points=points)
  result = sync([a, b], fps=30)
  assert offset(result) == pytest.approx(4, abs=HALF_FRAME)
  assert result.cameras[1].rate == pytest.approx(rate, abs=1e-4)


@pytest.mark.parametrize("points", [slice(None), slice(10)])
def test_drift_and_a_jump_together(tracked, points):
  times = np.delete(2 + 1.002 * seconds(0, 3000), range(2000, 2010))
  files = [tracked(0, seconds(0, 3100)), tracked(60, times, points=points)]
  before, after = sync(files, fps=30).cameras[1].segments
  assert before.at(10) == pytest.approx(times[300], abs=HALF_FRAME)
  assert after.at(90) == pytest.approx(times[2700], abs=HALF_FRAME)


def test_timestamps_for_uneven_frames(tracked, tmp_path):
  times = 1 + np.cumsum(np.random.default_rng(0).uniform(0.01, 0.03, 500))
  np.save(stamps := tmp_path / "b.npy", times + 1000)
  files = [tracked(0, seconds(0, 300)), tracked(60, times)]
  result = sync(files, fps=[30, None], timestamps=[None, stamps])
  assert offset(result) == pytest.approx(times[0], abs=0.1 / 30)


def test_a_video_against_keypoints(films, tracked):
  result = sync([films[0], tracked(20, seconds(0.8, 500, 50))], fps=50)
  assert offset(result) == pytest.approx(0.8, abs=HALF_FRAME)


def test_chapters_join_without_losing_a_frame(films, scene, tmp_path):
  late = rig.Camera(40).film(tmp_path / "GX020001.MP4", scene, 1, 250)
  early = rig.Camera(40).film(tmp_path / "GX010001.MP4", scene, -1, 60)
  result = sync([films[0], late, early])
  assert offset(result) == pytest.approx(-1, abs=HALF_FRAME)
  assert len(result.cameras[1].recording.frames) == 310


def test_a_region_picks_between_two_stories(films, scene, tmp_path):
  halves = [rig.Camera(30).frames(scene, seconds(s, 240)) for s in (0.5, 2)]
  path = tmp_path / "b.mp4"
  video.write(path, map(np.hstack, zip(*halves, strict=True)), 30)
  for left, want in ((0, 0.5), (320, 2)):
    result = sync([films[0], path], regions=[None, (left, 0, 320, 240)])
    assert offset(result) == pytest.approx(want, abs=HALF_FRAME)


def test_sound_serves_where_nothing_moves(tmp_path):
  rng = np.random.default_rng(0)
  loudness = np.repeat(rng.random(100) ** 4, rng.integers(800, 4000, 100))
  noises = (0.3 * loudness * rng.normal(size=len(loudness))).astype(np.float32)
  a, b, other = (
    encode(tmp_path / f"{n}.mp4", stills(n, 120), sound=noises[start:][:64000])
    for n, start in enumerate([0, 12345, 100000])
  )
  result = sync([a, b, other])
  assert result.cameras[1].offset_s == pytest.approx(12345 / 16000, abs=0.005)
  assert result.to_json()["cameras"][1]["basis"] == "sound"
  assert result.cameras[2].offset_s is None


def test_cameras_on_one_rig_match_by_its_motion(tmp_path):
  sway = 25 * rig.Scene(5).points(seconds(0, 260))[:, 0]
  for angle, start in ((0, 0), (180, 20)):
    wall = next(stills(angle, 1))
    moves = [np.array([[1, 0, x], [0, 1, y]]) for x, y, _ in sway[start:][:240]]
    frames = (
      cv2.warpAffine(wall, m, (380, 300))[40:200, 40:280] for m in moves
    )
    video.write(tmp_path / f"{angle}.mp4", frames, 30)
  result = sync([tmp_path / "0.mp4", tmp_path / "180.mp4"])
  assert offset(result) == pytest.approx(20 / 30, abs=HALF_FRAME)


def test_a_model_replaces_the_motion(films, scene, monkeypatch):
  def signals(workdir, path):  # It disagrees with the pictures by a second.
    count, fps, start = (300, 30, 0) if path == films[0] else (240, 25, 2.51)
    points = scene.points(seconds(start, count, fps))
    return seconds(0, count, fps), points.reshape(count, -1)

  import videosync.stmd

  stand_in = types.SimpleNamespace(signals=signals)
  monkeypatch.setattr(videosync.stmd, "trained", stand_in, raising=False)
  assert offset(sync(films[:2], model=".")) == pytest.approx(2.51, abs=0.005)


def test_noise_and_keyframes_are_not_motion(tmp_path):
  result = sync([encode(tmp_path / f"{n}.mp4", stills(n, 80)) for n in (0, 90)])
  assert result.status == "refused" and "nothing moves" in result.reason


def test_no_overlap_is_refused(films, scene, tmp_path):
  later = rig.Camera(50).film(tmp_path / "b.mp4", scene, 10.1, 200)
  result = sync([films[0], later])
  assert result.status == "refused" and "may not overlap" in result.reason
  assert result.cameras[1].match.confidence < 0.99


@pytest.mark.parametrize("cycle_s", [0.4, 2])
def test_a_repeating_motion_lists_its_rivals(tracked, cycle_s):
  loop = rig.Scene(cycle_s=cycle_s)
  files = [
    tracked(0, seconds(0, 400), loop),
    tracked(60, seconds(0.5, 400), loop),
  ]
  answer = sync(files, fps=30).to_json()
  rivals = np.array(answer["cameras"][1]["rivals_s"])
  assert answer["status"] == "refused" and "periodic" in answer["reason"]
  assert len(rivals) > 1
  np.testing.assert_allclose(rivals % cycle_s, 0.5 % cycle_s, atol=0.04)


def test_a_camera_that_fits_nowhere_is_named_and_a_chain_is_followed(tracked):
  files = [
    tracked(0, seconds(0, 300)),
    tracked(10, seconds(0, 300), rig.Scene(seed=9, animals=3)),
    tracked(60, seconds(12, 300)),  # It shares no moment with the first.
    tracked(120, seconds(4, 450)),
  ]
  result = sync(files, fps=30)
  assert result.status == "partial" and result.reason.startswith(str(files[1]))
  offsets = [camera.offset_s for camera in result.cameras]
  assert offsets == pytest.approx([0, None, 12, 4], abs=0.1 / 30)


def test_too_few_frames_are_refused(tracked):
  result = sync(
    [tracked(0, seconds(0, 90)), tracked(60, seconds(0, 1))], fps=30
  )
  assert (
    result.status == "refused" and "view60.csv is too short" in result.reason
  )


@pytest.mark.parametrize(
  ("options", "cause"),
  [
    ({"fps": [30, 30, 30]}, "each of the 2 cameras, not 3"),
    ({"fps": 0}, "positive"),
    ({"regions": [None, (300, 0, 50, 50)]}, "outside its 320x240 picture"),
    ({"individuals": ["ann", None]}, "names no individuals"),
    ({"timestamps": [None, "absent.npy"]}, "absent.npy: No such file"),
    ({"trim": True}, "need --out"),
  ],
)
def test_bad_options(films, options, cause):
  with pytest.raises(InputError, match=cause):
    sync(films[:2], **options)


def test_every_bad_file_is_named_at_once(tmp_path):
  (tmp_path / "a.mp4").write_text("text")
  (tmp_path / "b.csv").write_text("1,1,1\n2,2,2\n3,3,3\n9000000000,4,4\n")
  with pytest.raises(InputError, match=r"(?s)a.mp4: not a video.*b.csv: spans"):
    sync([tmp_path / "a.mp4", tmp_path / "b.csv"], fps=30)


def test_real_cameras(real_data, tmp_path):
  for name, start in (("cam0", 0), ("cam3", 23)):
    with video.Reader(real_data / f"scenes/gestures/{name}.mp4") as reader:
      frames = itertools.islice(reader, start, start + 85)
      pixels = (reader.pixels(frame, (480, 270)) for frame in frames)
      video.write(tmp_path / f"{name}.mp4", pixels, 6)
  result = sync([tmp_path / "cam0.mp4", tmp_path / "cam3.mp4"])
  assert offset(result) * 6 == pytest.approx(23, abs=0.2)


def test_real_drone_from_nominal_rates(real_data):
  files = [real_data / f"tracks/drone/cam{n}.txt" for n in (2, 3)]
  camera = sync(files, fps=[30, 25]).cameras[1]
  # Published: cam2's frame i is cam3's 0.8409 i - 208.81, counting from 1.
  frame = 1 + 30 * (camera.offset_s + camera.rate * (7000 - 1) / 25)
  assert frame == pytest.approx((7000 + 208.81) / 0.8409, abs=0.5)
  assert camera.rate == pytest.approx(25 / 30 / 0.8409, abs=1e-4)
