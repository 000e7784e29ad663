"""One step of STMD's stage I, beside PyTorch's.

    python -m benchmarks.stmd_step

It takes the paper's size on a GPU and stmd_cpu.py's on a CPU, with random
weights and generated input.
"""

import json
import os

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import numpy as np
import torch

from benchmarks import timing
from benchmarks.peers import stmd as peer
from configs import stmd_cpu, stmd_cube_sphere
from train_lib import parallel, process
from videosync.stmd import backbones, stage_one


def main() -> None:
  process.tune()
  torch.backends.cudnn.benchmark = True
  on_gpu, key = jax.default_backend() == "gpu", jax.random.key(0)
  config = (stmd_cube_sphere if on_gpu else stmd_cpu).get_config()
  size = backbones.ResNetSize(**config.model.random)
  frozen = {}
  if on_gpu:
    size = backbones.ResNetSize((3, 4, 6, 3), bottleneck=True)
    frozen = backbones.VGG().init(key, np.zeros((1, 16, 16, 3)))
  shape = (config.batch_size, 2, config.data.size, config.data.size, 3)
  pairs = np.random.default_rng(0).integers(0, 256, shape, np.uint8)

  model = stage_one.PartModel.create(config.model, size)
  state, step = stage_one.build(
    config, model, jax.jit(model.init)(key), frozen, 1000
  )
  ours = timing.jax_steps(
    parallel.compile_step(step), state, lambda: parallel.shard(pairs)
  )
  variants = {
    "torch bfloat16 compiled": (True, True),
    "torch bfloat16": (True, False),
  }
  if not on_gpu:
    variants["torch float32 compiled"] = (False, True)
  batch = torch.from_numpy(pairs).to(peer.DEVICE)
  peers = {
    name: timing.torch_steps(peer.Learner(config, size, *options).step, batch)
    for name, options in variants.items()
  }
  results = timing.compare(ours, peers, on_gpu)
  print(json.dumps({"device": jax.devices()[0].device_kind, **results}))


if __name__ == "__main__":
  main()
