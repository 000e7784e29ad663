"""Reads a video's sound as loudness in frequency bands."""

import itertools
from pathlib import Path

import av
import numpy as np
from jaxtyping import Float

from input_pipeline import video

BANDS = 32
_RATE, _HOP, _WINDOW = 8000, 64, 256
# Windows' bins from 125 Hz to 3.7 kHz, in bands that widen as they rise.
_EDGES = np.round(np.linspace(2, 11, BANDS + 1) ** 2).astype(int)


def bands(
  path: Path, start_s: float
) -> tuple[Float[np.ndarray, " T"], Float[np.ndarray, "T bands"]]:
  """Returns times from `start_s` on the file's clock, and the log energies.

  Both are empty if the file has no sound that can be read.
  """
  times, levels = [np.zeros(0)], [np.zeros((0, BANDS), np.float32)]
  pending, taper = np.zeros(0, np.float32), np.hanning(_WINDOW)
  resampler = av.AudioResampler("flt", "mono", _RATE)
  with video.open_container(path) as container:
    streams = container.streams.audio[:1]
    decoded = container.decode(*streams) if streams else ()
    try:
      for block in itertools.chain.from_iterable(
        map(resampler.resample, decoded)
      ):
        if block.time is None:
          break
        first_s = block.time - start_s - len(pending) / _RATE
        pending = np.concatenate([pending, block.to_ndarray()[0]])
        if len(pending) < _RATE // 2:
          continue
        windows = np.lib.stride_tricks.sliding_window_view(pending, _WINDOW)
        power = np.abs(np.fft.rfft(windows[::_HOP] * taper)) ** 2
        energy = np.add.reduceat(power, _EDGES, axis=1)[:, :-1]
        levels.append(np.log(energy + 1e-6).astype(np.float32))
        centres = np.arange(len(energy)) * _HOP + _WINDOW / 2
        times.append(first_s + centres / _RATE)
        pending = pending[len(energy) * _HOP :]
    except (av.FFmpegError, ValueError):
      pass  # Sound is never required, so what was read is enough.
  return np.concatenate(times), np.concatenate(levels)
