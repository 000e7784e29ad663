"""Batches of tokens for one run, or for several that share their source."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int

from fsvda.data import Task
from fsvda.trunk_cache import Snippet, TrunkCache
from input_pipeline import batches, frames, sampling
from train_lib import parallel


def token_batches(
  runs: Sequence[tuple[Task, sampling.BatchPlan]],
  cache: TrunkCache,
  seed: int,
  epochs: int,
  first_step: int,
) -> Iterator[list[dict]]:
  """Yields, for each step, every run's batch of "tokens" and "labels".

  The runs must have one source and draw from it alike. A snippet is then
  decoded and put through the trunk once, however many of them want it.
  """
  first_task, first_plan = runs[0]
  shared, source = first_plan.source_videos, first_task.splits["source"]
  # Snippets of a large source seldom recur, and would crowd the target out.
  keep_source = (
    sum(map(first_plan.starts, source.videos.lengths)) <= 2 * cache.capacity
  )
  ends = np.cumsum([shared] + [plan.size - shared for _, plan in runs])
  own = [
    parallel.own_rows(np.r_[:shared, a:b]) for a, b in itertools.pairwise(ends)
  ]
  read_here = np.unique(np.concatenate(own))
  columns = [np.searchsorted(read_here, each) for each in own]

  def rows_of_epoch(epoch: int) -> Int[np.ndarray, "steps N 5"]:
    """Each row is a run, a domain, a video, a start and a crop's seed."""
    parts = []
    for number, (task, plan) in enumerate(runs):
      rows = sampling.epoch_rows(
        plan, seed, epoch, *task.lengths(), source.labels
      )
      crops = np.random.default_rng([seed, epoch, 2]).integers(
        1 << 31, size=rows.shape[:2]
      )
      rows = np.dstack([np.full_like(crops, number), rows, crops])
      parts.append(rows[:, shared if number else 0 :])
    return np.concatenate(parts, axis=1)[:, read_here]

  def load(row: Int[np.ndarray, "5"]) -> tuple[Snippet, np.int32]:
    number, domain, video, start, crop = row
    task, plan = runs[number]
    split = task.domains()[domain]
    chosen = plan.snippet_frames(start, split.videos.lengths[video])
    key = (split.videos.keys[video], *chosen.tolist())
    if plan.spatial_augmentation and domain == sampling.TARGET:
      cropped = frames.random_crop(split.videos.read(video, chosen), crop)
      return Snippet((key, crop), cropped, keep=False), split.labels[video]
    clip = None if key in cache else split.videos.read(video, chosen)
    keep = keep_source or domain == sampling.TARGET
    return Snippet(key, clip, keep), split.labels[video]

  def plan(examples: list[tuple[Snippet, np.int32]]) -> tuple:
    snippets, labels = zip(*examples, strict=True)
    return cache.plan(snippets), np.array(labels)

  for request, labels in batches.for_training(
    rows_of_epoch, load, plan, epochs, first_step
  ):
    cache.fill(request)
    yield [
      {
        "tokens": cache.tokens(request.slots[each]),
        "labels": parallel.shard(labels[each]),
      }
      for each in columns
    ]
