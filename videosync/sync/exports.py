"""Writes a result into a folder, in the forms that other tools read."""

import json
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from input_pipeline.errors import InputError
from videosync.sync import render
from videosync.sync.recording import Source
from videosync.sync.result import Result

_MANIFEST = "offsets.json"
_OUTPUT = re.compile(
  r"offsets\.json|scores\.png|frames\.csv|timestamps\.csv|timeline\.otio"
  r"|preview\.mp4|trimmed/.*"
)


def check(folder: Path, sources: Sequence[Source]) -> None:
  """Makes `folder`, unless writing there would replace a file of the user's."""
  inputs = {
    path.resolve()
    for source in sources
    for path in filter(None, [*source.files, source.timestamps])
  }
  try:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    ours = json.loads((folder / _MANIFEST).read_bytes())["files"]
  except (FileNotFoundError, KeyError, TypeError, ValueError):
    ours = []
  except OSError as error:
    raise InputError(
      f"{folder}: cannot write there: {error.strerror}"
    ) from error
  for name in _outputs(folder):
    if name not in ours or (folder / name).resolve() in inputs:
      raise InputError(f"{folder / name}: would be replaced; use another --out")


def write(
  folder: Path, result: Result, preview: bool, trim: bool, progress: bool
) -> None:
  """Replaces an earlier run's files, once all the new ones are whole."""
  from videosync.sync import plot, timeline  # Their libraries load slowly.

  try:
    with tempfile.TemporaryDirectory(prefix=".sync-", dir=folder) as scratch:
      draft = Path(scratch)
      plot.write(draft / "scores.png", result)
      if len(result.placed) > 1:
        _write_frames(draft / "frames.csv", result)
        _write_timestamps(draft / "timestamps.csv", result)
        timeline.write(draft / "timeline.otio", result)
        if preview:
          render.preview(draft / "preview.mp4", result, progress)
        if trim:
          render.trim(draft / "trimmed", result, progress)
      names = [*_outputs(draft), _MANIFEST]
      manifest = result.to_json() | {"files": names}
      (draft / _MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
      # Until the last file is in place, the manifest claims no result.
      old = _outputs(folder)
      pending = {"status": "unfinished", "files": [*old, *names]}
      (draft / "pending").write_text(json.dumps(pending))
      (draft / "pending").replace(folder / _MANIFEST)
      for name in set(old) - {_MANIFEST}:
        (folder / name).unlink()
      for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.move(draft / name, folder / name)
  except OSError as error:
    raise InputError(
      f"{folder}: cannot write there: {error.strerror}"
    ) from error


def _outputs(folder: Path) -> list[str]:
  """Returns the files in `folder` that have the name of an output."""
  paths = sorted([*folder.glob("*"), *folder.glob("trimmed/[!.]*")])
  names = [path.relative_to(folder).as_posix() for path in paths]
  return [name for name in names if _OUTPUT.fullmatch(name)]


def _write_frames(path: Path, result: Result) -> None:
  """A row for each reference frame; blank where a camera was not running."""
  times_s = result.cameras[0].times_s()
  columns = {"time_s": np.char.mod("%.6f", times_s)}
  for number, camera in result.placed.items():
    own, reach_s = camera.times_s(), camera.recording.period_s / 2
    running = (times_s >= own[0] - reach_s) & (times_s <= own[-1] + reach_s)
    frames = camera.recording.frames[camera.nearest(times_s)]
    columns[f"cam_{number}"] = np.where(running, frames.astype(str), "")
  table = np.column_stack(list(columns.values()))
  np.savetxt(path, table, "%s", ",", header=",".join(columns), comments="")


def _write_timestamps(path: Path, result: Result) -> None:
  """Caliscope takes a frame's index from its rank, so each has a row."""
  start_s = min(camera.times_s()[0] for camera in result.placed.values())
  rows = [
    (number, time_s - start_s)
    for number, camera in result.placed.items()
    for time_s in camera.times_s()
  ]
  np.savetxt(path, rows, "%d,%.6f", header="cam_id,frame_time", comments="")
