"""Turns each camera's files into cues over true times."""

import concurrent.futures
import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from input_pipeline import keypoints, sound, threads, timestamps, video
from input_pipeline.errors import InputError, Problems
from videosync.sync import bars, cues, geometry, motion
from videosync.sync.cues import Cue, Times
from videosync.sync.pair import LEAST_FRAMES

_MOST_FRAMES = 2_000_000  # Gaps included.


@dataclasses.dataclass(frozen=True)
class Source:
  """One camera's files, and how to read them."""

  files: list[Path]
  fps: float | None = None
  timestamps: Path | None = None
  region: video.Region | None = None
  individual: str | None = None

  @property
  def name(self) -> str:
    return "+".join(map(str, self.files))

  @property
  def is_video(self) -> bool:
    return not keypoints.holds_keypoints(self.files[0])


@dataclasses.dataclass(frozen=True)
class Chapter:
  """A video file, whose first frame is its recording's frame `first`."""

  path: Path
  first: int
  clock_s: float  # That frame's time on the clock of the file's sound.


@dataclasses.dataclass
class Recording:
  """What one camera saw.

  Attributes:
    times_s: of each frame, from the first.
    frames: their numbers in the file.
    subject: the cues in what moves; none if nothing does.
    shake: the cue in the camera's own motion, if it has any.
  """

  source: Source
  times_s: Times
  frames: Int[np.ndarray, " T"]
  subject: list[Cue] = dataclasses.field(default_factory=list)
  shake: list[Cue] = dataclasses.field(default_factory=list)
  tracks: geometry.Tracks | None = None
  chapters: list[Chapter] = dataclasses.field(default_factory=list)

  @functools.cached_property
  def period_s(self) -> float:
    """The time between frames, where none is dropped."""
    periods = np.diff(self.times_s)
    if not len(periods):
      return 1.0
    usual = np.quantile(periods, 0.5, method="lower")
    return float(periods[np.abs(periods / usual - 1) < 0.4].mean())

  @functools.cached_property
  def sound(self) -> list[Cue]:
    """The cue in the sound, decoded only if the picture falls short."""
    if not self.chapters or self.source.fps or self.source.timestamps:
      return []  # Retimed frames have left the sound's clock.
    parts = [
      sound.bands(part.path, part.clock_s - self.times_s[part.first])
      for part in self.chapters
    ]
    times_s, levels = map(np.concatenate, zip(*parts, strict=True))
    return cues.of_sound(times_s, levels, self.times_s[-1])


