"""Reads tracked points: DeepLabCut, SLEAP, OpenPose and plain tables."""

import dataclasses
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from input_pipeline import tables, video
from input_pipeline.errors import InputError

_TEXT = frozenset({".csv", ".dat", ".tsv", ".txt"})
_HDF5 = frozenset({".h5", ".hdf5"})


@dataclasses.dataclass(frozen=True)
class Keypoints:
  """Points in each listed frame.

  Attributes:
    frames: the file's own frame numbers, rising.
    xy: NaN where a point was not seen.
    owners: each point's individual, where the file names them.
  """

  frames: Int[np.ndarray, " T"]
  xy: Float[np.ndarray, "T N 2"]
  owners: tuple[str, ...] = ()


def holds_keypoints(path: Path) -> bool:
  return path.is_dir() or path.suffix.lower() in _TEXT | _HDF5


def read(path: Path, individual: str | None = None) -> Keypoints:
  """Reads a file or an OpenPose folder: every point, or one individual's."""
  if path.is_dir():
    points = _openpose(path)
  elif not path.is_file():
    raise InputError(f"{path}: no such file")
  elif path.suffix.lower() in _HDF5:
    points = _hdf5(path)
  else:
    points = _table(path)
  if not individual:
    return points
  if individual not in points.owners:
    names = ", ".join(dict.fromkeys(points.owners)) or "none"
    raise InputError(f"{path}: no individual {individual!r}; it names {names}")
  xy = points.xy[:, np.array(points.owners) == individual]
  return Keypoints(points.frames, xy, (individual,) * xy.shape[1])


def _cleaned(
  path: Path,
  frames: np.ndarray,
  xy: np.ndarray,
  likelihood: np.ndarray | None = None,
  owners: tuple[str, ...] = (),
) -> Keypoints:
  """Sorts the frames, and turns every way of saying "unseen" into NaN."""
  if not xy.size:
    raise InputError(f"{path}: holds no keypoints")
  if len(odd := frames[~(np.abs(frames) < 2**53) | (frames != frames.round())]):
    raise InputError(f"{path}: {odd[0]:g} is not a frame number")
  seen = (np.abs(xy) < 1e9).all(axis=-1) & xy.any(axis=-1)
  if likelihood is not None and np.isfinite(likelihood).any():
    # Trackers scale their likelihoods differently, so the bar is the file's.
    sure = likelihood[likelihood > 0]
    seen &= ~(likelihood <= (np.median(sure) / 2 if len(sure) else 0))
  if not seen.any():
    raise InputError(f"{path}: no keypoint is seen in any frame")
  order = np.lexsort((-seen.sum(axis=1), frames))
  numbers, first = np.unique(frames[order], return_index=True)
  # A stray repeat is a slip, and its fullest row counts. Many are not.
  if len(repeats := np.delete(order, first)) > max(1, len(frames) / 100):
    raise InputError(
      f"{path}: frame {frames[repeats[0]]:.0f} and others are listed more than "
      "once; give each frame one row"
    )
  xy = np.where(seen[..., None], xy, np.nan)[order[first]]
  return Keypoints(numbers.astype(np.int64), xy.astype(np.float32), owners)


def _table(path: Path) -> Keypoints:
  table = tables.read(path)
  labelled = {next(filter(None, row)).lower(): row for row in table.header}
  used = np.flatnonzero(np.isfinite(table.values).any(axis=0))
  titles = labelled.get("coords") or next(
    (row for row in table.header[::-1] if _columns(row, "x")), []
  )
  # Split at spaces, "frame no." is one title in two cells.
  if len(titles) > 1 and titles[1].lower() in ("no", "no.", "number", "#"):
    titles = titles[:1] + titles[2:]
  xs, ys = _columns(titles, "x"), _columns(titles, "y")
  if not titles and len(used) == 3:
    xs, ys = [used[1]], [used[2]]
  if not xs or len(xs) != len(ys) or not len(used):
    raise InputError(
      f"{path}: expected DeepLabCut's header, or the columns frame, x and y"
    )
  if len(titles) <= used[-1] and titles:  # As with unquoted decimal commas.
    raise InputError(f"{path}: its rows have more cells than its header")
  index = [*_columns(titles, "frames?|coords"), used[0]][0]
  if index in xs + ys:
    raise InputError(f"{path}: has no column of frame numbers")
  frames = table.column(path, index)
  if (blank := np.isnan(frames)).any():
    raise InputError(
      f"{path}: line {table.lines[blank][0]} has no frame number"
    )

  def stacked(columns: list[int]) -> np.ndarray:
    return np.column_stack([table.column(path, i) for i in columns])

  scores = _columns(titles, "likelihood|confidence|score")
  names = labelled.get("individuals", [])
  # A spreadsheet's merged cell names only the first of its columns.
  owners = [next(filter(None, names[i::-1])) for i in xs] if names else []
  xy = np.stack([stacked(xs), stacked(ys)], axis=-1)
  likelihood = stacked(scores) if len(scores) == len(xs) else None
  return _cleaned(path, frames, xy, likelihood, tuple(owners))


