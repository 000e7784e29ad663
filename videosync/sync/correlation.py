"""Correlates two descriptions at every lag, window by window."""

import numpy as np
from jaxtyping import Float, Int

from videosync.sync.similarity import Series

_WINDOWS = 32  # At most; they resolve drift and jumps.
_LEAST_WINDOW = 32  # In samples.

Grid = Float[np.ndarray, "windows lags"]
Curve = Float[np.ndarray, " lags"]
Path = Int[np.ndarray, " windows"]  # A column for each window.


class Table:
  """How well each window of `b` agrees with `a`, at each lag.

  Column `zero + n` pairs b's sample i with a's sample i + n. A sum of
  `products`, over the root of the same sum of `variances`, is a score that has
  unit variance where the recordings are unrelated.

  Attributes:
    length: of `b`, in samples.
    centres: each window's middle, in samples of `b`.
    overlaps: how many samples the two share at each lag.
    decoy: the score with `b` played backwards, which only chance can raise.
  """

  def __init__(self, a: list[Series], b: list[Series]):
    self._a, self._b = a, b
    self.length = len(b[0])
    coarsest = 2 ** (len(b) - 1)
    wanted = max(len(b[0]) / _WINDOWS, _LEAST_WINDOW)
    self.window = int(np.ceil(wanted / coarsest)) * coarsest
    self._scales = self._correlated(b)
    self.products = _merged(self._scales, np.ones(len(b)))
    self.rows = np.arange(len(self.products))
    self.zero = len(self.rows) * self.window
    starts = self.rows * self.window
    self.centres = (starts + np.minimum(starts + self.window, len(b[0]))) / 2
    lags = np.arange(self.products.shape[1]) - self.zero
    self.overlaps = np.minimum(len(a[0]), lags + len(b[0])) - lags.clip(0)

    # The unit of score comes from the decoy, whose spread is that of chance
    # for these very recordings, and from the real lags, less their peaks.
    energy_a, energy_b = _energy(a), _energy(b)
    spread = _windowed(energy_a, energy_b, self.window).clip(0)
    total = spread.sum(axis=0)
    backward = self._correlated([x[::-1] for x in b], summed=True)
    self._chance = np.array([x.std() for x in backward]) * 2**0.5
    decoy = _merged(backward, np.ones(len(b)))[0]
    decoy_total = _windowed(energy_a, energy_b[::-1], self.window).sum(axis=0)
    unit = (decoy @ decoy + 1e-9) / (total.sum() + 1e-9)
    real = np.minimum(self.products.sum(axis=0) ** 2, 2.5**2 * unit * total)
    unit = (unit + real.sum() / (total.sum() + 1e-9)) / 2
    self.variances = spread * unit
    # Where little overlaps or little moves, a score has too few terms to trust.
    self._floor = 0.1 * unit * total[self.overlaps > 0].mean() + 1e-9
    self.decoy = decoy / np.sqrt(unit * decoy_total.clip(0) + self._floor)

  def score(
    self, products: np.ndarray, variances: np.ndarray, windows: np.ndarray | int
  ) -> np.ndarray:
    """Returns the score of sums over so many `windows`."""
    share = windows / len(self.rows)
    return products / np.sqrt(variances.clip(0) + self._floor * share)

  def along(self, grid: Grid, columns: np.ndarray) -> np.ndarray:
    """Returns `grid` at `columns`, whose last axis runs over the windows."""
    return grid[self.rows, columns.clip(0, grid.shape[1] - 1)]

  def sheared(self, grid: Grid, shifts: Path) -> Grid:
    """Returns `grid` with each window's row moved left by its shift."""
    rows = zip(grid, shifts, strict=True)
    return np.stack([np.roll(row, -shift) for row, shift in rows])

  def sharpened(self, path: Path) -> Grid:
    """Returns products with each time scale weighted by its worth on `path`."""
    worth = [
      self.along(scale, np.round(path / 2**octave).astype(int)).sum()
      for octave, scale in enumerate(self._scales)
    ]
    # Noise in a fine scale would put ripples on a coarse one's peak.
    weights = np.subtract(worth, 2 * self._chance).clip(0.01 * self._chance)
    return _merged(self._scales, weights)

  def agreement(self, lags: Float[np.ndarray, " S"]) -> Float[np.ndarray, " S"]:
    """Returns the product at each sample of `b`, given each sample's lag."""
    total = np.zeros(len(lags))
    for octave, (a, b) in enumerate(zip(self._a, self._b, strict=True)):
      step = 2**octave
      rows = np.round(np.arange(len(b)) + lags[::step] / step).astype(int)
      inside = (rows >= 0) & (rows < len(a))
      product = np.vecdot(a[rows * inside], b) * inside
      total += np.repeat(product, step)[: len(lags)] / step**0.5
    return total

  def _correlated(self, b: list[Series], summed: bool = False) -> list[Grid]:
    """Returns each scale's products, weighted to vary alike by chance."""
    scales = []
    for octave, pair in enumerate(zip(self._a, b, strict=True)):
      grid = _windowed(*pair, self.window >> octave) * 2 ** (octave / 2)
      scales.append(grid.sum(axis=0, keepdims=True) if summed else grid)
    return scales


def doubled(grid: np.ndarray) -> np.ndarray:
  """Returns `grid` with a midpoint (Lagrange's, of six) after each column."""
  x = np.pad(grid, ((0, 0), (2, 3)), "edge")
  near, mid, far = (
    x[:, 2:-3] + x[:, 3:-2],
    x[:, 1:-4] + x[:, 4:-1],
    x[:, :-5] + x[:, 5:],
  )
  middle = (150 * near - 25 * mid + 3 * far) / 256
  return np.stack([grid, middle], axis=-1).reshape(len(grid), -1)


def _merged(scales: list[Grid], weights: np.ndarray) -> Grid:
  total = scales[-1] * float(weights[-1])
  for scale, weight in zip(scales[-2::-1], weights[-2::-1], strict=True):
    total = doubled(total) + scale * float(weight)
  return total


def _energy(scales: list[Series]) -> Series:
  count = len(scales[0])
  each = [
    np.repeat(np.vecdot(x, x), 2**n)[:count] for n, x in enumerate(scales)
  ]
  return np.mean(each, axis=0)[:, None]


def _windowed(a: Series, b: Series, window: int) -> Grid:
  """Cross-correlates each window of `b` with all of `a`, by overlap-add."""

  def spectra(series: Series) -> np.ndarray:
    padded = np.pad(series, ((0, -len(series) % window), (0, 0)))
    blocks = padded.reshape(-1, window, series.shape[1]).swapaxes(0, 1)
    return np.fft.rfft(blocks, 2 * window, axis=0)

  cross = np.zeros((), np.complex64)
  for start in range(0, a.shape[1], 32):  # Bounds memory.
    part_a, part_b = (spectra(x[:, start : start + 32]) for x in (a, b))
    cross = cross + part_b.conj() @ part_a.swapaxes(1, 2)
  pieces = np.fft.irfft(cross.transpose(1, 2, 0))
  windows, blocks, _ = pieces.shape
  grid = np.zeros((windows, windows + blocks, window), np.float32)
  for row, piece in enumerate(pieces):
    first = windows - row
    grid[row, first : first + blocks] = piece[:, :window]
    grid[row, first - 1 : first + blocks - 1] += piece[:, window:]
  return grid.reshape(windows, -1)
