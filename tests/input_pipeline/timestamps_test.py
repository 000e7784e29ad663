import numpy as np
import pytest

from input_pipeline import timestamps
from input_pipeline.errors import InputError


@pytest.mark.parametrize(
  "text",
  [
    "5.0\n5.04\n5.1\n",
    "seconds\n5\n5,04\n5,1\n",
    "0,5.0\n1,5.04\n2,5.1\n",
    "Timestamp;gain\n5;2\n5,04;2\n5,1;3\n",
  ],
)
def test_text(tmp_path, text):
  (path := tmp_path / "t.txt").write_text(text)
  assert timestamps.read(path).tolist() == [5, 5.04, 5.1]


@pytest.mark.parametrize(
  ("times", "cause"),
  [
    ([0, 33, 67], "must be in seconds"),
    ([0, 0.1, 0.1], "time number 3 is not after"),
    ([0, np.nan], "a time for every frame"),
    ([[0, 1], [2, 3]], "one time a frame"),
    ([{}, {}], "not a NumPy array of numbers"),  # It would need unpickling.
  ],
)
def test_bad_array(tmp_path, times, cause):
  np.save(path := tmp_path / "t.npy", np.array(times))
  with pytest.raises(InputError, match=cause):
    timestamps.read(path)


def test_frames_may_skip_but_not_outrun_the_times():
  times = np.array([0, 0.1, 0.3, 0.4])
  assert timestamps.of_frames("t", times, np.array([0, 2])).tolist() == [0, 0.3]
  with pytest.raises(InputError, match="has 4 times, for frames 0 to 4"):
    timestamps.of_frames("t", times, np.arange(5))
