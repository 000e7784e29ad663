"""One homography for each view, from all the links at once.

Errors are measured in the views and not on the canvas, so shrinking gains
nothing. A prior holds each view near a similarity of the common scale, as
firmly as the flight's own spread warrants: that stops perspective from adding
up along a strip.
"""

from collections.abc import Mapping

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg
from jaxtyping import Float, Int

from videosync.mosaic.matching import Link
from videosync.mosaic.pairs import Pair
from videosync.mosaic.views import Homography

Poses = Float[np.ndarray, "N 3 3"]
_MATCHES = 120  # A link's most.
# Relief and the lens move neighbouring matches alike: they count as this many.
_INDEPENDENT = 20
_FINEST = 5e-5
_POLISHES = 6  # Steps once the loss is as narrow as the noise.
_USUAL_SPREAD = np.array([0.02, 0.02, 0.03, 0.03, 0.1])  # See `_distortions`.
_BASIS = np.eye(9)[:8].reshape(8, 3, 3)


def clusters(count: int, links: Mapping[Pair, Link]) -> Int[np.ndarray, " N"]:
  """Gives views that are firmly linked, directly or not, the same number."""
  return scipy.sparse.csgraph.connected_components(_costs(count, links))[1]


def align(
  count: int, links: Mapping[Pair, Link]
) -> tuple[dict[int, Homography], dict[Pair, float]]:
  """Places the largest cluster. Returns its poses, and its links' errors.

  A pose takes unit coordinates to a common plane of about the same scale.
  """
  cluster = clusters(count, links)
  members = np.flatnonzero(cluster == np.bincount(cluster).argmax()).tolist()
  if len(members) < 2:
    return {}, {}
  place = {view: number for number, view in enumerate(members)}
  own = {
    p: link for p, link in links.items() if p[0] in place and p[1] in place
  }
  renumbered = {(place[a], place[b]): link for (a, b), link in own.items()}
  poses, errors = _adjust(_along_tree(len(members), renumbered), renumbered)
  return dict(zip(members, poses, strict=True)), dict(
    zip(own, errors, strict=True)
  )


def _costs(count: int, links: Mapping[Pair, Link]) -> scipy.sparse.csr_array:
  costs = scipy.sparse.dok_array((count, count))
  for pair, link in links.items():
    if link.is_firm:
      costs[pair] = 1 / ((link.keypoints + 1) * link.share)
  return costs.tocsr()


def _along_tree(count: int, links: Mapping[Pair, Link]) -> Poses:
  """Chains similarities along the strongest links."""
  tree = scipy.sparse.csgraph.minimum_spanning_tree(_costs(count, links))
  order, parents = scipy.sparse.csgraph.breadth_first_order(tree, 0, False)
  poses = np.tile(np.eye(3), (count, 1, 1))
  for view in order[1:]:
    parent = parents[view]
    link = links[min(view, parent), max(view, parent)]
    ends = [points @ (1, 1j) for points in (link.first, link.second)]
    ours, theirs = ends if view < parent else ends[::-1]
    turn, move = np.polyfit(ours, theirs, 1)
    step = [
      [turn.real, -turn.imag, move.real],
      [turn.imag, turn.real, move.imag],
    ]
    poses[view] = poses[parent] @ [*step, [0, 0, 1]]
  return poses


