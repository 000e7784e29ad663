"""Describes each moment in a way that does not depend on the viewpoint.

Two cameras see different accelerations, but they agree on whether the
acceleration now resembles that of a moment ago. So a moment is described by
the cosines between accelerations around it (temporal self-similarity), at
several time scales. These can be compared directly between any two views.
"""

import concurrent.futures
from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float

from videosync.sync.cues import Cue, Times

SAMPLES_PER_FRAME = 2
_SPANS = 32  # Accelerations are compared 1 to 32 of a scale's steps apart.
_THINGS_AT_ONCE = 32  # Bounds memory.

Series = Float[np.ndarray, "S D"]


def describe(
  cues: Sequence[Cue], period_s: float, octaves: int
) -> list[Series]:
  """Returns a description at each of the time scales 1, 2, 4... periods.

  Each has two samples to a step of its scale, and a mean of zero.
  """
  end_s = min(cue.times_s[-1] for cue in cues)
  count = int(end_s / period_s * SAMPLES_PER_FRAME + 1e-6) + 1
  grid = np.arange(-1, count + 1) * (period_s / SAMPLES_PER_FRAME)
  threads = 2 if count < 50_000 else 1  # Each holds several copies of a cue.
  with concurrent.futures.ThreadPoolExecutor(threads) as pool:
    each = list(pool.map(lambda cue: _describe(cue, grid, octaves), cues))
  return [np.hstack(scale) for scale in zip(*each, strict=True)]


def _describe(cue: Cue, grid: Times, octaves: int) -> list[Series]:
  count = len(grid) - 2
  rows, weights = _cubic(cue.times_s, grid)
  products = [
    np.zeros((_SPANS + 1, -(-count // 2**octave)), np.float32)
    for octave in range(octaves)
  ]
  for start in range(0, cue.steps.shape[1], _THINGS_AT_ONCE):
    steps = cue.steps[:, start : start + _THINGS_AT_ONCE]
    velocity, seen = _resampled(steps, cue.times_s, grid, rows, weights)
    scales = []
    for _ in range(octaves):
      scales.append(_acceleration(velocity, seen, cue))
      velocity, seen = _halved(velocity), _halved(seen)
    if cue.kind == "bands":  # Every microphone has the same ones.
      return [_whitened(np.tanh(x / (2 * x.std() + 1e-9))) for x in scales]
    for total, acceleration in zip(products, scales, strict=True):
      _add_products(total, acceleration)
  return [_cosines(total) for total in products]


def smoothed(series: Series, samples: int) -> Series:
  """Returns the moving average over an odd number of samples."""
  return cv2.blur(series, (1, samples))


def _cubic(times: Times, grid: Times) -> tuple[np.ndarray, np.ndarray]:
  """Returns Lagrange's four frames and weights for each time of the grid."""
  grid = grid.clip(times[0], times[-1])
  first = (np.searchsorted(times, grid) - 2).clip(0, len(times) - 4)
  rows = first + np.arange(4)[:, None]
  weights = np.ones(rows.shape)
  for i, j in zip(*np.nonzero(1 - np.eye(4)), strict=True):
    weights[i] *= (grid - times[rows[j]]) / (times[rows[i]] - times[rows[j]])
  # A cubic swings wide where frames are bunched or far apart.
  wild = np.abs(weights).sum(axis=0) > 2
  share = np.interp(grid[wild], times, np.arange(len(times)))
  weights[:, wild] = (1 - np.abs(rows[:, wild] - share)).clip(0)
  return rows, weights.astype(np.float32)


def _resampled(
  steps: np.ndarray,
  times: Times,
  grid: Times,
  rows: np.ndarray,
  weights: np.ndarray,
) -> tuple[Series, Series]:
  """Returns velocity x seen, and seen (0 to 1), at the grid's inner times."""
  steps = steps.reshape(len(steps), -1).astype(np.float32)
  periods = np.diff(times).astype(np.float32)[:, None]
  known = periods < 4 * np.median(periods)
  if (missing := np.isnan(steps)).any():
    known, steps[missing] = known & ~missing, 0

  def per_frame(changes: Series) -> Series:
    sums = np.zeros((len(times), changes.shape[1]), np.float32)
    np.cumsum(changes, axis=0, out=sums[1:])
    at_grid = sums[rows[0]] * weights[0, :, None]
    for row, weight in zip(rows[1:], weights[1:], strict=True):
      at_grid += sums[row] * weight[:, None]
    return at_grid[2:] - at_grid[:-2]

  # Only changes of velocity matter, and small sums keep their precision.
  steps -= periods * (steps.sum(axis=0) / np.float32(times[-1]))
  seen = 1 - per_frame(~known * periods) / np.float32(grid[2] - grid[0])
  seen[[0, -1]] = 0  # These reach past the recording.
  return per_frame(steps * known), seen


def _halved(series: Series) -> Series:
  return smoothed(series, 7)[::2]


def _acceleration(velocity: Series, seen: Series, cue: Cue) -> Series:
  velocity = velocity / np.maximum(seen, 0.5)
  known = seen > 0.7
  result = np.zeros_like(velocity)
  result[1:-1] = (velocity[2:] - velocity[:-2]) * (known[2:] & known[:-2])
  if cue.kind != "points":
    return result
  size = np.hypot(result[:, ::2], result[:, 1::2])
  mean = size.sum(axis=1) / np.maximum(np.count_nonzero(size, axis=1), 1)
  floor = 0.1 * smoothed(mean[:, None].astype(np.float32), 9) + 1e-9
  return result * np.repeat(floor / np.hypot(size, floor), 2, axis=1)


def _add_products(total: np.ndarray, series: Series) -> None:
  """Adds to total[k, t] the product of the samples at t - k and t + k."""
  for k in range(min(len(total), (len(series) + 1) // 2)):
    end = len(series) - k
    total[k, k:end] += np.vecdot(series[: end - k], series[2 * k :])


def _cosines(products: np.ndarray) -> Series:
  energy, count = products[0], products.shape[1]
  result: Series = np.zeros((count, _SPANS), np.float32)
  if not energy.any():
    return result
  # The floor keeps the noise of quiet moments small.
  size = np.sqrt(energy + 0.1 * np.median(energy[energy > 0]))
  for k in range(1, min(_SPANS + 1, (count + 1) // 2)):
    cosine = products[k, k:-k] / (size[: -2 * k] * size[2 * k :])
    known = cosine != 0
    mean = cosine.sum() / max(known.sum(), 1)
    result[k:-k, k - 1] = cosine - mean * known
  # Interpolated samples are smoother than those on a frame. Left in, that
  # ripple would favour offsets of a whole number of frames.
  result = cv2.filter2D(result, -1, np.array([[0.25], [0.5], [0.25]]))
  result -= smoothed(result, 49)
  return _whitened(result / np.sqrt(result.std(axis=0) + 1e-3))


def _whitened(series: Series) -> Series:
  """Damps the frequencies that stand out, such as that of a steady gait."""
  size = 2 ** int(np.ceil(np.log2(len(series) + 64)))
  spectrum = np.fft.rfft(series, size, axis=0)
  power = np.vecdot(spectrum, spectrum).real[:, None].copy()
  for _ in range(3):
    power = smoothed(power, size // 200 * 2 + 1).clip(0)
  spectrum /= np.sqrt(power + power.mean() + 1e-12)
  result = np.fft.irfft(spectrum, size, axis=0)[: len(series)]
  return result / (result.std() + 1e-9)
