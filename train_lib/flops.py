"""Counts a function's arithmetic without compiling or running it."""

import math
from collections.abc import Callable
from typing import Any

import jax


def count(function: Callable, *args: Any) -> int:
  """One device's FLOPs in matrix products, at two for each multiply-add.

  XLA's own count takes a loop's body once, whatever its length.
  """
  return _within(jax.make_jaxpr(function)(*args))


def _within(program: Any) -> int:
  total = 0
  for step in getattr(program, "eqns", ()):
    if step.primitive.name == "dot_general":
      (summed, _), _ = step.params["dimension_numbers"]
      depth = math.prod(step.invars[0].aval.shape[axis] for axis in summed)
      total += 2 * depth * step.outvars[0].aval.size
    repeats = step.params["length"] if step.primitive.name == "scan" else 1
    total += repeats * sum(map(_within, step.params.values()))
  return total
