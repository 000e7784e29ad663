import pytest

from input_pipeline import files
from input_pipeline.errors import InputError


def test_failed_write_leaves_the_old_file_and_names_a_full_disk(tmp_path):
  (tmp_path / "a").write_text("old")
  with (
    pytest.raises(InputError, match="a: cannot be written: No space left"),
    files.writing(tmp_path / "a") as partial,
  ):
    partial.write_text("half")
    raise RuntimeError("a library's words: No space left on device")
  assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("a", "old")]
