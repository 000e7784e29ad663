"""The peers do the same work, or the ratios would mean nothing."""

import dataclasses
import types

import jax
import numpy as np
import pytest

from configs import ssa2lign_cpu, ssa2lign_daily_da
from fsvda import timesformer, weights
from fsvda.methods.base import Features
from fsvda.methods.ssa2lign import SSA2lign

torch = pytest.importorskip("torch", reason="needs the parity extra")
from benchmarks import train_run, train_step  # noqa: E402
from benchmarks.peers import ssa2lign as peer  # noqa: E402
from benchmarks.peers import timesformer as peer_models  # noqa: E402


def test_peer_model_gives_our_features():
  arch = timesformer.Architecture(8, 2, 2, 16, 8, 16, frames=3, frozen_blocks=1)
  params = timesformer.random_weights(arch, 0)
  frozen, backbone = (
    timesformer.pop_frozen(params, arch),
    timesformer.Backbone(arch),
  )
  clips = np.random.default_rng(0).integers(0, 256, (2, 3, 16, 16, 3), np.uint8)
  model = peer_models.TimeSformer(
    types.SimpleNamespace(**dataclasses.asdict(arch))
  )
  tensors = train_run.for_the_peer(weights.Loaded(arch, frozen, params))
  model.load_state_dict({name: torch.tensor(x) for name, x in tensors.items()})
  ours = jax.jit(
    lambda: backbone.features(params, backbone.trunk(frozen, clips))
  )()
  np.testing.assert_allclose(
    model(torch.tensor(clips)).detach(), ours, atol=1e-4
  )


def test_peer_loss_is_ours_where_no_draw_matters(monkeypatch):
  torch.manual_seed(0)
  learner = peer.Learner(torch.nn.Linear(1, 1), 4, 3, 2, False, False).eval()
  learner.requires_grad_(False).adversary[-1].weight.zero_()
  learner.prototypes.normal_(), learner.known.fill_(1)
  features, labels = torch.randn(8, 4), torch.tensor([0, 2, 1, 1, 1, 2, 2, 2])
  want = learner.loss(features, labels, torch.ones(8, 1), torch.tensor(0.0))

  method, key = SSA2lign(ssa2lign_cpu.get_config(), 3), jax.random.key(0)
  heads = jax.tree.map(np.zeros_like, method.init_heads(key, 4))
  linear = learner.classifier
  heads["classifier"]["params"] = {
    "kernel": linear.weight.numpy().T,
    "bias": linear.bias.numpy(),
  }
  heads["adversary"]["params"]["Dense_1"]["bias"] = learner.adversary[
    -1
  ].bias.numpy()
  memory = method.init_memory(4) | {
    "prototypes": learner.prototypes.numpy(),
    "known": np.ones(3, bool),
  }
  monkeypatch.setattr(jax.random, "beta", lambda *_: np.ones(8))
  x, y = features.numpy(), labels.numpy()
  batch = Features(x[:2], y[:2], x[2:].reshape(2, 3, 4), y[2::3])
  got = jax.jit(
    lambda: method.loss(heads, memory, batch, key, 0.0)[0]["loss"]
  )()
  np.testing.assert_allclose(got, want, rtol=1e-5)


@pytest.mark.parametrize(
  ("on_gpu", "module"), [(True, ssa2lign_daily_da), (False, ssa2lign_cpu)]
)
def test_step_benchmark_has_the_configs_settings(on_gpu, module):
  config = module.get_config()
  for section, fields in vars(train_step.settings(on_gpu)).items():
    assert vars(fields).items() <= config[section].to_dict().items()
  arch = train_step.PAPER if on_gpu else train_step.LAPTOP
  assert (arch.size, arch.frozen_blocks) == (
    config.model.size,
    config.model.frozen_blocks,
  )
