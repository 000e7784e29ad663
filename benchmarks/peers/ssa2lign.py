"""SSA²lign's training step in PyTorch, with no wait for the device."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Learner(nn.Module):
  """A backbone with SSA²lign's heads, prototypes and optimiser."""

  def __init__(
    self,
    backbone: nn.Module,
    width: int,
    classes: int,
    sources: int,
    bfloat16: bool,
    compiled: bool,
  ):
    super().__init__()
    self.backbone, self.sources, self.bfloat16 = backbone, sources, bfloat16
    self.classifier = nn.Linear(width, classes)
    self.adversary = nn.Sequential(
      nn.Linear(width, 1024), nn.ReLU(), nn.Dropout(), nn.Linear(1024, classes)
    )
    for name, shape in (
      ("prototypes", [width]),
      ("sums", [width]),
      ("known", []),
      ("counts", []),
    ):
      self.register_buffer(name, torch.zeros(classes, *shape))
    self.to(DEVICE)
    self.trained = [p for p in self.parameters() if p.requires_grad]
    heads = [*self.classifier.parameters(), *self.adversary.parameters()]
    groups = [
      {"params": [p for p in backbone.parameters() if p.requires_grad]},
      {"params": heads, "lr": 0.05},
    ]
    self.optimizer = torch.optim.SGD(
      groups, 0.005, 0.9, weight_decay=1e-4, fused=True
    )
    self.mix = torch.distributions.Beta(
      *torch.full((2,), 0.3, device=DEVICE), validate_args=False
    )
    if compiled:
      backbone.compile()
    if compiled and DEVICE == "cuda":  # Only there do its small kernels count.
      self.loss = torch.compile(self.loss)

  def features(self, clips: Tensor) -> Tensor:
    with torch.autocast(DEVICE, torch.bfloat16, self.bfloat16):
      return self.backbone(clips.to(DEVICE, non_blocking=True))

  def step(self, clips: Tensor, labels: Tensor, progress: float) -> Tensor:
    strength = torch.full((), 0.1 * math.tanh(5 * progress), device=DEVICE)
    shares = self.mix.sample((len(labels), 1))
    labels = labels.to(DEVICE, non_blocking=True)
    loss = self.loss(self.features(clips), labels, shares, strength)
    self.optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(self.trained, 5.0)
    self.optimizer.step()
    return loss.detach()

  def loss(
    self, features: Tensor, labels: Tensor, shares: Tensor, strength: Tensor
  ) -> Tensor:
    n, logits = self.sources, self.classifier(features)
    errors = F.cross_entropy(logits, labels, reduction="none")
    loss = errors[:n].mean() + errors[n:].mean()

    attention = (1 + 1 / (errors[n:].detach() + 1e-6)).view(-1, 3)
    attention = (attention / attention.mean(1, True)).view(-1, 1)
    features = torch.cat([features[:n], attention * features[n:]])
    self.sums.index_add_(0, labels[n:], features[n:].detach())
    self.counts.index_add_(0, labels[n:], torch.ones_like(errors[n:]))
    squared = (features[:n] - self.prototypes[labels[:n]]).square().mean(1)
    loss = loss + (self.known[labels[:n]] * (squared + 1e-12).sqrt()).mean()

    log_p = logits[n:].log_softmax(1).unflatten(0, (-1, 3))
    wrong = log_p.argmax(2) != labels[n:].view(-1, 3)
    key = (1e3 * wrong - (log_p.exp() * log_p).sum(2)).argmin(1)
    log_key = log_p.detach().take_along_dim(key[:, None, None], 1)
    loss = loss + (log_key.exp() * (log_key - log_p)).sum() / (2 * len(key))

    partners = torch.rand(len(labels), device=DEVICE).argsort()
    soft = logits.detach().softmax(1)
    mixed, wanted = (x[partners].lerp(x, shares) for x in (features, soft))
    loss = loss + F.cross_entropy(self.classifier(mixed), wanted)

    opposed = features.detach() - strength * (features - features.detach())
    rival = self.adversary(opposed * features.shape[1] ** -0.5)
    errors = F.cross_entropy(rival, logits.argmax(1), reduction="none")
    disagree = -(1 - (-errors[n:]).exp() + 1e-6).clamp(max=1).log()
    return loss + 4 * errors[:n].mean() + disagree.mean()

  def end_of_epoch(self, warm: bool) -> None:
    seen = (self.counts > 0) & warm
    means = self.sums / self.counts.clamp(min=1)[:, None]
    self.prototypes.lerp_(means, (seen * (1 - 0.4 * self.known))[:, None])
    self.known.copy_(torch.maximum(self.known, seen))
    self.sums.zero_()
    self.counts.zero_()
