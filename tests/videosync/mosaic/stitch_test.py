import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

import main
from benchmarks.mosaic import path_errors
from input_pipeline import flights, rig, video
from input_pipeline.errors import InputError
from videosync.mosaic import pairs, sources, stitch

SIZE = (400, 300)


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
  folder = tmp_path_factory.mktemp("survey")
  return folder, flights.survey(folder, SIZE, strips=3, per_strip=5, row_gap=20)


def homographies(result):
  return {
    (piece.path, piece.frame): piece.homography for piece in result.placed
  }


def test_crop_rows_are_placed_and_another_fields_photo_is_not(survey, tmp_path):
  folder, truth = survey
  (stranger,) = flights.survey(
    tmp_path / "other", SIZE, 1, 1, seed=1, row_gap=20
  )
  result = stitch.mosaic([stranger, folder], tmp_path / "a.png")
  assert [piece.path for piece in result.left_out] == [stranger]
  placed = {piece.path: piece.homography for piece in result.placed}
  assert len(placed) == 15 and max(path_errors(placed, truth, SIZE)) < 1

  # The picture is the ground, where the homographies say.
  picture = np.asarray(Image.open(tmp_path / "a.png"))
  assert picture.shape[1::-1] == result.size
  for path, homography in placed.items():
    ours = flights.photograph(picture, homography, SIZE)[20:-20, 20:-20]
    theirs = np.asarray(Image.open(path))[20:-20, 20:-20]
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.97
  again = stitch.mosaic([*reversed(truth), stranger], tmp_path / "b.png")
  assert (tmp_path / "b.png").read_bytes() == (tmp_path / "a.png").read_bytes()
  assert again.to_json() == result.to_json()


def test_exposure_is_evened_and_the_canvas_limited(tmp_path):
  land = flights.ground((700, 300), seed=0)
  for name, left, gain in (("a", 0, 0.7), ("b", 300, 1.1)):
    Image.fromarray(
      cv2.convertScaleAbs(land[:, left : left + 400], alpha=gain)
    ).save(tmp_path / f"{name}.png")
  for _ in range(2):  # The second run neither refuses nor stitches the first's.
    result = stitch.mosaic([tmp_path], tmp_path / "out.png", megapixels=0.05)
  assert len(result.placed) == 2 and not result.left_out
  assert 49_000 < np.prod(result.size) <= 50_000
  picture = np.asarray(Image.open(tmp_path / "out.png"))
  ratio = picture / (cv2.resize(land, result.size) + 0.1)
  left, right = np.median(ratio[:, :100]), np.median(ratio[:, -100:])
  assert left / right == pytest.approx(1, abs=0.08)  # It was 0.64.


def test_gps_chooses_the_pairs_and_orientation_is_obeyed(
  survey, tmp_path, monkeypatch
):
  truth = {}
  for number, (path, pose) in enumerate(survey[1].items()):
    x, y = (pose @ (200, 150, 1))[:2] / (pose @ (200, 150, 1))[2]
    exif, turns = Image.Exif(), number % 2
    exif[ExifTags.IFD.GPSInfo] = {
      1: "S",
      2: (10, 0, y / 300),
      3: "E",
      4: (20, 0, x / 300),
    }
    exif[ExifTags.Base.Orientation] = 6 if turns else 1
    Image.open(path).rotate(90 * turns, expand=True).save(
      tmp_path / path.name, exif=exif, quality=95
    )
    truth[tmp_path / path.name] = pose
  monkeypatch.delattr(pairs, "count_votes")
  result = stitch.mosaic(list(truth), tmp_path / "out.jpg")
  placed = {piece.path: piece.homography for piece in result.placed}
  assert len(placed) == 15 and max(path_errors(placed, truth, SIZE)) < 1


def fly(path, land, centres, herd=None, start_s=0):
  poses = [
    flights.pose(SIZE, centre, heading=i / 30)
    for i, centre in enumerate(centres)
  ]
  video.write(path, flights.film(land, poses, SIZE, herd, start_s), 30)
  return {(path, frame): pose for frame, pose in enumerate(poses)}


