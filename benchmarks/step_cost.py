"""The paper's step in FLOPs, and its memory by XLA's own count.

    python -m benchmarks.step_cost

It compiles for the device at hand and runs nothing, so any machine will do.
"""

import json
from unittest import mock

import jax

from configs import ssa2lign_daily_da
from fsvda import memory, step, timesformer
from fsvda.methods.ssa2lign import SSA2lign
from train_lib import flops, parallel

ARCH = timesformer.Architecture(768, 12, 12, 3072, 16, 224, 8, 8, True, 0.1)


def main() -> None:
  method = SSA2lign(ssa2lign_daily_da.get_config(), classes=8)
  backbone, rows = (
    timesformer.Backbone(ARCH, "bfloat16"),
    method.batch_plan().size,
  )
  params = timesformer.random_weights(ARCH, 0)
  frozen = timesformer.pop_frozen(params, ARCH)

  clips = jax.ShapeDtypeStruct((rows, *backbone.clip_shape()), "uint8")
  trunk = flops.count(backbone.trunk, frozen, clips)
  like = backbone.token_shape()
  batch = {
    "tokens": jax.ShapeDtypeStruct((1, rows, *like.shape), like.dtype),
    "labels": jax.ShapeDtypeStruct((1, rows), "int32"),
  }
  results = {"snippets": rows, "trunk_tflop": trunk / 1e12}
  for gigabytes in (16, 80):
    limit = int(0.75 * gigabytes * 2**30)  # The share that JAX takes.
    with mock.patch.object(memory, "_device_limit", return_value=limit):
      start, train_step = step.build(method, backbone, steps=1000)
    state = jax.eval_shape(start, params, 0)
    lowered = parallel.compile_step(train_step).lower(state, batch)
    used = lowered.compile().memory_analysis()
    total = used.argument_size_in_bytes + used.temp_size_in_bytes
    results[f"step_gib_on_{gigabytes}"] = total / 2**30
  results["trained_tflop"] = (
    flops.count(parallel.compile_step(train_step), state, batch) / 1e12
  )
  results["trained_tflop_by_xla"] = lowered.cost_analysis()["flops"] / 1e12
  print(json.dumps({name: round(x, 2) for name, x in results.items()}))


if __name__ == "__main__":
  main()
