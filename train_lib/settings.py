"""Checks a config's values, before any work is done with them."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

# An ml_collections.ConfigDict. Steps only read its fields, so they run where
# that library is absent.
Config = Any

Rule = list | tuple[float, float]
SEED = (0, 2**31 - 1)
POSITIVE, NOT_NEGATIVE, FRACTION = (1, math.inf), (0, math.inf), (0, 1)


def optimizer_rules(field: str) -> dict[str, Rule]:
  return {
    f"{field}.name": ["sgd", "adamw"],
    f"{field}.schedule": ["constant", "cosine"],
    f"{field}.learning_rate": NOT_NEGATIVE,
    f"{field}.max_gradient_norm": (1e-6, math.inf),
    f"{field}.momentum": FRACTION,
    f"{field}.weight_decay": NOT_NEGATIVE,
  }


def violations(config: Config, rules: Mapping[str, Rule]) -> Iterator[str]:
  """Names each field that breaks its rule: a list of choices, or two bounds."""
  for field, rule in rules.items():
    value = config[field]
    if isinstance(rule, tuple):
      low, high = rule
      if not low <= value <= high:
        span = f"at least {low}" if high == math.inf else f"{low} to {high}"
        yield f"{field}: expected {span}, got {value}"
    elif value not in rule:
      choices = ", ".join(map(str, rule))
      yield f"{field}: expected one of {choices}, got {value!r}"
