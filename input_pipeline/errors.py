"""The error that bad input raises; the command line exits with 2 on it."""

import contextlib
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
