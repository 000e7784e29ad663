"""Finds where each view lies on a common plane, or why it has no place."""

import dataclasses
import itertools
from collections.abc import Sequence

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


class _Search:
  """The links found so far. No pair is tried twice on the same features."""

  def __init__(
    self, pieces: Sequence[View], detector: Detector, progress: bool
  ):
    self._pieces, self._detector, self._progress = pieces, detector, progress
    self.described = _describe(
      pieces, detector, features.COARSE_PIXELS, progress
    )
    self.links: dict[Pair, Link] = {}
    self._tried: set[Pair] = set()

  def connect(self) -> None:
    """Tries likely pairs, and then ever harder to join what is still apart."""
    count = len(self._pieces)
    likely = pairs.by_gps(self._pieces) | set(itertools.pairwise(range(count)))
    self.attempt(likely)
    if not self._clusters().any():
      return
    votes = pairs.count_votes(self.described)
    self.attempt(pairs.by_votes(votes, 2))
    for most in (2, 4, 12):
      cluster = self._clusters()
      self.attempt(pairs.by_votes(votes * (cluster[:, None] != cluster), most))
    cluster = self._clusters()
    outside = cluster[:, None] != np.bincount(cluster).argmax()
    again = pairs.by_votes(votes * outside * (cluster[:, None] != cluster), 4)
    self._look_closer(
      again | {(a, b) for a, b in likely if cluster[a] != cluster[b]}
    )

  def attempt(self, candidates: set[Pair]) -> bool:
    """Returns whether any link was found."""
    new = sorted(candidates - self._tried)
    self._tried.update(new)
    matched = threads.in_parallel(
      lambda pair: matching.match(*(self.described[i] for i in pair)),
      new,
      "Matching" if self._progress else "",
    )
    found = {p: link for p, link in zip(new, matched, strict=True) if link}
    self.links |= found
    return bool(found)

  def _look_closer(self, candidates: set[Pair]) -> None:
    numbers = sorted(set(itertools.chain(*candidates)))
    pieces = [self._pieces[number] for number in numbers]
    finer = _describe(
      pieces, self._detector, features.FINE_PIXELS, self._progress
    )
    for number, each in zip(numbers, finer, strict=True):
      self.described[number] = each
    self._tried -= candidates
    self.attempt(candidates)

  def _clusters(self) -> np.ndarray:
    return alignment.clusters(len(self._pieces), self.links)


def register(
  pieces: Sequence[View], detector: Detector, progress: bool = False
) -> Registration:
  search, count = _Search(pieces, detector, progress), len(pieces)
  search.connect()
  described, links = search.described, search.links
  poses, errors = _align_consistently(count, links)
  # Each round closes loops, which brings farther neighbours into place.
  while search.attempt(pairs.by_layout(pieces, poses)):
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
  pieces: Sequence[View], detector: Detector, pixels: float, progress: bool
) -> list[Features]:
  def describe(view: View) -> Features | InputError:
    try:
      picture = view.photo.pixels(features.working_size(view))
      return features.describe(view, picture, detector, pixels)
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
