"""Loaded models against `transformers`, which also tests the model itself."""

import jax
import numpy as np
import pytest
import safetensors.numpy

from configs import fsvda_base
from fsvda import layouts, timesformer, weights
from input_pipeline.errors import InputError

SIZES = dict(
  hidden_size=24,
  num_hidden_layers=3,
  num_attention_heads=3,
  intermediate_size=40,
  patch_size=8,
  image_size=32,
)


@pytest.fixture(scope="module")
def transformers():
  pytest.importorskip("torch", reason="needs the parity extra")
  return pytest.importorskip("transformers", reason="needs the parity extra")


def save_random(model, folder):
  """Fresh models hold zeros and ones, which would hide a wrong mapping."""
  import torch

  torch.manual_seed(0)
  for parameter in model.parameters():
    parameter.data += 0.2 * torch.randn_like(parameter)
  model.save_pretrained(folder)
  return model.eval().requires_grad_(False)


def as_torch(clips, mean, std):
  import torch

  return torch.tensor((np.moveaxis(clips, -1, -3) / 255 - mean) / std).float()


def load(init, size=32, frames=4, frozen_blocks=1):
  config = fsvda_base.get_config().model
  config.update(init=str(init), size=size, frozen_blocks=frozen_blocks)
  return weights.load(config, frames, seed=0)


def run(init, clips, frozen_blocks=1):
  arch, frozen, params = load(
    init, clips.shape[2], clips.shape[1], frozen_blocks
  )
  backbone = timesformer.Backbone(arch, chunk=1)
  tokens = jax.jit(backbone.trunk)(frozen, clips)
  return tokens, jax.jit(backbone.features)(params, tokens) * arch.feature_scale


def random_clips(frames=4, size=32):
  return np.random.default_rng(0).integers(
    0, 256, (2, frames, size, size, 3), np.uint8
  )


@pytest.fixture(scope="module")
def reference(transformers, tmp_path_factory):
  folder = tmp_path_factory.mktemp("timesformer")
  config = transformers.TimesformerConfig(**SIZES, num_frames=4)
  model = transformers.TimesformerForVideoClassification(config)
  return folder, save_random(model, folder).timesformer


@pytest.mark.parametrize("frozen_blocks", [0, 2, 3])
def test_timesformer_matches_transformers(reference, frozen_blocks):
  folder, model = reference
  clips = random_clips()
  want = model(as_torch(clips, 0.45, 0.225), output_hidden_states=True)
  tokens, features = run(folder, clips, frozen_blocks)
  np.testing.assert_allclose(features, want.last_hidden_state[:, 0], atol=1e-4)
  if frozen_blocks:
    patches = tokens[:, :, 1:].swapaxes(1, 2).reshape(2, -1, 24)
    hidden = want.hidden_states[frozen_blocks][:, 1:]
    np.testing.assert_allclose(patches, hidden, atol=1e-4, rtol=1e-5)


def test_other_size_and_length_match_transformers(reference, monkeypatch):
  folder, model = reference
  monkeypatch.setattr(model.config, "image_size", 24)
  monkeypatch.setattr(model.config, "num_frames", 6)
  clips = random_clips(frames=6, size=24)
  want = model(as_torch(clips, 0.45, 0.225)).last_hidden_state[:, 0]
  np.testing.assert_allclose(run(folder, clips)[1], want, atol=1e-4)


def test_inflated_vit_gives_the_image_feature_for_a_still(
  transformers, tmp_path
):
  model = transformers.ViTModel(transformers.ViTConfig(**SIZES))
  model, images = save_random(model, tmp_path), random_clips(frames=1)
  want = model(as_torch(images[:, 0], 0.5, 0.5)).last_hidden_state[:, 0]
  got = run(tmp_path, images.repeat(4, axis=1))[1]
  np.testing.assert_allclose(got, want, atol=1e-4)


def test_timm_vit_matches_torch_layers(tmp_path, monkeypatch):
  torch = pytest.importorskip("torch", reason="needs the parity extra")
  monkeypatch.setitem(layouts._TIMM_SIZES, "tiny", (24, 2, 3))
  layers = [
    torch.nn.TransformerEncoderLayer(24, 3, 96, 0, "gelu", 1e-6, True, True)
    for _ in range(2)
  ]
  patches, norm = torch.nn.Conv2d(3, 24, 8, 8), torch.nn.LayerNorm(24, 1e-6)
  tensors = {
    "cls_token": torch.randn(1, 1, 24),
    "pos_embed": torch.randn(1, 17, 24),
  }
  tensors |= patches.state_dict(prefix="patch_embed.proj.") | norm.state_dict(
    prefix="norm."
  )
  for i, layer in enumerate(layers):
    for name, tensor in layer.state_dict(prefix=f"blocks.{i}.").items():
      name = name.replace("self_attn.in_proj_", "attn.qkv.").replace(
        "linear", "mlp.fc"
      )
      tensors[name.replace("self_attn.out_proj", "attn.proj")] = tensor
  arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
  safetensors.numpy.save_file(arrays, tmp_path / "model.safetensors")
  (tmp_path / "config.json").write_text(
    '{"architecture": "vit_tiny_patch8_32",'
    ' "pretrained_cfg": {"mean": [0.5, 0.5, 0.5]}}'
  )
  images = random_clips(frames=1)
  x = patches(as_torch(images[:, 0], 0.5, 0.5)).flatten(2).mT
  x = torch.cat([tensors["cls_token"].expand(2, 1, 24), x], 1)
  want = torch.nn.Sequential(*layers, norm)(x + tensors["pos_embed"])[:, 0]
  got = run(tmp_path, images.repeat(4, axis=1))[1]
  np.testing.assert_allclose(got, want.detach(), atol=1e-4)


def test_missing_extra_and_misshapen_tensors_are_all_named(reference, tmp_path):
  folder, _ = reference
  tensors = safetensors.numpy.load_file(folder / "model.safetensors")
  tensors["stray"] = tensors.pop("timesformer.layernorm.bias")
  tensors["timesformer.layernorm.weight"] = np.ones(5, np.float32)
  safetensors.numpy.save_file(tensors, tmp_path / "model.safetensors")
  (tmp_path / "config.json").write_bytes((folder / "config.json").read_bytes())
  with pytest.raises(InputError) as error:
    load(tmp_path)
  assert [p.split(": tensor ")[1] for p in error.value.problems] == [
    "stray is not part of the model",
    "timesformer.layernorm.bias is missing",
    "timesformer.layernorm.weight is (5,), not (24,)",
  ]
