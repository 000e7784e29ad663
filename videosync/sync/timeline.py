"""Writes the cameras as tracks of an OpenTimelineIO timeline."""

from pathlib import Path

import numpy as np
import opentimelineio as otio

from videosync.sync.recording import Chapter
from videosync.sync.result import Camera, Result


def write(path: Path, result: Result) -> None:
  """The timeline starts when the earliest camera did."""
  start_s = min(camera.times_s()[0] for camera in result.placed.values())
  tracks = [_track(n, camera, start_s) for n, camera in result.placed.items()]
  timeline = otio.schema.Timeline("sync", tracks)
  path.write_text(otio.core.serialize_json_to_string(timeline), "utf-8")


def _track(number: int, camera: Camera, start_s: float) -> otio.schema.Track:
  recording, rate = camera.recording, camera.rate or 1
  fps = round(1 / recording.period_s, 6)

  def span(seconds: float) -> otio.opentime.TimeRange:
    time = otio.opentime.RationalTime
    return otio.opentime.TimeRange(time(0, fps), time(seconds * fps, fps))

  track = otio.schema.Track(f"cam_{number}")
  if (wait_s := camera.times_s()[0] - start_s) > 0:
    track.append(otio.schema.Gap(source_range=span(wait_s)))
  chapters = recording.chapters or [Chapter(recording.source.files[0], 0, 0)]
  edges_s = [recording.times_s[chapter.first] for chapter in chapters]
  lengths_s = np.diff([*edges_s, recording.times_s[-1] + recording.period_s])
  for chapter, length_s in zip(chapters, lengths_s, strict=True):
    url = chapter.path.resolve().as_uri()
    media = otio.schema.ExternalReference(url, span(length_s))
    # A clip's range is its length on the timeline, whatever its effects.
    name = chapter.path.name.encode(errors="replace").decode()
    clip = otio.schema.Clip(name, media, span(length_s * rate))
    if rate != 1:
      clip.effects.append(otio.schema.LinearTimeWarp("drift", 1 / rate))
    track.append(clip)
  return track