def test_one_video_gives_its_flight(tmp_path):
  land = flights.ground((1500, 500), seed=0, row_gap=20)
  truth = fly(
    tmp_path / "a.mp4", land, np.linspace((250, 230), (1250, 270), 150)
  )
  result = stitch.mosaic([tmp_path / "a.mp4"], tmp_path / "out.png")
  assert max(path_errors(homographies(result), truth, SIZE)) < 1
  assert result.size[0] == pytest.approx(1400, abs=25) and not result.left_out


def three_videos(folder, herd):
  land, truth = flights.ground((800, 600), seed=0), {}
  starts = {"a": 0, "b": 11, "c": 25}
  for place, (name, late) in enumerate(starts.items()):
    centres = np.linspace((320 + 70 * place, 280), (330 + 70 * place, 320), 120)
    truth |= fly(folder / f"{name}.mp4", land, centres, herd, late / 30)
  return [folder / f"{name}.mp4" for name in starts], truth


def test_offset_videos_give_one_moment_or_a_video(tmp_path):
  paths, truth = three_videos(tmp_path, rig.Scene(animals=2))
  still = stitch.mosaic(paths, tmp_path / "out.png", at_s=2)
  assert [piece.frame for piece in still.placed] == [60, 49, 35]
  assert max(path_errors(homographies(still), truth, SIZE)) < 1
  movie = stitch.mosaic(paths, tmp_path / "out.mp4")
  assert max(path_errors(homographies(movie), truth, SIZE)) < 1
  with video.Reader(tmp_path / "out.mp4") as reader:
    assert (reader.size, len(list(reader))) == (movie.size, 120 - 25)
  assert len(movie.placed) == 3 * 95
  assert sources.find([tmp_path]) == paths  # Its own outputs are no input.
  with pytest.raises(InputError, match=r"covers only 0\.82 to 3\.98 s"):
    stitch.mosaic(paths, tmp_path / "out.png", at_s=0.1)


def test_still_scene_is_stitched_without_being_synchronised(tmp_path):
  paths, truth = three_videos(tmp_path, herd=None)
  result = stitch.mosaic(paths, tmp_path / "out.png")
  assert {piece.path for piece in result.placed} == set(paths)
  assert max(path_errors(homographies(result), truth, SIZE)) < 1
  assert "b.mp4 is not synchronised" in str(result)


def test_photos_that_do_not_overlap_exit_with_3(tmp_path, capsys):
  for seed in range(3):
    flights.survey(tmp_path / str(seed), SIZE, 1, 1, seed, row_gap=20)
  assert main.main(["mosaic", str(tmp_path), f"--out={tmp_path}/out.png"]) == 3
  assert "no two of the 3 pictures overlap" in capsys.readouterr().err
  assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
  ("keep", "out", "message"),
  [
    (5000, "out.png", "000.jpg: cannot be read: image file is truncated"),
    (0, "out.png", "000.jpg: not a BMP, JPEG"),
    (None, "in/001.jpg", "is one of the inputs"),
    (None, "mine.png", "would be replaced, and is no mosaic"),
    (None, "out.mp4", "need several videos"),
    (None, "out.gif", "expected a file ending in"),
  ],
)
def test_bad_input_is_named_and_nothing_written(
  survey, tmp_path, keep, out, message
):
  shutil.copytree(survey[0], tmp_path / "in")
  shutil.copy(tmp_path / "in/001.jpg", tmp_path / "mine.png")
  (tmp_path / "in/000.jpg").write_bytes(
    (survey[0] / "000.jpg").read_bytes()[:keep]
  )
  with pytest.raises(InputError, match=message):
    stitch.mosaic([tmp_path / "in"], tmp_path / out)
  assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "mine.png"]


def test_real_flight_is_placed_whole(real_data, tmp_path, capsys):
  argv = [
    "mosaic",
    str(real_data / "aerial"),
    f"--out={tmp_path}/a.jpg",
    "--json",
  ]
  assert main.main(argv) == 0
  found = json.loads(capsys.readouterr().out)
  assert (len(found["placed"]), found["left_out"]) == (18, [])
