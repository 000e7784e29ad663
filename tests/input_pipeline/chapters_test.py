import pytest

from input_pipeline import chapters
from input_pipeline.errors import InputError


@pytest.mark.parametrize(
  ("names", "want"),
  [
    ("GH020007.MP4 a.mp4 GH010007.MP4", "GH010007.MP4,GH020007.MP4 a.mp4"),
    ("GP010007.mp4 gopr0007.mp4", "gopr0007.mp4,GP010007.mp4"),
    ("DJI_0003_002.MP4 DJI_0003_001.MP4", "DJI_0003_001.MP4,DJI_0003_002.MP4"),
    ("b.mp4+a+1.mov c+d.mp4", "b.mp4,a+1.mov c+d.mp4"),
    # Another take, another camera's folder, and a file given twice.
    ("GX010007.MP4 GX010008.MP4", "GX010007.MP4 GX010008.MP4"),
    ("a/GX010007.MP4 b/GX020007.MP4", "a/GX010007.MP4 b/GX020007.MP4"),
    ("GX010007.MP4 GX010007.MP4", "GX010007.MP4 GX010007.MP4"),
  ],
)
def test_group(names, want):
  groups = chapters.group(names.split())
  assert " ".join(",".join(map(str, group)) for group in groups) == want


def test_a_missing_chapter_is_named():
  with pytest.raises(InputError, match="chapter 2 of this recording"):
    chapters.group(["GH010007.MP4", "GH030007.MP4"])
