"""TimeSformer in PyTorch, with fused attention and none of our savings."""

import types

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Block(nn.Module):
  def __init__(self, arch: types.SimpleNamespace, drop_path: float):
    super().__init__()
    self.heads, self.drop_path, width = arch.heads, drop_path, arch.width
    self.time_norm, self.space_norm, self.mlp_norm = (
      nn.LayerNorm(width, arch.epsilon) for _ in range(3)
    )
    self.time_qkv, self.space_qkv = (nn.Linear(width, 3 * width) for _ in "ts")
    self.time_out, self.time_fc, self.space_out = (
      nn.Linear(width, width) for _ in range(3)
    )
    self.mlp_in = nn.Linear(width, arch.mlp_width)
    self.mlp_out = nn.Linear(arch.mlp_width, width)

  def attend(self, qkv: Tensor) -> Tensor:
    query, key, value = qkv.unflatten(-1, (3, self.heads, -1)).permute(
      2, 0, 3, 1, 4
    )
    if qkv.is_cuda:
      out = F.scaled_dot_product_attention(query, key, value)
    else:  # A CPU's fused kernel is slow on sequences this short.
      out = (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1) @ value
    return out.transpose(1, 2).flatten(2)

  def drop(self, x: Tensor) -> Tensor:
    if not (self.training and self.drop_path):
      return x
    return x * F.dropout(
      x.new_ones(len(x), *[1] * (x.ndim - 1)), self.drop_path
    )

  def forward(self, token: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """Takes the class token as `B 1 D` and the patches as `B T N D`."""
    clips, frames, patches, width = x.shape
    y = self.time_norm(x.transpose(1, 2).reshape(-1, frames, width))
    y = self.time_fc(self.drop(self.time_out(self.attend(self.time_qkv(y)))))
    x = x + y.view(clips, patches, frames, width).transpose(1, 2)
    y = torch.cat([token[:, None].expand(-1, frames, -1, -1), x], 2).flatten(
      0, 1
    )
    y = self.drop(
      self.space_out(self.attend(self.space_qkv(self.space_norm(y))))
    )
    y = y.unflatten(0, (clips, frames))
    token, x = token + y[:, :, :1].mean(1), x + y[:, :, 1:]
    token, x = (
      z + self.drop(self.mlp_out(F.gelu(self.mlp_in(self.mlp_norm(z)))))
      for z in (token, x)
    )
    return token, x


class TimeSformer(nn.Module):
  """From uint8 clips, `B T H W C`, to features."""

  def __init__(self, arch: types.SimpleNamespace):
    super().__init__()
    self.arch, width = arch, arch.width
    self.patches = nn.Linear(3 * arch.patch**2, width)
    self.class_token = nn.Parameter(torch.zeros(width))
    self.position = nn.Parameter(
      torch.randn((arch.size // arch.patch) ** 2 + 1, width)
    )
    self.time = nn.Parameter(torch.zeros(arch.frames, width))
    self.blocks = nn.ModuleList(
      Block(arch, drop_rate(arch, i)) for i in range(arch.depth)
    )
    self.norm = nn.LayerNorm(width, arch.epsilon)
    self.requires_grad_(False)
    for trained in (self.blocks[arch.frozen_blocks :], self.norm):
      trained.requires_grad_()

  def forward(self, clips: Tensor) -> Tensor:
    arch, patch = self.arch, self.arch.patch
    x = (
      clips.unflatten(3, (-1, patch)).unflatten(2, (-1, patch)).transpose(3, 4)
    )
    x = (x.flatten(4).flatten(2, 3) / 255 - arch.pixel_mean) / arch.pixel_std
    x = self.patches(x)
    # The residual stream stays in the products' type, as ours does.
    x = x + (self.position[1:] + self.time[:, None]).to(x.dtype)
    token = (
      (self.class_token + self.position[0]).to(x.dtype).expand(len(x), 1, -1)
    )
    for block in self.blocks:
      token, x = block(token, x)
    return self.norm(token[:, 0].float()) / arch.feature_scale


class Stock(nn.Module):
  """The same interface over `transformers`' model, with random weights."""

  def __init__(self, arch: types.SimpleNamespace):
    import transformers

    super().__init__()
    config = transformers.TimesformerConfig(
      image_size=arch.size,
      patch_size=arch.patch,
      num_frames=arch.frames,
      hidden_size=arch.width,
      num_hidden_layers=arch.depth,
      num_attention_heads=arch.heads,
      intermediate_size=arch.mlp_width,
    )
    self.model = transformers.TimesformerModel(config)
    self.model.embeddings.requires_grad_(False)
    self.model.encoder.layer[: arch.frozen_blocks].requires_grad_(False)

  def forward(self, clips: Tensor) -> Tensor:
    pixels = (clips.permute(0, 1, 4, 2, 3) / 255 - 0.45) / 0.225
    return self.model(pixels).last_hidden_state[:, 0].float()


def drop_rate(arch: types.SimpleNamespace, block: int) -> float:
  return (
    arch.drop_path * block / (arch.depth - 1) * (block >= arch.frozen_blocks)
  )
