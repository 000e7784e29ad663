"""One SSA²lign step with nothing cached, beside PyTorch's.

    python -m benchmarks.train_step

It takes the paper's size on a GPU and ssa2lign_cpu.py's on a CPU, on generated
input, and needs only JAX, Flax, Optax, einops, jaxtyping and PyTorch.
"""

import dataclasses
import importlib.util
import json
import os
from types import SimpleNamespace

# Or JAX would leave PyTorch no memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import numpy as np
import torch

from benchmarks import timing
from benchmarks.peers import ssa2lign as peer
from benchmarks.peers import timesformer as peer_models
from fsvda import inference, step, timesformer, trunk_cache
from fsvda.methods.ssa2lign import SSA2lign
from train_lib import parallel, process

CLASSES = 8
PAPER = timesformer.Architecture(768, 12, 12, 3072, 16, 224, 8, 8, True, 0.1)
LAPTOP = timesformer.Architecture(192, 12, 3, 768, 16, 112, 8, 10, False, 0.1)


def settings(on_gpu: bool) -> SimpleNamespace:
  """The configs' values, without ml_collections. A test keeps them equal."""
  sampling = SimpleNamespace(
    source_videos=24 if on_gpu else 8,
    target_videos=8 if on_gpu else 4,
    snippets=3,
    frames=8,
    stride=1,
    gap=8,
    stochastic=True,
    spatial_augmentation=False,
  )
  loss = SimpleNamespace(
    semantic_weight=1.0,
    statistical_weight=1.0,
    discrepancy="mdd",
    prototype_per_dimension=True,
    mix_alpha=0.3,
    prototype_weight=1.0,
    cross_snippet_weight=1.0,
    interpolation_weight=1.0,
    attention=True,
    all_pairs=False,
    source_prototypes=False,
  )
  optimizer = SimpleNamespace(
    name="sgd",
    schedule="constant",
    learning_rate=0.005,
    head_rate_factor=10.0,
    momentum=0.9,
    weight_decay=1e-4,
    max_gradient_norm=5.0,
  )
  return SimpleNamespace(sampling=sampling, loss=loss, optimizer=optimizer)


def our_steps(
  arch: timesformer.Architecture,
  method: SSA2lign,
  clips: np.ndarray,
  labels: np.ndarray,
) -> timing.Steps:
  backbone, params = (
    inference.make_backbone(arch),
    timesformer.random_weights(arch, 0),
  )
  frozen = timesformer.pop_frozen(params, arch)
  cache = trunk_cache.TrunkCache(
    backbone, frozen, capacity=0, widest=len(clips)
  )
  request = cache.plan(
    [trunk_cache.Snippet(*x, False) for x in enumerate(clips)]
  )
  start, train_step = step.build(method, backbone, steps=1000)
  labels = parallel.shard(labels.astype(np.int32))

  def next_batch() -> dict:
    cache.fill(request)
    return {"tokens": cache.tokens(request.slots), "labels": labels}

  return timing.jax_steps(
    parallel.compile_step(train_step), start(params, 0), next_batch
  )


def main() -> None:
  process.tune()
  on_gpu = jax.default_backend() == "gpu"
  if on_gpu != (peer.DEVICE == "cuda") or jax.device_count() > 1:
    raise SystemExit("JAX and PyTorch must both see the same one device.")
  arch, method = (
    PAPER if on_gpu else LAPTOP,
    SSA2lign(settings(on_gpu), CLASSES),
  )
  plan, rng = method.batch_plan(), np.random.default_rng(0)
  clips = rng.integers(
    0, 256, (plan.size, 8, arch.size, arch.size, 3), np.uint8
  )
  labels = rng.integers(0, CLASSES, plan.size)

  # Name: the model, bfloat16, compiled.
  variants = {"torch bfloat16 compiled": (peer_models.TimeSformer, True, True)}
  if not on_gpu:  # Which is fastest depends on the processor.
    variants["torch bfloat16"] = (peer_models.TimeSformer, True, False)
    variants["torch float32"] = (peer_models.TimeSformer, False, False)
  if importlib.util.find_spec("transformers"):
    variants["transformers bfloat16"] = (peer_models.Stock, True, False)
  sizes, peers = SimpleNamespace(**dataclasses.asdict(arch)), {}
  batch = [torch.from_numpy(x).to(peer.DEVICE) for x in (clips, labels)]
  for name, (model, *options) in variants.items():
    learner = peer.Learner(
      model(sizes), arch.width, CLASSES, plan.source_videos, *options
    )
    peers[name] = timing.torch_steps(learner.step, *batch, 0.5)
  results = timing.compare(
    our_steps(arch, method, clips, labels), peers, on_gpu
  )
  print(json.dumps({"device": jax.devices()[0].device_kind, **results}))


if __name__ == "__main__":
  main()