def _adjust(
  poses: Poses, links: Mapping[Pair, Link]
) -> tuple[Poses, Float[np.ndarray, " P"]]:
  """Gauss-Newton under Cauchy's loss, whose width shrinks to the noise.

  While it is wide, long loops close. As it narrows, false links lose weight.
  """
  pairs = np.array(list(links))
  first, second = (
    np.array([_evenly(getattr(link, side)) for link in links.values()])
    for side in ("first", "second")
  )
  first = np.insert(first, 2, 1, axis=2)
  counts = np.array([len(link.first) for link in links.values()])
  worth = np.minimum(counts, _INDEPENDENT) / _MATCHES
  width, spread, left = 0.1, _USUAL_SPREAD, _POLISHES
  while left:
    between = np.linalg.solve(poses[pairs[:, 1]], poses[pairs[:, 0]])
    moved = first @ between.mT
    misses = moved[..., :2] / moved[..., 2:] - second
    errors = np.linalg.norm(misses, axis=2)
    noise = max(_FINEST, float(np.median(errors)))
    settled, width = not width / 3 > noise, max(width / 3, noise)
    distortions = _distortions(poses)
    if settled:
      squares = np.mean(distortions**2, axis=0)
      spread = np.sqrt((squares + squares[[1, 0, 3, 2, 4]]) / 2) + 1e-4
    weights = worth[:, None] * (moved[..., 2] > 0) / (width**2 + errors**2)
    parts = np.array_split(np.arange(len(pairs)), len(pairs) // 256 + 1)
    blocks = np.concatenate([
      _link_blocks(between[i], first[i], moved[i], misses[i], weights[i])
      for i in parts
    ])  # fmt: skip
    nudged = _distortions(poses[:, None] @ (np.eye(3) + 1e-6 * _BASIS))
    slopes = (nudged - distortions[:, None]).mT / 1e-6
    prior = np.dstack([slopes, distortions]) / spread[:, None]
    step = _solve(pairs, blocks, prior.mT @ prior)
    poses = poses @ (np.eye(3) + np.tensordot(step, _BASIS, 1))
    poses /= poses[:, 2:, 2:]
    left -= settled
  return poses, np.median(errors, axis=1)


def _evenly(points: Float[np.ndarray, "M 2"]) -> Float[np.ndarray, "K 2"]:
  return points[np.arange(_MATCHES) * len(points) // _MATCHES]


def _distortions(
  poses: Float[np.ndarray, "*N 3 3"],
) -> Float[np.ndarray, "*N 5"]:
  """At each view's middle: two of stretch, two of tilt, and log scale."""
  poses = poses / poses[..., 2:, 2:]
  local = poses[..., :2, :2] - poses[..., :2, 2:] * poses[..., 2:, :2]
  (a, b), (c, d) = np.moveaxis(local, (-2, -1), (0, 1))
  scale = np.hypot(a + d, c - b)
  tilt = np.moveaxis(poses[..., 2, :2], -1, 0)
  return np.stack(
    [(a - d) / scale, (b + c) / scale, *tilt, np.log(scale / 2)], -1
  )


def _link_blocks(
  between: Float[np.ndarray, "P 3 3"],
  first: Float[np.ndarray, "P K 3"],
  moved: Float[np.ndarray, "P K 3"],
  misses: Float[np.ndarray, "P K 2"],
  weights: Float[np.ndarray, "P K"],
) -> Float[np.ndarray, "P 17 17"]:
  """[J r]ᵀ W [J r], for steps that multiply both poses from the right."""
  project = np.zeros((*weights.shape, 2, 3))
  project[..., :2] = np.eye(2)
  project[..., 2] = -moved[..., :2] / moved[..., 2:]
  project /= moved[..., 2, None, None]
  flat = project.reshape(len(project), -1, 3)
  columns = [
    (outer[..., None] * inner[:, :, None, None]).reshape(*misses.shape, 9)[
      ..., :8
    ]
    for outer, inner in (
      ((flat @ between).reshape(project.shape), first),
      (-project, moved),
    )
  ]
  rows = np.concatenate([*columns, misses[..., None]], axis=-1)
  rows = (rows * np.sqrt(weights)[..., None, None]).reshape(len(rows), -1, 17)
  return rows.mT @ rows


def _solve(
  pairs: Int[np.ndarray, "P 2"],
  links: Float[np.ndarray, "P 17 17"],
  priors: Float[np.ndarray, "N 9 9"],
) -> Float[np.ndarray, "N 8"]:
  """Adds up blocks whose last column is the gradient, and returns the step."""
  size = 8 * len(priors)
  own = np.arange(size).reshape(-1, 8)
  # Nothing fixes where the whole lies, or how it is turned: damping does.
  normal, gradient = 1e-2 * scipy.sparse.eye_array(size), np.zeros(size)
  for blocks, places in ((links, own[pairs].reshape(-1, 16)), (priors, own)):
    rows, columns = np.broadcast_arrays(places[:, :, None], places[:, None])
    entries = (blocks[:, :-1, :-1].ravel(), (rows.ravel(), columns.ravel()))
    normal = normal + scipy.sparse.coo_array(entries, (size, size))
    np.add.at(gradient, places, blocks[:, :-1, -1])
  return scipy.sparse.linalg.spsolve(normal.tocsc(), -gradient).reshape(-1, 8)
