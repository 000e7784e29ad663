"""The answer of `sync`, as objects, as JSON and in words."""

import dataclasses
from typing import Any

import numpy as np

from videosync.sync.cues import Times
from videosync.sync.pair import Match, Segment, Verdict
from videosync.sync.recording import Recording

FORMAT_VERSION = 1


@dataclasses.dataclass
class Camera:
  """Its moment at t seconds is at `offset_s + rate * t` in the reference.

  Attributes:
    offset_s: None if there is no reliable answer, or the offset jumps.
    reason: why there is no offset.
    segments: if the offset jumps, its value between the jumps.
    match: its most telling match, which is with `partner`.
  """

  recording: Recording = dataclasses.field(repr=False)
  offset_s: float | None = None
  rate: float | None = None
  confidence: float = 0.0
  reason: str | None = None
  segments: list[Segment] = dataclasses.field(default_factory=list)
  match: Match | None = dataclasses.field(default=None, repr=False)
  partner: Recording | None = dataclasses.field(default=None, repr=False)

  @property
  def path(self) -> str:
    return self.recording.source.name

  def times_s(self) -> Times:
    """Returns each frame's time on the reference's clock."""
    if self.offset_s is None or self.rate is None:
      raise ValueError(f"{self.path} has no offset: {self.reason}")
    return self.offset_s + self.rate * self.recording.times_s

  def nearest(self, times_s: Times) -> np.ndarray:
    """Returns its nearest frame's index at each of the reference's times."""
    own = self.times_s()
    return np.searchsorted((own[1:] + own[:-1]) / 2, times_s)


@dataclasses.dataclass(frozen=True)
class Result:
  """The cameras, in the order given; the first is the reference."""

  cameras: list[Camera]

  @property
  def placed(self) -> dict[int, Camera]:
    """The cameras that have an offset, by their place in the order."""
    return {n: c for n, c in enumerate(self.cameras) if c.offset_s is not None}

  @property
  def status(self) -> str:
    if len(self.placed) == len(self.cameras):
      return "ok"
    some = len(self.placed) > 1 or any(c.segments for c in self.cameras)
    return "partial" if some else "refused"

  @property
  def reason(self) -> str | None:
    reasons = [f"{c.path}: {c.reason}" for c in self.cameras if c.reason]
    return "; ".join(reasons) or None

  def shared_span_s(self) -> tuple[float, float]:
    """When every placed camera was running. It ends first, if never."""
    cameras = self.placed.values()
    return (
      max(c.times_s()[0] - c.recording.period_s / 2 for c in cameras),
      min(c.times_s()[-1] + c.recording.period_s / 2 for c in cameras),
    )

  def to_json(self) -> dict[str, Any]:
    return {
      "format_version": FORMAT_VERSION,
      "status": self.status,
      "reason": self.reason,
      "cameras": [self._entry(camera) for camera in self.cameras],
    }

  def __str__(self) -> str:
    lines = [line for c in self.cameras[1:] for line in self._sentences(c)]
    if len(self.placed) > 2:
      first, second, *_ = sorted(
        self.placed.values(), key=lambda c: c.times_s()[0]
      )
      if self._frames(second.times_s()[0] - first.times_s()[0]) > 0.5:
        lines.append(f"{first.path} started first.")
    for camera in self.placed.values():
      if (
        number := camera.recording.frames[0]
      ) > 1 and self.status != "refused":
        lines.append(
          f"{camera.path} is timed from its first row, frame {number}."
        )
    return "\n".join(lines)

  def _frames(self, seconds: float) -> float:
    return seconds / self.cameras[0].recording.period_s

  def _entry(self, camera: Camera) -> dict[str, Any]:
    offset_s, match = camera.offset_s, camera.match
    known = match if offset_s is not None or camera.segments else None
    rivals_s = []
    if match and match.verdict is Verdict.AMBIGUOUS:
      rivals_s = [match.segments[0].offset_s, *match.rivals_s]
    return {
      "path": camera.path,
      "offset_s": offset_s,
      "offset_frames": None if offset_s is None else self._frames(offset_s),
      "rate": camera.rate,
      "confidence": round(camera.confidence, 4),
      "error_s": known.error_s if known else None,
      "basis": known.basis if known else None,
      "matched_with": camera.partner.source.name if camera.partner else None,
      "fps": 1 / camera.recording.period_s,
      "first_frame": int(camera.recording.frames[0]),
      "reason": camera.reason,
      "segments": [dataclasses.asdict(s) for s in camera.segments],
      "rivals_s": rivals_s,
    }

  def _sentences(self, camera: Camera) -> list[str]:
    offset_s, rate, match = camera.offset_s, camera.rate, camera.match
    if offset_s is None or rate is None or match is None:
      return [f"No offset for {camera.path}: {camera.reason}."] + [
        f"  From {s.start_s:.1f} to {s.end_s:.1f} s of it, the offset is "
        f"{s.offset_s:+.3f} s ({self._frames(s.offset_s):+.2f} frames)."
        for s in camera.segments
      ]
    frames, reference = abs(self._frames(offset_s)), self.cameras[0].path
    when = f"{abs(offset_s):.3f} s ({frames:.2f} frames) "
    when += "after" if offset_s > 0 else "before"
    when = when if frames >= 0.005 else "together with"
    error = max(self._frames(match.error_s), 0.01)
    lines = [
      f"{camera.path} started {when} {reference}.",
      f"  From {match.basis}, to about {error:.2f} frames; "
      f"confidence {camera.confidence:.1%}.",
    ]
    if abs(rate - 1) > 5e-7:
      drift = abs(self._frames((rate - 1) * camera.recording.times_s[-1]))
      lines.append(
        f"  Its clock runs {abs(rate - 1) * 1e6:.0f} ppm "
        f"{'slow' if rate > 1 else 'fast'}: {drift:.1f} frames by its end."
      )
    return lines
