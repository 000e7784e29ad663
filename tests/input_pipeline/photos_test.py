import numpy as np
import pytest
from PIL import ExifTags, Image

from input_pipeline import flights, photos
from input_pipeline.errors import InputError

UPRIGHT = flights.ground((64, 48), seed=0)


@pytest.mark.parametrize("suffix", [".JPG", ".png", ".tif", ".webp"])
@pytest.mark.parametrize(
  ("orientation", "stored"),
  [
    (3, np.rot90(UPRIGHT, 2)),
    (6, np.rot90(UPRIGHT)),
    (5, UPRIGHT.swapaxes(0, 1)),
  ],
)
def test_orientation_is_obeyed(tmp_path, suffix, orientation, stored):
  exif = Image.Exif()
  exif[ExifTags.Base.Orientation] = orientation
  options = {} if suffix == ".tif" else {"quality": 100}
  Image.fromarray(stored).save(tmp_path / f"a{suffix}", exif=exif, **options)
  photo = photos.read(tmp_path / f"a{suffix}")
  assert photo.size == (64, 48)
  halved = UPRIGHT.reshape(24, 2, 32, 2, 3).mean(axis=(1, 3))
  assert np.abs(photo.pixels((32, 24)) - halved).mean() < 3


def test_gps_and_sixteen_bits_are_read(tmp_path):
  exif = Image.Exif()
  exif[ExifTags.IFD.GPSInfo] = {1: "S", 2: (33, 30, 0), 3: "E", 4: (151, 0, 36)}
  Image.fromarray(np.full((8, 8), 257 * 100, np.uint16)).save(
    tmp_path / "a.png", exif=exif
  )
  photo = photos.read(tmp_path / "a.png")
  assert photo.place == pytest.approx((-33.5, 151.01))
  assert (photo.pixels((8, 8)) == 100).all()


def test_photo_past_the_limit_is_refused_from_its_header(tmp_path):
  Image.fromarray(UPRIGHT).save(tmp_path / "a.bmp")
  header = bytearray((tmp_path / "a.bmp").read_bytes())
  header[18:26] = np.array([60_000, 60_000], "<i4").tobytes()
  (tmp_path / "a.bmp").write_bytes(header)
  with pytest.raises(
    InputError, match=r"a\.bmp: is past the limit of 120 mega"
  ):
    photos.read(tmp_path / "a.bmp")
