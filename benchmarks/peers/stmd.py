"""STMD's stage I step in PyTorch: the same networks, losses and optimiser."""

import itertools
import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.peers.ssa2lign import DEVICE


def conv(
  a: int, b: int, kernel=3, stride=1, dilation=1, bias=True
) -> nn.Conv2d:
  return nn.Conv2d(
    a, b, kernel, stride, dilation * (kernel // 2), dilation, bias=bias
  )


def normed(a: int, b: int, *shape: int) -> list[nn.Module]:
  return [conv(a, b, *shape, bias=False), nn.BatchNorm2d(b)]


class Residual(nn.Module):
  def __init__(
    self,
    a: int,
    width: int,
    bottleneck: bool,
    stride: int,
    before: int,
    dilation: int,
  ):
    super().__init__()
    self.out = 4 * width if bottleneck else width
    if bottleneck:
      layers = [
        normed(a, width, 1),
        normed(width, width, 3, stride, before),
        normed(width, self.out, 1),
      ]
    else:
      layers = [
        normed(a, width, 3, stride, before),
        normed(width, width, 3, 1, dilation),
      ]
    self.body = nn.Sequential(
      *[x for layer in layers for x in (*layer, nn.ReLU())][:-1]
    )
    changes = stride > 1 or a != self.out
    self.skip = nn.Sequential(
      *normed(a, self.out, 1, stride) if changes else []
    )

  def forward(self, x: Tensor) -> Tensor:
    return F.relu(self.body(x) + self.skip(x))


class Encoder(nn.Module):
  def __init__(self, model, size):
    super().__init__()
    layers = [*normed(3, size.width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    a, dilation, width = size.width, 1, model.pyramid_width
    for n, depth in enumerate(size.depths):
      before, dilation = dilation, max(1, 2 ** (n + 2) // model.output_stride)
      for i in range(depth):
        stride = 2 if n and not i and dilation == 1 else 1
        layers.append(
          Residual(
            a,
            size.width << n,
            size.bottleneck,
            stride,
            dilation if i else before,
            dilation,
          )
        )
        a = layers[-1].out
    self.backbone, self.size = nn.Sequential(*layers), model.heatmap_size

    def layer(a: int, kernel: int, rate: int = 1) -> nn.Module:
      return nn.Sequential(
        conv(a, width, kernel, 1, rate, False),
        nn.GroupNorm(4, width),
        nn.ReLU(),
      )

    self.pyramid = nn.ModuleList(
      [layer(a, 1), *(layer(a, 3, r) for r in model.pyramid_rates)]
    )
    self.whole = layer(a, 1)
    self.head = nn.Sequential(
      layer(width * (len(self.pyramid) + 1), 1),
      layer(width, 3),
      conv(width, model.parts, 1, bias=False),
    )

  def forward(self, x: Tensor) -> Tensor:
    x = self.backbone((x - 0.45) / 0.225)
    levels = [level(x) for level in self.pyramid]
    levels.append(self.whole(x.mean((2, 3), True)).expand_as(levels[0]))
    return F.interpolate(
      self.head(torch.cat(levels, 1)).float(), self.size, mode="bilinear"
    )


class UNet(nn.Module):
  def __init__(self, widths: tuple[int, ...]):
    super().__init__()
    self.first, self.last = conv(3, widths[0]), conv(widths[0], 3, 1)
    self.down, self.up, self.merge = (
      nn.ModuleList(),
      nn.ModuleList(),
      nn.ModuleList(),
    )
    for a, b in itertools.pairwise(widths):
      self.down.append(conv(a, b, stride=2))
      self.up.insert(0, nn.ConvTranspose2d(b, a, 2, 2))
      self.merge.insert(
        0, nn.Sequential(conv(2 * a, a), nn.ReLU(), conv(a, a), nn.ReLU())
      )

  def forward(self, x: Tensor) -> Tensor:
    skips = [F.relu(self.first(x))]
    for down in self.down:
      skips.append(F.relu(down(skips[-1])))
    x = skips.pop()
    for up, merge in zip(self.up, self.merge, strict=True):
      x = merge(torch.cat([up(x), skips.pop()], 1))
    return self.last(x).float()


def vgg() -> nn.ModuleList:
  """VGG-16, in stages that end at conv1_2, conv2_2, conv3_2 and conv4_2."""
  stages, a = nn.ModuleList(), 3
  for widths in ([64, 64], [0, 128, 128], [0, 256, 256], [256, 0, 512, 512]):
    stages.append(nn.Sequential())
    for b in widths:
      stages[-1].extend([conv(a, b), nn.ReLU()] if b else [nn.MaxPool2d(2)])
      a = b or a
  return stages.requires_grad_(False)


def grid(size: int) -> Tensor:
  axis = (2 * torch.arange(size, device=DEVICE) + 1) / size - 1
  return torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1).flatten(
    0, 1
  )


def moments(heatmaps: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
  weights = heatmaps.flatten(2).softmax(2)
  mean = weights @ points
  second = weights @ (points[..., None] * points[..., None, :]).flatten(-2)
  covariance = second - (mean[..., None] * mean[..., None, :]).flatten(-2)
  return mean, covariance + 1e-4 * torch.eye(2, device=DEVICE).flatten()


def distances(
  mean: Tensor, covariance: Tensor, size: int
) -> tuple[Tensor, Tensor]:
  x, y = (grid(size) - mean[:, :, None]).unbind(-1)
  xx, xy, _, yy = covariance[:, :, None].unbind(-1)
  determinant = xx * yy - xy * xy
  return (yy * x * x - 2 * xy * x * y + xx * y * y) / determinant, determinant


class Learner(nn.Module):
  """Its warp is affine, which spares it the spline's small cost."""

  def __init__(self, config, size, bfloat16: bool, compiled: bool):
    super().__init__()
    self.encoder, self.decoder = (
      Encoder(config.model, size),
      UNet(config.model.decoder_widths),
    )
    self.vgg = vgg() if config.loss.perceptual_weight else []
    # In evaluation mode, batch normalisation keeps its statistics.
    self.to(DEVICE, memory_format=torch.channels_last).eval()
    self.trained = [p for p in self.parameters() if p.requires_grad]
    self.optimizer = torch.optim.AdamW(self.trained, 1e-4, fused=True)
    self.autocast = lambda: torch.autocast(DEVICE, torch.bfloat16, bfloat16)
    if compiled:
      self.compile()

  def step(self, pairs: Tensor) -> Tensor:
    loss = self(pairs)
    self.optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(self.trained, 5.0)
    self.optimizer.step()
    return loss.detach()

  def forward(self, pairs: Tensor) -> Tensor:
    image, other = (pairs / 255).permute(1, 0, 4, 2, 3)
    count, size = len(image), image.shape[2]
    gains = 0.85 + 0.3 * torch.rand(2, count, 3, 1, 1, device=DEVICE)
    posed, warped = (image * gains).clamp(0, 1)
    warp = torch.eye(2, 3, device=DEVICE) + 0.1 * torch.randn(
      count, 2, 3, device=DEVICE
    )
    warped = F.grid_sample(
      warped, F.affine_grid(warp, image.shape, False), align_corners=False
    )
    views = torch.cat([posed, other, warped]).contiguous(
      memory_format=torch.channels_last
    )
    with self.autocast():
      heatmaps = self.encoder(views).chunk(3)
    points = grid(self.encoder.size)
    pose, others = (moments(h, points) for h in heatmaps[:2])
    back = moments(heatmaps[2], points @ warp[..., :2].mT + warp[:, None, :, 2])
    spread = ((pose[1] - back[1]).square().sum(-1) + 1e-6).sqrt()
    loss = 5 * F.mse_loss(pose[0], back[0]) + 0.1 * spread.mean()

    fields = [distances(*parts, size) for parts in (pose, others)]
    for view, (squared, determinant) in zip(
      (image, other), fields, strict=True
    ):
      strength = view.amax(1).flatten(1)
      mask = (strength / (strength.amax(1, True) + 0.02) - 0.2).clamp(0, 0.4)
      density = (
        -squared / 2 - determinant.log() / 2 - math.log(2 * math.pi)
      ).logsumexp(1)
      loss = (
        loss - 0.01 * ((mask * density).sum(1) / (mask.sum(1) + 1e-6)).mean()
      )
    colours = (-fields[1][0] / 2).softmax(2) @ other.flatten(2).mT
    coarse = (colours[..., None] * (-fields[0][0] / 2).exp()[:, :, None]).amax(
      1
    )
    with self.autocast():
      rebuilt = self.decoder(
        coarse.view(image.shape).contiguous(memory_format=torch.channels_last)
      )
      wanted, got = image, rebuilt
      for stage in self.vgg:
        wanted, got = stage(wanted), stage(got)
        loss = loss + 0.025 * F.mse_loss(got, wanted)
    near = (
      1
      / (1 + 100 * (grid(size) - pose[0].detach()[:, :, None]).square().sum(-1))
    ).sum(1)
    near = near.clamp(max=1) * (near > 0.2)
    errors = (image - rebuilt).square().mean(1).flatten(1)
    return loss + ((near * errors).sum(1) / near.sum(1)).mean()
