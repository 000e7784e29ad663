"""One mosaic from photos or videos: `mosaic(["flight/"], "pano.png")`."""

import math
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from input_pipeline import files, threads
from input_pipeline.errors import (
  InputError,
  NoAnswerError,
  explaining_full_disk,
)
from videosync.mosaic import (
  canvas,
  compose,
  features,
  output,
  registration,
  sources,
)
from videosync.mosaic.result import Mosaic, Piece
from videosync.mosaic.views import Homography, View

StrPath = str | os.PathLike[str]
_PICTURES, _MOVIE = (".png", ".jpg", ".jpeg", ".tif", ".tiff"), ".mp4"
_MEGAPIXELS, _MOVIE_MEGAPIXELS, _MOST_MEGAPIXELS = 64, 4, 500
_MOVIE_SIDE = 8192


def mosaic(
  names: Sequence[StrPath],
  out: StrPath,
  *,
  at_s: float | None = None,
  megapixels: float | None = None,
  model: StrPath | None = None,
  progress: bool = False,
) -> Mosaic:
  """Stitches photos, one video's flight, or what several videos saw at once.

  Args:
    names: photos, videos, or folders of them.
    out: the picture to write or, for several videos, an .mp4.
    at_s: the moment, on the clock of the first of several videos.
    megapixels: a larger canvas is scaled down to this.
    model: a trained STMD model, whose parts replace SIFT's keypoints.
    progress: show bars on standard error.

  Raises:
    InputError: for a file or an argument that cannot be used.
    NoAnswerError: if no two pictures overlap.
  """
  paths, out = sources.find(names), Path(out)
  is_movie, videos = out.suffix.lower() == _MOVIE, sources.are_videos(paths)
  several = videos and not sources.is_one_recording(paths)
  _check(paths, out, at_s, megapixels, several)
  if len(paths) < 2 and not videos:
    raise InputError(f"{paths[0]}: a mosaic needs two photos or more")
  detector: features.Detector = features.sift
  if model:
    from videosync.mosaic import learned  # It loads JAX.

    detector = learned.detector(model)

  with (
    tempfile.TemporaryDirectory(prefix="vidalign-") as scratch,
    explaining_full_disk(Path(scratch)),
    files.writing(out) as partial,
  ):
    if several:
      from videosync.mosaic import moments  # Photos need none of sync.

      plan = moments.plan(paths, Path(scratch), at_s, is_movie, progress)
    elif videos:
      plan = sources.Plan(sources.of_flights(paths, Path(scratch)))
    else:
      plan = sources.Plan(sources.of_photos(paths))
    if len(plan.views) < 2:
      raise NoAnswerError(
        f"{paths[0]}: the view never moves on, so there is nothing to join"
      )
    with threads.libraries_on_one_thread():
      placed = registration.register(plan.views, detector, progress)
    if plan.timing:
      from videosync.mosaic import movie

      limit = megapixels or _MOVIE_MEGAPIXELS
      page = canvas.lay_out(plan.views, placed.poses, limit, _MOVIE_SIDE)
      painted = movie.write(partial, plan.timing, placed, page, progress)
    else:
      page = canvas.lay_out(plan.views, placed.poses, megapixels or _MEGAPIXELS)
      output.save(partial, compose.compose(placed, page, progress))
      painted = [(plan.views[i], pose) for i, pose in placed.poses.items()]

  def piece(view: View, pose: Homography) -> Piece:
    homography = page.from_plane @ pose @ view.to_unit()
    return Piece(view.path, view.frame, homography / homography[2, 2])

  left_out = [
    Piece(plan.views[i].path, plan.views[i].frame, reason=reason)
    for i, reason in placed.reasons.items()
  ]
  radius = np.median([math.hypot(*view.size) / 2 for view in plan.views])
  return Mosaic(
    out,
    page.size,
    page.scale,
    float(placed.error * radius),
    [piece(*each) for each in painted],
    plan.left_out + left_out,
    plan.notes,
  )


def _check(
  paths: list[Path],
  out: Path,
  at_s: float | None,
  megapixels: float | None,
  several_videos: bool,
) -> None:
  suffix = out.suffix.lower()
  if suffix not in (*_PICTURES, _MOVIE) or out.is_dir():
    raise InputError(
      f"{out}: expected a file ending in {', '.join(_PICTURES)} or {_MOVIE}"
    )
  if out.exists() and any(p.exists() and out.samefile(p) for p in paths):
    raise InputError(f"{out}: is one of the inputs; give another --out")
  if out.exists() and not output.is_mosaic(out):
    raise InputError(
      f"{out}: would be replaced, and is no mosaic; give another --out"
    )
  if (suffix == _MOVIE or at_s is not None) and not several_videos:
    raise InputError(f"--at, and an --out of {_MOVIE}, need several videos")
  if suffix == _MOVIE and at_s is not None:
    raise InputError(f"--at: a {_MOVIE} shows every moment")
  most = 32 if suffix == _MOVIE else _MOST_MEGAPIXELS
  if megapixels is not None and not 0.01 <= megapixels <= most:
    raise InputError(f"--megapixels: expected 0.01 to {most}, got {megapixels}")
