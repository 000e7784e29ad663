"""Splits takes by time, and lists the frames and clip pairs of each split."""

import dataclasses
import itertools
from typing import Self

import numpy as np
from jaxtyping import Int

from input_pipeline import sampling

SPLITS = ("train", "val", "test")
Pairs = Int[np.ndarray, "N 4"]  # Video A, video B, A's start and B's start.


@dataclasses.dataclass(frozen=True)
class Timeline:
  """The splits of each take, which follow one another and share no frame.

  Attributes:
    takes: the numbers of each take's videos.
    edges: for each take: 0, where validation starts, where the test starts,
      and its length.
    max_offset: K. A clip has 2K frames, so a pair spans up to 3K.
  """

  takes: list[list[int]]
  edges: Int[np.ndarray, "takes 4"]
  max_offset: int

  @classmethod
  def split(
    cls,
    takes: list[list[int]],
    lengths: list[int],
    val_fraction: float,
    test_fraction: float,
    max_offset: int,
  ) -> Self:
    """Held-out splits grow past their fraction if they must, to hold a pair."""
    edges = []
    for take in takes:
      length = lengths[take[0]]
      val, test = (
        max(3 * max_offset, round(f * length))
        for f in (val_fraction, test_fraction)
      )
      edges.append([0, length - test - val, length - test, length])
    return cls(takes, np.array(edges), max_offset)

  def downsampled(self, step: int) -> Self:
    """The same splits, for every `step`-th frame."""
    return dataclasses.replace(self, edges=-(-self.edges // step))

  def short_takes(self) -> list[list[int]]:
    """Those with a split that cannot hold a pair at the largest offset."""
    short = np.diff(self.edges).min(axis=1) < 3 * self.max_offset
    return list(itertools.compress(self.takes, short))

  def cameras(self) -> Int[np.ndarray, " videos"]:
    """Each video's place in its take, which is taken to name its camera."""
    places = {v: i for take in self.takes for i, v in enumerate(take)}
    return np.array([places[video] for video in sorted(places)])

  def frames(self, split: str) -> dict[int, range]:
    """Each video's frames in `split`."""
    i = SPLITS.index(split)
    return {
      video: range(*edges[i : i + 2])
      for take, edges in zip(self.takes, self.edges, strict=True)
      for video in take
    }

  def training(self, videos: list[np.ndarray]) -> list[np.ndarray]:
    """Cuts each video's rows down to its training frames."""
    frames = self.frames("train")
    return [rows[frames[video]] for video, rows in enumerate(videos)]

  def pairs(self, split: str) -> Pairs:
    """Every pair of clips from two cameras, at every offset up to K."""
    frames, k, parts = self.frames(split), self.max_offset, []
    for take in self.takes:
      starts = np.array(frames[take[0]][: 1 - 2 * k])
      others = starts[:, None] + np.arange(-k, k + 1)
      inside = (starts[0] <= others) & (others <= starts[-1])
      both = np.c_[starts[inside.nonzero()[0]], others[inside]]
      for cameras in itertools.combinations(take, 2):
        parts.append(np.c_[np.tile(cameras, (len(both), 1)), both])
    return np.concatenate(parts)

  def mismatched(self, count: int) -> Pairs:
    """Validation clips, each with an earlier one that is over K frames away."""
    rng, k = np.random.default_rng(0), self.max_offset
    pairs = rng.choice(self.pairs("val"), count)
    pairs[:, 3] = rng.integers(pairs[:, 2] - k)
    return pairs

  def views(self) -> Int[np.ndarray, "N 3"]:
    """Every training moment, as (video, other video, frame), both ways."""
    frames = self.frames("train")
    return np.concatenate([
      np.c_[np.tile(cameras, (len(frames[take[0]]), 1)), frames[take[0]]]
      for take in self.takes
      for cameras in itertools.permutations(take, 2)
    ])  # fmt: skip


def epoch_rows(
  rows: Int[np.ndarray, "N F"],
  steps: int,
  batch_size: int,
  seed: int,
  epoch: int,
) -> Int[np.ndarray, "steps B F"]:
  """Draws an epoch's batches from `rows`, repeating none before it must."""
  rng = np.random.default_rng([seed, epoch])
  chosen = sampling.shuffled_passes(rng, len(rows), steps * batch_size)
  return rows[chosen].reshape(steps, batch_size, -1)
