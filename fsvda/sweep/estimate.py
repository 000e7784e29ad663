"""What a sweep would cost. It fetches the weights, and trains nothing."""

import os
import time

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from fsvda import data
from fsvda.sweep import grid, run
from input_pipeline import files, prepare
from train_lib import parallel, process

# Whole runs reach about this share of the speed of one large matrix product.
_EFFICIENCY = 0.4
_START_S, _REPORT_BYTES = 5, 500_000  # For each run.


def dry_run(
  config: ConfigDict, workdir: str | os.PathLike[str], shard: str = "0/1"
) -> str:
  process.tune()
  folder, entries = files.locate(workdir), grid.expand(config)
  shared, groups = run.Shared(), run.left_to_do(entries, folder, shard)
  gflops, weights, sets = 0.0, [], {}
  for group in groups:
    runs = [shared.run(entry, folder) for entry in group]
    gflops += sum(r.notes["step_gflops"] * r.program.steps for r in runs)
    trained, frozen = (
      _bytes(runs[0].loaded.params),
      _bytes(runs[0].loaded.frozen),
    )
    # The model, and two checkpoints with their optimiser's state.
    weights.append(len(runs) * (frozen + 5 * trained))
    for entry in group:
      for role, listing in entry.listings.items():
        recipe = data.recipe(entry.config, role)
        if (key := (id(listing), recipe)) not in sets:
          sets[key] = listing

  distinct = {(listing, recipe) for (_, recipe), listing in sets.items()}
  cache = sum(prepare.bytes_to_add(*each) for each in distinct)
  left = sum(map(len, groups))
  kept = sum(weights) if config.sweep.keep_models else max(weights, default=0)
  hours = (gflops / (_EFFICIENCY * _gflops_a_second()) + left * _START_S) / 3600
  device = f"{jax.device_count()} × {jax.devices()[0].device_kind}"
  return (
    f"{len(entries)} runs, of which this job has {left} left to do. Their "
    "weights are fetched.\n"
    f"Work: at most {gflops / 1e6:.3g} PFLOP, less what runs share.\n"
    f"Time: an estimated {hours:.2g} hours on this machine ({device}).\n"
    f"Disk: an estimated {(kept + left * _REPORT_BYTES) / 1e9:.2g} GB in "
    f"{folder}, and {cache / 1e9:.2g} GB of prepared videos in "
    f"{files.cache_folder()}."
  )


def _bytes(weights: dict) -> int:
  return sum(array.nbytes for array in jax.tree.leaves(weights))


def _gflops_a_second() -> float:
  side = 1024 if jax.default_backend() == "cpu" else 8192
  x = jnp.ones((side, side), parallel.compute_dtype())
  seconds = []
  for _ in range(4):
    started = time.perf_counter()
    (x @ x).block_until_ready()
    seconds.append(time.perf_counter() - started)
  return jax.device_count() * 2 * side**3 / min(seconds) / 1e9
