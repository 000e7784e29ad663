"""Which frames of which videos a run sees: a pure function of its seed."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Int

SOURCE, TARGET = 0, 1
# A spread snippet leaves out 0 to 3 twentieths of its video at each end.
_TRIMS, _PARTS = 4, 20


@dataclasses.dataclass(frozen=True)
class BatchPlan:
  """One global batch: source snippets, then each target video's snippets.

  Attributes:
    source_videos: one snippet is drawn from each.
    target_videos: `snippets` are drawn from each.
    snippets: r in the paper.
    frames: m, a snippet's length.
    stride: the step between a snippet's frames; 0 spreads them over the video.
    gap: m̂, the least distance between the starts of one video's snippets.
    stochastic: if false, target snippets follow one another from the first
      frame, and never change.
    spatial_augmentation: gives each target snippet a random crop.
    ways: if set, each source batch is an episode of that many classes.
  """

  source_videos: int
  target_videos: int
  snippets: int
  frames: int
  stride: int
  gap: int
  stochastic: bool
  spatial_augmentation: bool = False
  ways: int = 0

  @property
  def size(self) -> int:
    return self.source_videos + self.target_videos * self.snippets

  @property
  def span(self) -> int:
    return (self.frames - 1) * self.stride + 1

  def steps_per_epoch(self, source_count: int) -> int:
    """An epoch is one pass over the source, with its last batch filled up."""
    return math.ceil(source_count / self.source_videos)

  def starts(self, length: int) -> int:
    """How many different snippets a video has."""
    return max(1, length - self.span + 1) if self.stride else _TRIMS**2

  def snippet_frames(self, start: int, length: int) -> Int[np.ndarray, " T"]:
    if not self.stride:
      head, tail = (n * length // _PARTS for n in divmod(start, _TRIMS))
      return head + uniform_frames(length - head - tail, self.frames)
    if length < self.span:
      return uniform_frames(length, self.frames)
    return start + self.stride * np.arange(self.frames)


def epoch_rows(
  plan: BatchPlan,
  seed: int,
  epoch: int,
  source_lengths: Sequence[int],
  target_lengths: Sequence[int],
  source_labels: Int[np.ndarray, " N"] | None = None,
) -> Int[np.ndarray, "steps B 3"]:
  """The Stochastic Sampling Augmentation, as (domain, video, start) rows.

  Only episodes need `source_labels`.
  """
  steps = plan.steps_per_epoch(len(source_lengths))
  streams = [
    (SOURCE, source_lengths, plan.source_videos, 1),
    (TARGET, target_lengths, plan.target_videos, plan.snippets),
  ]
  parts = []
  for domain, lengths, videos, snippets in streams:
    rng = np.random.default_rng([seed, epoch, domain])
    unused = [np.ones(plan.starts(n), bool) for n in lengths]
    order, rows = shuffled_passes(rng, len(lengths), steps * videos), []
    if domain == SOURCE and plan.ways and source_labels is not None:
      order = np.concatenate(
        [_episode(rng, source_labels, plan.ways, videos) for _ in range(steps)]
      )
    for video in order:
      if domain == SOURCE or plan.stochastic:
        starts = draw_starts(rng, unused[video], snippets, plan.gap)
      else:
        gap = _fitting_gap(len(unused[video]), snippets, plan.span)
        starts = [gap * i for i in range(snippets)]
      rows += [(domain, video, start) for start in starts]
    parts.append(np.array(rows, int).reshape(steps, videos * snippets, 3))
  return np.concatenate(parts, axis=1)


def shuffled_passes(
  rng: np.random.Generator, items: int, count: int
) -> Int[np.ndarray, " count"]:
  """Returns `count` indices that visit every item before any comes again."""
  passes = [rng.permutation(items) for _ in range(0, count, max(items, 1))]
  return np.array(passes, int).ravel()[:count]


def _episode(
  rng: np.random.Generator, labels: Int[np.ndarray, " N"], ways: int, size: int
) -> Int[np.ndarray, " size"]:
  """Draws `size` videos, as evenly as can be from `ways` random classes."""
  classes = rng.permutation(np.unique(labels))[:ways]
  drawn = []
  for place, label in enumerate(classes):
    members = np.flatnonzero(labels == label)
    count = len(range(place, size, len(classes)))
    drawn.append(members[shuffled_passes(rng, len(members), count)])
  return np.concatenate(drawn)


def draw_starts(
  rng: np.random.Generator,
  unused: Bool[np.ndarray, " starts"],
  count: int,
  gap: int,
) -> list[int]:
  """Draws `count` unused starts at least `gap` apart, and marks them used.

  Every valid draw is equally likely. When none remains, all starts become
  unused again. A short video narrows the gap, and at last repeats starts.
  """
  total = len(unused)
  if total < count:
    return sorted(shuffled_passes(rng, total, count).tolist())
  gap = max(1, _fitting_gap(total, count, gap))
  # ways[k][i] counts the draws of k + 1 starts whose first is i.
  ways = [unused.astype(float)]
  for _ in range(count - 1):
    from_here_on = np.cumsum(ways[-1][::-1])[::-1]
    ways.append(unused * np.append(from_here_on[gap:], np.zeros(gap)))
  if not ways[-1].any():
    unused[:] = True
    return draw_starts(rng, unused, count, gap)
  starts, earliest = [], 0
  for weights in reversed(ways):
    weights = weights[earliest:]
    start = earliest + int(rng.choice(len(weights), p=weights / weights.sum()))
    starts.append(start)
    earliest = start + gap
  unused[starts] = False
  return starts


def _fitting_gap(starts: int, count: int, gap: int) -> int:
  return min(gap, (starts - 1) // max(1, count - 1))


def uniform_frames(length: int, count: int) -> Int[np.ndarray, " count"]:
  """Returns the middle frames of `count` equal parts of a video."""
  return (2 * np.arange(count) + 1) * length // (2 * count)
