"""Which pairs of views to try: a few for each, so that time grows linearly."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from jaxtyping import Float

from input_pipeline import threads
from videosync.mosaic import views
from videosync.mosaic.features import Features
from videosync.mosaic.views import Homography, Points, View

Pair = tuple[int, int]  # The lower number first.
_NEAREST, _DIRECTIONS, _VOTERS = 4, 5, 400
_LEAST_OVERLAP = 0.08


def by_gps(pieces: Sequence[View]) -> set[Pair]:
  places = {
    i: view.photo.place for i, view in enumerate(pieces) if view.photo.place
  }
  # On a sphere, so that neither a pole nor the date line is special.
  north, east = np.radians(np.reshape(list(places.values()), (-1, 2))).T
  points = np.c_[
    np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
  ]
  if len(points) < 2:
    return set()
  points -= points.mean(axis=0)
  flat = points @ np.linalg.svd(points, full_matrices=False)[2][:2].T
  return _neighbours(list(places), flat)


def by_votes(votes: Float[np.ndarray, "N N"], most: int) -> set[Pair]:
  """Each view with the `most` others that have the most votes, if any."""
  best = np.argsort(-votes, axis=1, kind="stable")[:, :most].tolist()
  return {
    (min(i, j), max(i, j))
    for i, row in enumerate(best)
    for j in row
    if votes[i, j] > 0
  }


def count_votes(described: Sequence[Features]) -> Float[np.ndarray, "N N"]:
  """Counts the distinctive keypoints that each two views seem to share."""
  each = [features.descriptors[:_VOTERS] for features in described]
  owners = np.repeat(np.arange(len(each)), list(map(len, each)))
  votes = np.zeros((len(each), len(each)), np.float32)
  if len(owners) > 10:
    pooled = np.concatenate(each)
    cv2.setRNGSeed(0)
    index = cv2.flann.Index(pooled, {"algorithm": 1, "trees": 2})  # k-d trees.
    answers = threads.in_parallel(
      lambda own: index.knnSearch(own, 10, params={"checks": 32}),
      [own for own in each if len(own)],
    )
    found, squared = map(np.concatenate, zip(*answers, strict=True))
    # Where the tenth is about as near, the texture repeats.
    row, rank = np.nonzero(squared < 0.6 * squared[:, -1:])
    np.add.at(votes, (owners[row], owners[found[row, rank]]), 1)
  votes += votes.T + 0.5  # With no votes at all, a pair is still worth a try.
  np.fill_diagonal(votes, 0)
  return votes


def by_layout(
  pieces: Sequence[View], poses: Mapping[int, Homography]
) -> set[Pair]:
  """Neighbours that overlap, as the views now lie."""
  outlines = {
    i: views.transform(pose, pieces[i].corners()).astype(np.float32)
    for i, pose in poses.items()
  }
  centres = np.array([outline.mean(axis=0) for outline in outlines.values()])
  return {
    (i, j)
    for i, j in _neighbours(list(poses), centres)
    if cv2.intersectConvexConvex(outlines[i], outlines[j])[0]
    > _LEAST_OVERLAP * views.area(outlines[i])
  }


def _neighbours(numbers: list[int], points: Points) -> set[Pair]:
  """The nearest, and the nearest in each direction, for the next strips."""
  edges = []
  for number, point in zip(numbers, points, strict=True):
    away = (points - point) @ (1, 1j)
    order = np.argsort(np.abs(away), kind="stable")[1:]
    sectors = np.angle(away[order]) % (2 * np.pi) // (2 * np.pi / _DIRECTIONS)
    firsts = order[np.unique(sectors, return_index=True)[1]]
    edges += [(number, numbers[i]) for i in (*order[:_NEAREST], *firsts)]
  return {(min(edge), max(edge)) for edge in edges if edge[0] != edge[1]}