def load(
  sources: Sequence[Source], model: Path | None = None, progress: bool = False
) -> list[Recording]:
  """Reads every source, after checking that all of them can be."""
  problems, ready, frames = Problems(), {}, 0
  for index, source in enumerate(sources):
    with problems.gather():
      if source.is_video:
        frames += _checked_length(source)
      else:
        ready[index] = _from_keypoints(source)
  problems.raise_if_any()

  videos = [i for i in range(len(sources)) if i not in ready]
  stop, bar = threading.Event(), bars.bar("Reading frames", frames, progress)

  def tick() -> None:
    if stop.is_set():
      raise concurrent.futures.CancelledError
    bar.update()

  def read(index: int) -> Recording:
    return _from_video(sources[index], -(-threads.COUNT // len(videos)), tick)

  with (
    bar,
    threads.libraries_on_one_thread(),
    concurrent.futures.ThreadPoolExecutor(threads.COUNT) as pool,
  ):
    try:
      ready.update(zip(videos, pool.map(read, videos), strict=True))
    finally:
      stop.set()
  if model:
    for index in videos:
      _embed(ready[index], model)
  return [ready[index] for index in range(len(sources))]


def frames_of(
  source: Source, cores: int = 0, rough: bool = False
) -> Iterator[tuple[video.Reader, video.Frame]]:
  """Yields the frames of each chapter in turn."""
  for path in source.files:
    with video.Reader(path, cores, rough) as reader:
      for frame in reader:
        yield reader, frame


def _checked_length(source: Source) -> int:
  """Returns about how many frames a video has, if it can be used."""
  if source.individual:
    raise InputError(f"{source.name}: a video names no individuals; use --roi")
  if source.timestamps:
    timestamps.read(source.timestamps)
  frames = 0.0
  for path in source.files:
    with video.Reader(path, threads=1) as reader:
      frames += (reader.duration_s or 0) * reader.fps
      left, top, width, height = source.region or (0, 0, *reader.size)
      if left + width > reader.size[0] or top + height > reader.size[1]:
        raise InputError(
          f"{path}: --roi reaches outside its {reader.size[0]}x"
          f"{reader.size[1]} picture"
        )
  _check_limit(source, frames)
  return round(frames)


def _check_limit(source: Source, frames: float) -> None:
  if frames > _MOST_FRAMES:
    raise InputError(
      f"{source.name}: spans {frames:.0f} frames; the limit is {_MOST_FRAMES}"
    )


def _timed(
  source: Source, times_s: Times, frames: np.ndarray, fps: float = 1
) -> Recording:
  """Starts a recording; its `times_s`, at `fps`, yield to the user's."""
  if source.timestamps:
    given = timestamps.read(source.timestamps)
    times_s = timestamps.of_frames(source.timestamps, given, frames)
  elif source.fps:
    times_s = times_s * (fps / source.fps)
  recording = Recording(source, times_s - times_s[0], frames)
  _check_limit(source, recording.times_s[-1] / recording.period_s)
  return recording


def _from_keypoints(source: Source) -> Recording:
  if len(source.files) > 1:
    raise InputError(f"{source.name}: only videos can be joined as chapters")
  points = keypoints.read(source.files[0], source.individual)
  if not source.fps and not source.timestamps:
    raise InputError(
      f"{source.name}: a keypoint file holds no frame rate; give --fps or "
      "--timestamps"
    )
  xy = points.xy
  if source.region:
    corner, size = np.reshape(source.region, (2, 2))
    inside = ((xy >= corner) & (xy < corner + size)).all(axis=-1, keepdims=True)
    xy = np.where(inside, xy, np.nan)
  recording = _timed(source, points.frames.astype(float), points.frames)
  if len(xy) >= LEAST_FRAMES:
    recording.subject = cues.of_points(recording.times_s, xy)
    recording.tracks = geometry.Tracks(recording.times_s, xy)
  return recording


def _from_video(
  source: Source, cores: int, tick: Callable[[], None]
) -> Recording:
  meter = motion.Motion()
  times_s: list[float] = []
  chapters: list[Chapter] = []
  for reader, frame in frames_of(source, cores, rough=not source.region):
    if frame.time_s == 0:  # Chapters lie end to end.
      origin_s = times_s[-1] + 1 / reader.fps if times_s else 0
      chapters.append(Chapter(reader.path, len(times_s), reader.start_s))
    times_s.append(origin_s + frame.time_s)
    meter.add(reader.luma(frame, source.region), frame.raw.key_frame)
    tick()
  frames = np.arange(len(times_s))
  recording = _timed(source, np.array(times_s), frames, reader.fps)
  recording.chapters = chapters
  if len(frames) >= LEAST_FRAMES:
    recording.subject = meter.subject(recording.times_s)
    recording.shake = meter.camera(recording.times_s)
  return recording


def _embed(recording: Recording, workdir: Path) -> None:
  """Replaces the cues in a video's motion with a model's embedding."""
  from videosync.stmd import trained  # It loads JAX.

  times_s, features = [], []
  for chapter in recording.chapters:
    own_s, embedding = trained.signals(workdir, chapter.path)
    times_s.append(recording.times_s[chapter.first] + own_s)
    features.append(embedding)
  # A model would see motion in a codec's noise too: a still video stays still.
  if recording.subject:
    parts = map(np.concatenate, (times_s, features))
    recording.subject = cues.of_features(*parts)
