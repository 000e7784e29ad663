"""Grain pipelines: from rows to batches of pixels, in a fixed order."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import grain
import numpy as np
import tqdm
from jaxtyping import Int

from input_pipeline import video
from input_pipeline.errors import Problems

Item = TypeVar("Item")
Result = TypeVar("Result")
RowsOfEpoch = Callable[[int], Int[np.ndarray, "steps B fields"]]

# Decoding releases the interpreter's lock, so threads use every core.
_THREADS = min(32, os.cpu_count() or 1)


class _Rows:
  """Every epoch's rows end to end, worked out an epoch at a time."""

  def __init__(self, rows_of_epoch: RowsOfEpoch, epochs: int):
    self._rows_of_epoch = functools.lru_cache(2)(rows_of_epoch)
    self._lock = threading.Lock()
    self._steps, self.batch_size = self._rows_of_epoch(0).shape[:2]
    self._length = epochs * self._steps * self.batch_size

  def __len__(self) -> int:
    return self._length

  def __getitem__(self, index: int) -> Int[np.ndarray, " fields"]:
    step, row = divmod(index, self.batch_size)
    epoch, step = divmod(step, self._steps)
    with self._lock:  # Or each thread would work out a new epoch for itself.
      return self._rows_of_epoch(epoch)[step, row]


def for_training(
  rows_of_epoch: RowsOfEpoch,
  load: Callable[[np.ndarray], Item],
  send: Callable[[list[Item]], Result],
  epochs: int,
  first_step: int,
) -> Iterator[Result]:
  """Yields the batches from `first_step` on, made ahead of their use.

  `load` makes a row an example, on any thread. `send` gets each batch's
  examples, in order, and puts them on the devices.
  """
  rows = _Rows(rows_of_epoch, epochs)
  remaining = grain.MapDataset.source(rows)[first_step * rows.batch_size :]
  options = grain.ReadOptions(_THREADS, max(_THREADS, rows.batch_size))
  examples = remaining.map(load).to_iter_dataset(options)
  sent = examples.batch(rows.batch_size, batch_fn=list).map(send)
  yield from grain.experimental.ThreadPrefetchIterDataset(
    sent, prefetch_buffer_size=2
  )


def in_parallel(
  function: Callable[[Item], Result], items: Sequence[Item], title: str = ""
) -> Iterator[Result]:
  """Maps `function` over `items` in order, a few ahead; a title shows a bar."""
  results = grain.MapDataset.source(items).map(function)
  ahead = results.to_iter_dataset(grain.ReadOptions(_THREADS, 2 * _THREADS))
  yield from tqdm.tqdm(ahead, title, len(items), disable=not title, delay=1)


def require_readable(paths: Sequence[Path]) -> None:
  """Decodes the first frame of each video, and names all that fail."""
  problems = Problems()

  def probe(path: Path) -> bool:
    with problems.gather(), video.Reader(path, threads=1):
      pass
    return True

  list(in_parallel(probe, paths))
  problems.sort()
  problems.raise_if_any()
