"""A run's source, supports, validation and test clips: checked, then opened."""

import dataclasses
import hashlib
import itertools
import re
from collections.abc import Iterator, Mapping

import numpy as np
from jaxtyping import Int, UInt8
from ml_collections import ConfigDict

from input_pipeline import (
  files,
  frames,
  generated_actions,
  prepare,
  sampling,
  threads,
)
from input_pipeline.errors import InputError, Problems
from input_pipeline.listing import Listing, class_key
from input_pipeline.prepared import PreparedSet

_TRAINING, _HELD_OUT = ("source", "target"), ("val", "test")


@dataclasses.dataclass(frozen=True)
class Split:
  videos: PreparedSet
  labels: Int[np.ndarray, " N"]

  def uniform_clips(self, count: int) -> Iterator[UInt8[np.ndarray, "T S S 3"]]:
    """Yields each video once, as `count` frames spread over it."""

    def load(video: int) -> UInt8[np.ndarray, "T S S 3"]:
      length = self.videos.lengths[video]
      return self.videos.read(video, sampling.uniform_frames(length, count))

    return threads.in_parallel(load, range(len(self.labels)))


@dataclasses.dataclass(frozen=True)
class Task:
  """`splits` holds "source", and those of "target", "val" and "test" given.

  `missing` counts each one's listed videos that are not on disk, if any.
  """

  classes: tuple[str, ...]
  splits: dict[str, Split]
  missing: dict[str, int]

  def typical_clip_s(self) -> float:
    """The median duration of the supports, or else of the source clips."""
    videos = self.domains()[-1].videos
    return float(np.median(np.divide(videos.lengths, videos.rates)))

  def lengths(self) -> tuple[list[int], list[int]]:
    """The frames in each source video, and in each support."""
    source, *target = (split.videos.lengths for split in self.domains())
    return source, target[0] if target else []

  def domains(self) -> list[Split]:
    """The source, and the supports if there are any."""
    return [self.splits[role] for role in _TRAINING if role in self.splits]


def check(config: ConfigDict, needs_target: bool) -> dict[str, Listing]:
  """Lists each split that the config gives, or names all that is wrong."""
  data, problems = _with_task(config.data), Problems()
  seed = config.seed if data.support_seed < 0 else data.support_seed
  listed, checked = {}, {}
  for role in _TRAINING + _HELD_OUT:
    if not data[role]:
      if role == "source" or (role == "target" and needs_target):
        problems.append(
          f"data.{role}: not set; give --config.data.{role}=FOLDER"
        )
      continue
    with problems.gather():
      root = data.source_root if role == "source" else data.target_root
      origin = generated_actions.resolve(data[role])
      clips = listed[role] = prepare.read_listing(origin, root, data.classes)
      forgiving = data.benchmark and not clips.clips[0].digest
      if role == "target" and data.shots:
        # A broken clip is an error even if this seed happens not to draw it.
        there = clips.present() if forgiving else clips
        with problems.gather():
          threads.require_readable(
            [c.path for c in there.clips if not c.digest]
          )
        clips = clips.supports(data.shots, seed, problems)
      if forgiving:
        clips = _without_missing(clips, every_class=role in _TRAINING)
      checked[role] = prepare.check(clips, recipe(config, role), problems)
  problems += _class_problems(listed)
  problems += _leaks(checked)
  problems.raise_if_any()
  return checked


def _with_task(data: ConfigDict) -> ConfigDict:
  """Fills in the splits of `data.task`, from the layout in `data.folder`."""
  if not data.task:
    return data
  names = re.fullmatch(r"([\w.-]+)-to-([\w.-]+)", data.task)
  if not names:
    raise InputError(f"data.task: expected SOURCE-to-TARGET, got {data.task!r}")
  if not data.folder or data.source or data.target or data.test:
    raise InputError(
      "data.task: needs data.folder, in place of data.source, target and test"
    )
  folder, (source, target) = files.locate(data.folder), names.groups()
  splits = {
    "source": (source, "train"),
    "target": (target, "train"),
    "test": (target, "test"),
  }
  filled = data.to_dict()
  for role, (name, split) in splits.items():
    listed = folder / "lists" / f"{name}_{data.benchmark}_{split}.txt"
    filled[role] = str(listed if data.benchmark else folder / name / split)
  filled["source_root"] = data.source_root or str(folder / source)
  filled["target_root"] = data.target_root or str(folder / target)
  return ConfigDict(filled)


def _without_missing(listed: Listing, every_class: bool) -> Listing:
  there = listed.present()
  if listed.clips and not there.clips:
    raise InputError(
      f"{listed.origin}: none of its videos is there, such as "
      f"{listed.clips[0].path}"
    )
  lost = {c.label for c in listed.clips} - {c.label for c in there.clips}
  if lost and every_class:
    raise InputError(
      f"{listed.origin}: every video to train on is missing for "
      f"{', '.join(sorted(lost))}"
    )
  return there


def open_task(config: ConfigDict, listings: dict[str, Listing]) -> Task:
  """Opens what `check` returned, preparing each split on first use."""
  classes = listings["source"].classes
  numbers = {class_key(name): number for number, name in enumerate(classes)}
  splits = {}
  for role, listing in listings.items():
    labels = [numbers[class_key(clip.label)] for clip in listing.clips]
    videos = prepare.open_set(listing, recipe(config, role))
    splits[role] = Split(videos, np.array(labels, np.int32))
  missing = {role: x.missing for role, x in listings.items() if x.missing}
  return Task(classes, splits, missing)


def digests(listings: Mapping[str, Listing]) -> dict[str, str]:
  """Each changes whenever one of its clips or their labels does."""

  def digest(roles: tuple[str, ...]) -> str:
    clips = [
      c for role in roles if role in listings for c in listings[role].clips
    ]
    content = [(clip.digest, class_key(clip.label)) for clip in clips]
    return hashlib.sha256(ascii(content).encode()).hexdigest()

  return {
    "training videos": digest(_TRAINING),
    "test videos": digest(("test",)),
  }


def recipe(config: ConfigDict, role: str) -> prepare.Recipe:
  framing = frames.Framing(config.model.size)
  if role in _TRAINING:
    return prepare.Recipe(framing)
  # So that evaluation sees the very pixels that `predict` does.
  return prepare.Recipe(framing, exact=True, test_frames=config.sampling.frames)


def _class_problems(listings: dict[str, Listing]) -> Iterator[str]:
  if "source" not in listings:
    return
  source = listings["source"]
  if len(source.classes) < 2:
    yield f"{source.origin}: has one class, and a classifier needs two"
  pairs = [(listing, source) for listing in listings.values()]
  if "target" in listings:
    pairs.append((source, listings["target"]))
  for has, lacks in pairs:
    known = set(map(class_key, lacks.classes))
    for name in has.classes:
      if class_key(name) not in known:
        yield f"{has.origin}: class {name!r} is not in {lacks.origin}"


def _leaks(listings: dict[str, Listing]) -> Iterator[str]:
  """Names held-out clips that are also trained on, under any file name."""
  for training, held_out in itertools.product(_TRAINING, _HELD_OUT):
    if training in listings and held_out in listings:
      seen = {c.digest: c.path for c in listings[training].clips if c.digest}
      for clip in listings[held_out].clips:
        if clip.digest in seen:
          yield (
            f"{clip.path}: this clip of data.{held_out} is also trained on, "
            f"as {seen[clip.digest]} of data.{training}"
          )
