import json
import sys
from unittest import mock

import jax
import numpy as np
import pytest
import safetensors.numpy

from videosync.stmd import backbones

IMAGES = (
  np.random.default_rng(0).uniform(size=(2, 64, 64, 3)).astype(np.float32)
)


@pytest.fixture(scope="module")
def timm():
  pytest.importorskip("torch", reason="needs the parity extra")
  # timm's models need none of torchvision, which has no wheel for a CPU torch.
  parts = [
    "",
    ".ops",
    ".ops.misc",
    ".datasets",
    ".transforms",
    ".transforms.functional",
  ]
  parts += [".models", ".models.feature_extraction"]
  stand_ins = {f"torchvision{part}": mock.MagicMock() for part in parts}
  sys.modules.update(stand_ins)
  try:
    return pytest.importorskip("timm", reason="needs timm")
  finally:
    for name in stand_ins:
      del sys.modules[name]


def publish(model, architecture, folder):
  """Saves `model` as the Hub holds it, with norms that are not the identity."""
  import torch

  torch.manual_seed(0)
  tensors = model.eval().requires_grad_(False).state_dict()
  for name, tensor in tensors.items():
    if tensor.ndim == 1:
      low = 0.5 if name.endswith(("weight", "var")) else -0.2
      tensor.uniform_(low, low + 0.4)
  arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
  safetensors.numpy.save_file(arrays, folder / "model.safetensors")
  (folder / "config.json").write_text(
    json.dumps({"architecture": architecture})
  )
  standard = (IMAGES - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
  return torch.tensor(standard).float().permute(0, 3, 1, 2)


def assert_matches(ours, theirs):
  theirs = theirs.permute(0, 2, 3, 1).numpy()
  np.testing.assert_allclose(ours, theirs, atol=1e-5 * np.abs(theirs).max())


@pytest.mark.parametrize(
  ("name", "stride"), [("resnet50", 8), ("resnet18", 32), ("resnet18", 8)]
)
def test_resnet_matches_timm(timm, tmp_path, name, stride):
  model = timm.create_model(name, output_stride=stride)
  want = model.forward_features(publish(model, name, tmp_path))
  size, params = backbones.load_resnet(str(tmp_path))
  resnet = backbones.ResNet(size, stride)
  assert_matches(jax.jit(resnet.apply)({"params": params}, IMAGES), want)


def test_vgg_matches_timm(timm, tmp_path):
  model = timm.create_model("vgg16", mlp_ratio=0.01)
  images = publish(model, "vgg16", tmp_path)
  features = backbones.VGG().apply(
    {"params": backbones.load_vgg(str(tmp_path))}, IMAGES
  )
  for ours, end in zip(features, (4, 9, 14, 21), strict=True):
    assert_matches(ours, model.features[:end](images))
