"""Grain pipelines: from rows to batches of pixels, in a fixed order."""

import functools
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

import grain
import numpy as np
from jaxtyping import Int

from input_pipeline import threads

Item = TypeVar("Item")
Result = TypeVar("Result")
RowsOfEpoch = Callable[[int], Int[np.ndarray, "steps B fields"]]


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
  options = grain.ReadOptions(
    threads.COUNT, max(threads.COUNT, rows.batch_size)
  )
  examples = remaining.map(load).to_iter_dataset(options)
  sent = examples.batch(rows.batch_size, batch_fn=list).map(send)
  yield from grain.experimental.ThreadPrefetchIterDataset(
    sent, prefetch_buffer_size=2
  )
