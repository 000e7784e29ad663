"""Matches two views: roughly by descriptors, then finely by tracking."""

import dataclasses

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from videosync.mosaic import views
from videosync.mosaic.features import Features
from videosync.mosaic.views import Homography, Points

_LEAST_KEYPOINTS, _LEAST_TRACKED, _MOST_TRACKED = 7, 12, 300
_RATIO = 0.8  # Lowe's, of the nearest descriptor's distance to the next.
_TOLERANCE = 0.012  # Generous, for trees and hills are off the plane.
_PATCH, _ALIKE = 15, 0.7  # Its side, and the correlation of a true match.


@dataclasses.dataclass(frozen=True)
class Link:
  """The same places in two views, in each one's unit coordinates.

  `share` is how many of the keypoints in their overlap were tracked, and
  `keypoints` how many matched by their descriptors.
  """

  first: Points
  second: Points
  share: float
  keypoints: int = 0

  @property
  def is_firm(self) -> bool:
    """Any other link may be a crop row out: it refines a place, and gives none.

    Over trees few keypoints are tracked, and in a sliver few are matched.
    """
    return self.keypoints >= 16 or self.share >= 0.6

  def homography(self) -> Homography | None:
    """From the first view to the second."""
    return cv2.findHomography(
      self.first, self.second, cv2.RANSAC, _TOLERANCE / 4
    )[0]


def match(a: Features, b: Features) -> Link | None:
  guess, keypoints = _by_keypoints(a, b) or (None, 0)
  link = None if guess is None else by_tracking(a, b, guess)
  return link and dataclasses.replace(link, keypoints=keypoints)


def _by_keypoints(a: Features, b: Features) -> tuple[Homography, int] | None:
  if min(len(a.keypoints), len(b.keypoints)) < _LEAST_KEYPOINTS:
    return None
  likeness, rows = a.descriptors @ b.descriptors.T, np.arange(len(a.keypoints))
  nearest = likeness.argmax(axis=1)
  best = likeness[rows, nearest]
  mutual = likeness.max(axis=0)[nearest] == best
  likeness[rows, nearest] = -1
  kept = mutual & (1 - best < _RATIO**2 * (1 - likeness.max(axis=1)))
  if kept.sum() < _LEAST_KEYPOINTS:
    return None
  ours, theirs = a.keypoints[kept], b.keypoints[nearest[kept]]
  # Two points fix a similarity, so it is found among many false matches.
  rough, near = cv2.estimateAffinePartial2D(
    ours, theirs, ransacReprojThreshold=5 * _TOLERANCE
  )
  if rough is None or near.sum() < _LEAST_KEYPOINTS:
    return None
  guess = np.vstack([rough, (0, 0, 1)])
  if near.sum() >= 3 * _LEAST_KEYPOINTS:  # Enough for perspective too.
    guess = cv2.findHomography(ours, theirs, cv2.RANSAC, _TOLERANCE)[0]
  plausible = guess is not None and views.is_plausible(guess, a.view.corners())
  return (guess, int(near.sum())) if plausible else None


def by_tracking(a: Features, b: Features, guess: Homography) -> Link | None:
  """Finds a's keypoints in b, near where `guess` (a to b) puts them.

  This is some ten times as exact as matching, and tests the whole overlap.
  """
  a_to_b = np.linalg.inv(b.to_unit()) @ guess @ a.to_unit()
  places = views.transform(np.linalg.inv(a.to_unit()), a.keypoints).round()
  inside = _within(views.transform(a_to_b, places), b.texture)
  points = np.unique(places[inside & _within(places, a.texture)], axis=0)
  points = points[:: len(points) // _MOST_TRACKED + 1]
  if len(points) < _LEAST_TRACKED:
    return None
  # Only the overlap is looked at, with b warped to lie as a does.
  left, top = np.maximum(points.min(axis=0) - 2 * _PATCH, 0).astype(int)
  right, bottom = (points.max(axis=0) + 2 * _PATCH).astype(int)
  ours, a_to_b = (
    a.texture[top:bottom, left:right],
    a_to_b @ views.shift(left, top),
  )
  theirs = cv2.warpPerspective(
    b.texture,
    a_to_b,
    ours.shape[::-1],
    flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
    borderValue=(128,),
  )
  starts = (points - (left, top)).astype(np.float32)
  ends, _, _ = cv2.calcOpticalFlowPyrLK(
    ours, theirs, starts, starts.copy(), winSize=(_PATCH, _PATCH), maxLevel=2,
    criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02),
  )  # fmt: skip
  ends = ends.reshape(-1, 2)
  correlation = (_patches(ours, starts) * _patches(theirs, ends)).sum(axis=1)
  found = views.transform(a_to_b, ends)
  alike = (correlation > _ALIKE) & _within(found, b.texture)
  if alike.sum() < _LEAST_TRACKED:
    return None
  return Link(
    views.transform(a.to_unit(), points[alike]),
    views.transform(b.to_unit(), found[alike]),
    float(alike.mean()),
  )


def _within(points: Points, texture: UInt8[np.ndarray, "H W"]) -> np.ndarray:
  far = np.array(texture.shape[::-1]) - _PATCH
  return ((points >= _PATCH) & (points < far)).all(axis=1)


def _patches(
  texture: UInt8[np.ndarray, "H W"], centres: Points
) -> Float[np.ndarray, "N P"]:
  """Each has a mean of 0 and a length of 1."""
  around = np.indices((_PATCH, _PATCH)).reshape(2, -1).T - _PATCH // 2
  places = (centres[:, None] + around).astype(np.float32)
  patches = np.float32(cv2.remap(texture, places, None, cv2.INTER_LINEAR))
  patches -= patches.mean(axis=1, keepdims=True)
  return patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-6)
