"""Work on many videos at once. Decoding releases the interpreter's lock."""

import collections
import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import cv2
import threadpoolctl
import tqdm

from input_pipeline import files, video
from input_pipeline.errors import Problems

Item = TypeVar("Item")
Result = TypeVar("Result")

COUNT = min(32, os.cpu_count() or 1)


def in_parallel(
  function: Callable[[Item], Result], items: Sequence[Item], title: str = ""
) -> Iterator[Result]:
  """Maps `function` over `items` in order, a few ahead; a title shows a bar."""
  with ThreadPoolExecutor(COUNT) as pool:
    submitted = (pool.submit(function, item) for item in items)
    ahead = collections.deque(itertools.islice(submitted, 4 * COUNT))
    for _ in tqdm.tqdm(items, title, disable=not title, delay=1):
      ahead.extend(itertools.islice(submitted, 1))
      yield ahead.popleft().result()


@contextlib.contextmanager
def libraries_on_one_thread() -> Iterator[None]:
  """For work that is spread over our own threads, which theirs would hinder."""
  before = cv2.getNumThreads()
  cv2.setNumThreads(1)
  try:
    with threadpoolctl.threadpool_limits(1, "blas"):
      yield
  finally:
    cv2.setNumThreads(before)


def require_readable(paths: Sequence[Path]) -> None:
  """Decodes the first frame of each video, and names all that fail."""
  problems = Problems()

  def probe(path: Path) -> None:
    with problems.gather():
      _open(path, files.stamp(path))

  list(in_parallel(probe, paths))
  Problems(sorted(problems)).raise_if_any()


@functools.cache  # A sweep asks again for each of its runs.
def _open(path: Path, stamp: object) -> None:
  with video.Reader(path, threads=1):
    pass
