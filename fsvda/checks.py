"""Finds everything that is wrong with an adaptation run, before it starts."""

from ml_collections import ConfigDict

from fsvda import data, weights
from fsvda.methods.registry import METHODS
from fsvda.methods.ssa2lign import DISCREPANCIES
from input_pipeline.errors import Problems
from input_pipeline.listing import Listing
from train_lib import parallel, settings
from train_lib.settings import FRACTION, NOT_NEGATIVE, POSITIVE, SEED

_RULES: dict[str, settings.Rule] = {
  "seed": SEED,
  "epochs": POSITIVE,
  "data.shots": NOT_NEGATIVE,
  "data.support_seed": SEED,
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
  "sampling.stride": POSITIVE,
  "sampling.gap": NOT_NEGATIVE,
  "loss.discrepancy": list(DISCREPANCIES),
  "loss.semantic_weight": NOT_NEGATIVE,
  "loss.statistical_weight": NOT_NEGATIVE,
  "loss.prototype_update": FRACTION,
  "loss.mix_alpha": (0.01, 100),
  **settings.optimizer_rules("optimizer"),
}


def check_clips(config: ConfigDict) -> dict[str, Listing]:
  """Checks the settings and the videos, and returns the splits to be used."""
  rules = {"method": list(METHODS), **_RULES}
  Problems(settings.violations(config, rules)).raise_if_any()
  plan = METHODS[config.method](config, 0).batch_plan()
  problems = Problems()
  with problems.gather():
    parallel.require_divisible(
      plan.size, "the batch (sampling.source_videos + target_videos × snippets)"
    )
  with problems.gather():
    listings = data.check(config, needs_target=plan.target_videos > 0)
  problems.raise_if_any()
  if not plan.target_videos:
    listings.pop("target", None)
  return listings


def check(config: ConfigDict) -> tuple[dict[str, Listing], weights.Loaded]:
  """Returns the clips and the first weights, or names all that is wrong."""
  problems = Problems(settings.violations(config, _RULES))
  sizes_make_sense = not problems
  with problems.gather():
    listings = check_clips(config)
  if sizes_make_sense:
    with problems.gather():
      loaded = weights.load(config.model, config.sampling.frames, config.seed)
  problems.raise_if_any()
  return listings, loaded
