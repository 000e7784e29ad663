"""Finds where each view lies on a common plane, or why it has no place."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from input_pipeline import threads
from input_pipeline.errors import InputError, NoAnswerError, Problems
from videosync.mosaic import alignment, features, matching, pairs, views
from videosync.mosaic.features import Detector, Features
from videosync.mosaic.matching import Link
from videosync.mosaic.pairs import Pair
from videosync.mosaic.views import Homography, View

# A link is false if the others leave it this far out, and this many times as
# far as usual.
_CONTRADICTED, _TIMES_USUAL = 0.01, 10


@dataclasses.dataclass(frozen=True)
class Registration:
  """By each view's number, its pose or else the reason that it has none.

  `error` is the links' median, in unit coordinates.
  """

  described: list[Features]
  poses: dict[int, Homography]
  reasons: dict[int, str]
  error: float


def register(
  pieces: Sequence[View], detector: Detector, progress: bool = False
) -> Registration:
  described, count = _describe(pieces, detector, progress), len(pieces)
  links: dict[Pair, Link] = {}
  tried: set[Pair] = set()

  def attempt(candidates: Iterable[Pair]) -> bool:
    """Returns whether any new link was found."""
    new, before = sorted(set(candidates) - tried), len(links)
    tried.update(new)
    found = threads.in_parallel(
      lambda pair: matching.match(described[pair[0]], described[pair[1]]),
      new,
      "Matching" if progress else "",
    )
    links.update((p, link) for p, link in zip(new, found, strict=True) if link)
    return len(links) > before

  attempt(pairs.by_gps(pieces) | set(itertools.pairwise(range(count))))
  located, votes = all(view.photo.place for view in pieces), None
  if not located:
    votes = pairs.count_votes(described)
    attempt(pairs.by_votes(votes, 2))
  for most in (2, 4, 12):  # Clusters that are still apart get more tries.
    if (cluster := alignment.clusters(count, links)).any():
      votes = pairs.count_votes(described) if votes is None else votes
      attempt(pairs.by_votes(votes * (cluster[:, None] != cluster), most))

  poses, errors = _align_consistently(count, links)
  if attempt(pairs.by_layout(pieces, poses)):
    poses, errors = _align_consistently(count, links)
  flat = {
    i: x for i, x in poses.items() if views.is_plausible(x, pieces[i].corners())
  }
  if len(flat) < 2:
    raise NoAnswerError(
      f"no two of the {count} pictures overlap clearly enough to be joined"
    )
  linked = set(itertools.chain(*links))
  reasons = {
    i: _why_left_out(described[i], i in linked, i in poses)
    for i in range(count)
    if i not in flat
  }
  return Registration(described, flat, reasons, float(np.median(errors)))


def _describe(
  pieces: Sequence[View], detector: Detector, progress: bool
) -> list[Features]:
  def describe(view: View) -> Features | InputError:
    try:
      picture = view.photo.pixels(features.working_size(view))
      return features.describe(view, picture, detector)
    except InputError as error:  # Such as a photo that is cut short.
      return error

  each = list(
    threads.in_parallel(describe, pieces, "Reading" if progress else "")
  )
  Problems(str(x) for x in each if isinstance(x, InputError)).raise_if_any()
  return [x for x in each if isinstance(x, Features)]


def _align_consistently(
  count: int, links: dict[Pair, Link]
) -> tuple[dict[int, Homography], list[float]]:
  """Aligns, deleting from `links` those that the rest contradict."""
  while True:
    poses, errors = alignment.align(count, links)
    usual = float(np.median(list(errors.values()) or [0]))
    most = max(_CONTRADICTED, _TIMES_USUAL * usual)
    false = [pair for pair, error in errors.items() if error > most]
    if not false:
      return poses, list(errors.values())
    for pair in false:
      del links[pair]


def _why_left_out(described: Features, linked: bool, posed: bool) -> str:
  if posed:
    return "it looks too far to the side to lie on the mosaic's plane"
  if linked:
    return "it has no firm match in the largest group of pictures"
  if len(described.keypoints) < 20:
    return "it shows too little detail to be matched"
  return "it overlaps no other picture"
