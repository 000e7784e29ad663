"""Synchronises any number of cameras: `sync(["a.mp4", "b.mp4"])`."""

import itertools
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from input_pipeline import chapters, video
from input_pipeline.errors import InputError
from videosync.sync import bars, clock, compare, exports, pair, recording
from videosync.sync.pair import Match, Verdict
from videosync.sync.recording import Recording, Source
from videosync.sync.result import Camera, Result

_T = TypeVar("_T")
StrPath = str | os.PathLike[str]
MOST_CAMERAS = 64  # Every pair is compared.


def sync(
  files: Sequence[StrPath],
  *,
  fps: float | Sequence[float | None] = (),
  timestamps: Sequence[StrPath | None] = (),
  regions: Sequence[video.Region | None] = (),
  individuals: Sequence[str | None] = (),
  model: StrPath | None = None,
  out: StrPath | None = None,
  preview: bool = False,
  trim: bool = False,
  progress: bool = False,
) -> Result:
  """Finds when each recording started, on the clock of the first.

  Args:
    files: videos or keypoint files; "a.mp4+b.mp4" joins chapters.
    fps: a rate for each camera, or one for all the keypoint files.
    timestamps: for each camera, a file of its frames' times.
    regions: for each camera, the (left, top, width, height) to look at.
    individuals: for each keypoint file, whose points to use.
    model: a finished STMD run, whose embedding replaces the picture's motion.
    out: a folder for the offsets, a plot, tables and a timeline.
    preview: also write the videos side by side.
    trim: also write the videos cut to the same frames.
    progress: show bars on standard error.

  Returns:
    The result. A camera with no reliable answer has a reason and no offset.

  Raises:
    InputError: for a file or an argument that cannot be used.
  """
  sources = _sources(files, fps, timestamps, regions, individuals)
  if (preview or trim) and not (out and all(s.is_video for s in sources)):
    raise InputError("--preview and --trim need --out, and videos alone")
  if model and any(s.region or s.fps or s.timestamps for s in sources):
    raise InputError("--model cannot be used with --roi, --fps or --timestamps")
  if model and not Path(model).is_dir():
    raise InputError(f"{model}: no such folder")
  if out:
    exports.check(Path(out), sources)
  recordings = recording.load(sources, Path(model) if model else None, progress)
  pairs = list(itertools.combinations(range(len(sources)), 2))
  bar = bars.bar("Matching pairs", len(pairs), progress, pairs)
  tried = {
    (a, b): compare.compare(recordings[a], recordings[b]) for a, b in bar
  }
  result = assemble(recordings, {p: m for p, m in tried.items() if m})
  if out:
    exports.write(Path(out), result, preview, trim, progress)
  return result


def assemble(
  recordings: list[Recording], matches: dict[clock.Pair, Match]
) -> Result:
  """Solves the cameras together, and says why any could not be placed."""
  reliable = {p: m for p, m in matches.items() if m.verdict is Verdict.RELIABLE}
  solution = clock.solve(reliable, [r.period_s for r in recordings])
  cameras = [Camera(recordings[0], offset_s=0.0, rate=1.0, confidence=1.0)]
  for index, own in enumerate(recordings[1:], 1):
    placed = index in solution.clocks
    # Its best match into a placed camera shows how sure we are, or why not.
    into = {
      a + b - index: match if b == index else match.inverse()
      for (a, b), match in (solution.links if placed else matches).items()
      if index in (a, b) and a + b - index in solution.clocks
    }
    if not into:
      cameras.append(Camera(own, reason=_why_untried(recordings[0], own)))
      continue
    other = max(into, key=lambda c: _rank(into[c], direct=c == 0))
    match, partner = into[other], recordings[other]
    camera = Camera(own, match=match, partner=partner)
    if placed:
      camera.offset_s, camera.rate = solution.clocks[index]
      camera.confidence = match.confidence
    elif index in solution.contradicted:
      camera.reason = "its matches with the other cameras contradict each other"
    elif match.verdict is Verdict.RELIABLE and len(match.segments) > 1:
      shift = solution.clocks[other]
      camera.segments = [clock.carried(s, shift) for s in match.segments]
      camera.confidence = match.confidence
      camera.reason = (
        f"its offset jumps: it or {partner.source.name} has lost frames"
      )
    else:
      camera.reason = _why_refused(match, partner.source.name)
      if peers := [a + b - index for a, b in reliable if index in (a, b)]:
        peer = recordings[peers[0]].source.name
        camera.reason += f" (it does match {peer}: try with that one first)"
    cameras.append(camera)
  return Result(cameras)