def _columns(titles: list[str], word: str) -> list[int]:
  pattern = re.compile(rf"(?<![a-z])({word})(?![a-z])", re.IGNORECASE)
  return [i for i, title in enumerate(titles) if pattern.search(title)]


def _hdf5(path: Path) -> Keypoints:
  import h5py  # Videos should not wait for it.

  try:
    with h5py.File(path, "r") as file:
      if isinstance(file.get("tracks"), h5py.Dataset):
        return _sleap(path, file)
      return _deeplabcut(path, file.get("df_with_missing") or file["tracks"])
  except InputError:
    raise
  except OSError as error:
    raise InputError(f"{path}: not a readable HDF5 file") from error
  except (KeyError, TypeError, ValueError) as error:
    raise InputError(
      f"{path}: neither DeepLabCut's tracks nor a SLEAP analysis file"
    ) from error


def _sleap(path: Path, file: Any) -> Keypoints:
  dims = json.loads(
    file["tracks"].attrs.get("dims", '["track", "xy", "node", "frame"]')
  )
  order = [dims.index(axis) for axis in ("frame", "track", "node", "xy")]
  xy = file["tracks"][()].transpose(order)
  names = [name.decode(errors="replace") for name in file["track_names"]]
  owners = tuple(name for name in names for _ in range(xy.shape[2]))
  xy = xy.reshape(len(xy), xy.shape[1] * xy.shape[2], 2)
  return _cleaned(path, np.arange(len(xy)), xy, owners=owners)


def _deeplabcut(path: Path, group: Any) -> Keypoints:
  # pandas pickles the columns' names, so only the values are read.
  if "table" in group:
    frames, values = group["table"]["index"], group["table"]["values_block_0"]
  else:
    frames, values = group["axis1"][()], group["block0_values"][()]
  values = values.reshape(len(values), -1, 3)
  if (values[..., 2] > 2).any():
    raise InputError(f"{path}: its columns are not x, y and likelihood")
  return _cleaned(path, frames.astype(float), values[..., :2], values[..., 2])


def _openpose(folder: Path) -> Keypoints:
  numbered = [
    (int(digits[-1]), path)
    for path in folder.iterdir()
    if path.suffix.lower() == ".json" and not video.is_hidden(path)
    if (digits := re.findall(r"\d+", path.stem))
  ]
  if not numbered:
    raise InputError(f"{folder}: a folder, but not of OpenPose's JSON files")
  numbered.sort()
  last: list[np.ndarray] = []  # Where each person was last seen.
  frames = [_assigned(_people(path), last) for _, path in numbered]
  joints = max((len(p) for poses in frames for p in poses.values()), default=0)
  poses = np.zeros((len(frames), len(last), joints, 3), np.float32)
  for target, people in zip(poses, frames, strict=True):
    for person, pose in people.items():
      target[person, : len(pose)] = pose
  flat = poses.reshape(len(frames), len(last) * joints, 3)
  numbers = np.array([number for number, _ in numbered], float)
  return _cleaned(folder, numbers, flat[..., :2], flat[..., 2])


def _people(path: Path) -> list[np.ndarray]:
  try:
    poses = [
      np.array(person.get("pose_keypoints_2d", []), float).reshape(-1, 3)
      for person in json.loads(path.read_bytes())["people"]
    ]
  except (
    OverflowError,
    AttributeError,
    KeyError,
    OSError,
    TypeError,
    ValueError,
  ) as error:
    raise InputError(f"{path}: not a frame of OpenPose's output") from error
  return [pose for pose in map(np.nan_to_num, poses) if (pose[:, 2] > 0).any()]


def _assigned(
  poses: list[np.ndarray], centres: list[np.ndarray]
) -> dict[int, np.ndarray]:
  """Numbers people by who was nearest, and updates their `centres`."""
  now = [np.median(pose[pose[:, 2] > 0, :2], axis=0) for pose in poses]
  pairs = sorted(
    (float(np.linalg.norm(new - old)), i, person)
    for i, new in enumerate(now)
    for person, old in enumerate(centres)
  )
  people: dict[int, int] = {}
  for _, i, person in pairs:
    if i not in people and person not in people.values():
      people[i] = person
  for i, centre in enumerate(now):
    person = people.setdefault(i, len(centres))
    centres[person : person + 1] = [centre]
  return {person: poses[i] for i, person in people.items()}
