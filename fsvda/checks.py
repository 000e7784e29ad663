"""Finds everything that is wrong with an adaptation run, before it starts."""

from ml_collections import ConfigDict

from fsvda import data, weights
from fsvda.methods.registry import METHODS
from fsvda.methods.statistical import DISCREPANCIES
from input_pipeline.errors import Problems
from input_pipeline.listing import Listing
from train_lib import parallel, settings
from train_lib.settings import FRACTION, NOT_NEGATIVE, POSITIVE, SEED

_RULES: dict[str, settings.Rule] = {
  "seed": SEED,
  "epochs": POSITIVE,
  "data.shots": NOT_NEGATIVE,
  "data.support_seed": (-1, SEED[1]),
  "data.benchmark": ["", "daily", "sports"],
  "model.size": (16, 2048),
  "model.frozen_blocks": NOT_NEGATIVE,
  "model.drop_path": (0, 0.9),
  **{
    f"model.random.{f}": POSITIVE for f in ("width", "depth", "heads", "patch")
  },
  "sampling.source_videos": POSITIVE,
  "sampling.target_videos": POSITIVE,
  "sampling.snippets": POSITIVE,
  "sampling.frames": POSITIVE,
  "sampling.stride": NOT_NEGATIVE,
  "sampling.gap": NOT_NEGATIVE,
  "loss.discrepancy": list(DISCREPANCIES),
  **{
    f"loss.{term}_weight": NOT_NEGATIVE
    for term in (
      "semantic",
      "statistical",
      "prototype",
      "cross_snippet",
      "interpolation",
    )
  },
  "loss.prototype_update": FRACTION,
  "loss.mix_alpha": (0.01, 100),
  **settings.optimizer_rules("optimizer"),
}
_TWO_STREAM_RULES: dict[str, settings.Rule] = {
  "sampling.frames": list(range(4, 66, 2)),
}


def _rules(config: ConfigDict) -> dict[str, settings.Rule]:
  return _RULES | (_TWO_STREAM_RULES if config.model.two_stream else {})


def check_clips(
  config: ConfigDict, known: dict[str, dict[str, Listing]] | None = None
) -> dict[str, Listing]:
  """Checks the settings and the videos, and returns the splits to be used.

  `known` keeps the videos' results, for other configs that share them.
  """
  rules = {"method": list(METHODS), **_rules(config)}
  Problems(settings.violations(config, rules)).raise_if_any()
  method, known = (
    METHODS[config.method](config, 0),
    {} if known is None else known,
  )
  plan, problems = method.batch_plan(), Problems()
  problems += settings.violations(config, method.rules)
  with problems.gather():
    parallel.require_divisible(
      plan.size, "the batch (sampling.source_videos + target_videos × snippets)"
    )
  needs_target = bool(plan.target_videos) or method.enrols
  seed = config.seed if config.data.support_seed < 0 else None
  key = repr((config.data, data.recipe(config, "test"), needs_target, seed))
  if key not in known:
    with problems.gather():
      known[key] = data.check(config, needs_target)
  problems.raise_if_any()
  return {
    role: listing
    for role, listing in known[key].items()
    if needs_target or role != "target"
  }


def check(config: ConfigDict) -> tuple[dict[str, Listing], weights.Loaded]:
  """Returns the clips and the first weights, or names all that is wrong."""
  problems = Problems(settings.violations(config, _rules(config)))
  sizes_make_sense = not problems
  with problems.gather():
    listings = check_clips(config)
  if sizes_make_sense:
    with problems.gather():
      loaded = weights.load(config.model, config.sampling.frames, config.seed)
  problems.raise_if_any()
  return listings, loaded