def _rank(match: Match, direct: bool) -> tuple[float, ...]:
  sure = match.verdict is Verdict.RELIABLE
  jumps = sure and len(match.segments) > 1
  return (jumps, sure, direct, match.evidence)


def _why_untried(reference: Recording, own: Recording) -> str:
  period_s = max(reference.period_s, own.period_s)
  for each in (own, reference):
    if compare.too_short(each, period_s):
      return (
        f"{each.source.name} is too short: it takes {pair.LEAST_FRAMES} frames "
        "at the slower camera's rate"
      )
  still = [r.source.name for r in (reference, own) if not r.subject]
  return f"nothing moves in {' or '.join(still)}"


def _why_refused(match: Match, other: str) -> str:
  if match.verdict is Verdict.AMBIGUOUS:
    offsets_s = sorted([match.segments[0].offset_s, *match.rivals_s])
    return (
      f"it is ambiguous: periodic or repeated motion fits {other} about as "
      "well at each of "
      f"{', '.join(f'{s:+.3f}' for s in offsets_s)} s"
    )
  if match.verdict is Verdict.VAGUE:
    return (
      f"it fits {other} near {match.segments[0].offset_s:+.3f} s, but not to "
      "within a frame: the motion is too slow, or the frames are uneven"
    )
  return (
    f"no offset fits {other} clearly better than chance: they may not overlap "
    "in time, or may not show the same motion"
  )


def _sources(
  files: Sequence[StrPath],
  fps: float | Sequence[float | None],
  timestamps: Sequence[StrPath | None],
  regions: Sequence[video.Region | None],
  individuals: Sequence[str | None],
) -> list[Source]:
  groups = chapters.group(files)
  if len(groups) < 2:
    raise InputError(
      "give at least two recordings; chapters of one count as one"
    )
  if len(groups) > MOST_CAMERAS:
    raise InputError(f"{len(groups)} cameras; the limit is {MOST_CAMERAS}")

  def each(values: Sequence[_T | None], option: str) -> Sequence[_T | None]:
    if len(values) not in (0, len(groups)):
      raise InputError(
        f"{option}: needs a value for each of the {len(groups)} cameras, "
        f"not {len(values)}"
      )
    return values if len(values) else [None] * len(groups)

  rates = list(fps) if isinstance(fps, Sequence) else [fps]
  if not all(r is None or (math.isfinite(r) and r > 0) for r in rates):
    raise InputError("--fps: a rate must be a positive number")
  if len(rates) == 1:  # Beside keypoint files, videos keep their own.
    videos = [Source(group).is_video for group in groups]
    rates = [None if v and not all(videos) else rates[0] for v in videos]
  for region in filter(None, regions):
    if len(region) != 4 or min(region) < 0 or min(region[2:]) < 8:
      raise InputError("--roi: expected LEFT,TOP,WIDTH,HEIGHT, at least 8 by 8")
  return [
    Source(group, rate, Path(times) if times else None, region, individual)
    for group, rate, times, region, individual in zip(
      groups,
      each(rates, "--fps"),
      each(timestamps, "--timestamps"),
      each(regions, "--roi"),
      each(individuals, "--individual"),
      strict=True,
    )
  ]
