import numpy as np
import pytest

from input_pipeline import tables
from input_pipeline.errors import InputError

WANT = [[999, 1234.5, -0.25], [1000, np.nan, 7]]


@pytest.mark.parametrize(
  "text",
  [
    "frame,x,y\n999,1234.5,-0.25\n1000,,7\n",
    "\ufeffframe;x;y\r\n999;1234,5;-0,25\r\n1000;;7\r\n;;\r\n",
    "sep=;\nframe;x;y\n999;1.234,5;-0,25\n1.000;#N/A;7\n",
    'frame,x,y\n999,"1,234.5",-2.5E-01\n"1,000",NaN,7',
    'frame,x,y\n999,"1234,5","-0,25"\n1000,,7\n',
    "frame,x,y\n999,1 234.5,−0.25\n1 000,,7\n",
    "Trial 3, day 2\n\nframe\tx\ty\n999\t1234,5\t-0,25\n\n1000\t\t7\nThe end\n",
    " frame   x   y\n999,000   1234,500  -0,250\n1000,000 nan 7\n",
    "frame, x, y\n-,-,-\n999, １２３４．５, -0.25\n1000, n/a, 7\n",
  ],
)
def test_every_way_of_saving_gives_the_same_numbers(tmp_path, text):
  (path := tmp_path / "t.csv").write_bytes(text.encode())
  table = tables.read(path)
  np.testing.assert_array_equal(table.values, WANT)
  assert table.header[-1] == ["frame", "x", "y"]


def test_a_word_among_the_numbers_is_named_with_its_line(tmp_path):
  (path := tmp_path / "t.csv").write_text("f,x,y\n1,2,3\n\n2,#DIV/0!,4\n")
  table = tables.read(path)
  np.testing.assert_array_equal(table.column(path, 2), [3, 4])
  with pytest.raises(InputError, match=r"t.csv: line 4: '#DIV/0!' is not a"):
    table.column(path, 1)


@pytest.mark.parametrize(
  ("content", "cause"),
  [
    (b"", "no rows"),
    (b"frame,x,y\n", "no rows"),
    ("1,2,3\n".encode("utf-16"), "UTF-8"),
  ],
)
def test_what_is_no_table_is_refused(tmp_path, content, cause):
  (path := tmp_path / "t.csv").write_bytes(content)
  with pytest.raises(InputError, match=cause):
    tables.read(path)
