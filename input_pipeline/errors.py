"""The errors that the command line turns into a message and a status."""

import contextlib
import errno
import os
from collections.abc import Iterator


class InputError(ValueError):
  """One or more problems, each naming a file or field and the cause."""

  def __init__(self, *problems: str):
    super().__init__(*problems)
    self.problems = problems

  def __str__(self) -> str:
    if len(self.problems) == 1:
      return self.problems[0]
    return "\n  ".join([f"{len(self.problems)} problems:", *self.problems])


class NoAnswerError(Exception):
  """The input is fine, but has no reliable answer."""


@contextlib.contextmanager
def explaining_full_disk(path: os.PathLike[str]) -> Iterator[None]:
  """Each library raises its own type for this, but all quote the system."""
  try:
    yield
  except Exception as error:
    for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
      if os.strerror(code) in str(error) and not isinstance(error, InputError):
        raise InputError(
          f"{path}: cannot be written: {os.strerror(code)}. What was saved "
          "before is whole: make room, and run the command again"
        ) from error
    raise


class Problems(list[str]):
  """Gathers what is wrong, so that the user can mend all of it at once."""

  @contextlib.contextmanager
  def gather(self) -> Iterator[None]:
    """Notes an InputError from the block, and carries on after it."""
    try:
      yield
    except InputError as error:
      self.extend(error.problems)

  def raise_if_any(self) -> None:
    if self:
      raise InputError(*dict.fromkeys(self))
