"""Progress on standard error, for work that turns out to take a while."""

import sys
from collections.abc import Iterable

import tqdm


def bar(
  title: str, total: int, shown: bool, items: Iterable | None = None
) -> tqdm.tqdm:
  interval_s = 0.2 if sys.stderr.isatty() else 5  # Logs should stay short.
  return tqdm.tqdm(
    items,
    title,
    total,
    leave=False,
    delay=2,
    mininterval=interval_s,
    miniters=1,
    disable=not shown,
  )
