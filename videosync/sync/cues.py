"""What every kind of recording is reduced to before it is compared."""

import dataclasses
from typing import Literal

import numpy as np
from jaxtyping import Float

Times = Float[np.ndarray, " T"]


@dataclasses.dataclass(frozen=True, eq=False)
class Cue:
  """How N things changed from each frame to the next.

  Attributes:
    times_s: each frame's time.
    steps: the changes; NaN where a thing was not seen in both frames.
    kind: "points" are tracked, and all weigh alike so that neither a tracking
      error nor the nearest subject drowns the rest. "bands" are of sound.
  """

  times_s: Times
  steps: Float[np.ndarray, "T-1 N C"]
  kind: Literal["values", "points", "bands"] = "values"


def of_points(times_s: Times, xy: Float[np.ndarray, "T N 2"]) -> list[Cue]:
  """Returns the cues in keypoints, which pair off with those of a video."""
  steps = np.diff(xy, axis=0).astype(np.float32)
  periods = np.diff(times_s).astype(np.float32)[:, None, None]
  speed = np.linalg.norm(steps, axis=-1, keepdims=True) / periods
  if not (speed > 0).any():
    return []
  effort = np.log1p(speed / np.median(speed[speed > 0])) * periods
  return [
    Cue(times_s, steps, "points"),
    Cue(times_s, effort),
    Cue(times_s, steps),
  ]


def by_part(points: Cue) -> list[Cue]:
  """Splits the points into runs of neighbours, such as a skeleton's limbs."""
  parts = np.array_split(points.steps, min(points.steps.shape[1], 6), axis=1)
  return [Cue(points.times_s, steps, "points") for steps in parts]


def of_sound(
  times_s: Times, levels: Float[np.ndarray, "T bands"], duration_s: float
) -> list[Cue]:
  """Returns the cue in a sound's bands, over the span of the picture."""
  # An encoder fades in, and two files' fades would match.
  heard = (times_s > times_s[:1] + 0.1) & (times_s < duration_s)
  heard &= times_s >= np.maximum.accumulate(times_s)
  if heard.sum() < 100 or np.ptp(levels[heard], axis=0).max() < 1:
    return []
  even = np.linspace(0, duration_s, round(duration_s / 0.008))
  bands = [
    np.interp(even, times_s[heard], band, np.nan, np.nan).astype(np.float32)
    for band in levels[heard].T
  ]
  return [Cue(even, np.diff(bands).T[..., None], "bands")]


def of_features(
  times_s: Times, features: Float[np.ndarray, "T D"]
) -> list[Cue]:
  """Returns the cue in a model's embedding of each frame."""
  steps = np.diff(features, axis=0).astype(np.float32)[..., None]
  return [Cue(times_s, steps)] if steps.any() else []
