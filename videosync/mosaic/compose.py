"""Paints placed views into one picture: exposure, seams, and then blending.

The first two are settled on a small sketch. Of each full view, only the part
that its seams enclose is warped, so the time follows the canvas's size.
"""

import dataclasses
import math

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from input_pipeline import threads, video
from input_pipeline.photos import Picture
from videosync.mosaic import canvas, views
from videosync.mosaic.canvas import Canvas
from videosync.mosaic.features import Features
from videosync.mosaic.registration import Registration
from videosync.mosaic.views import Homography

Mask = UInt8[np.ndarray, "H W"]
# A view's diagonal in the sketch, and how far a seam may stray from midway
# between two views, both in the sketch's pixels.
_SKETCH_DIAGONAL, _LEEWAY = 240, 12


@dataclasses.dataclass
class Patch:
  """A view in the sketch. `box` is where its arrays lie."""

  box: video.Region
  picture: Picture
  mask: Mask
  inwardness: Float[np.ndarray, "H W"]


def compose(placed: Registration, page: Canvas, progress: bool) -> Picture:
  step, patches = sketch(placed, page)
  gains = exposure_gains(patches)
  for patch, gain in zip(patches, gains, strict=True):
    patch.picture = brighten(patch.picture, gain)
  regions = _seams(patches)
  # Wide enough to hide a change of light, and no wider than the leeway.
  bands = int(np.clip(math.log2(step * _LEEWAY / 2), 2, 7))

  def paint(job: tuple) -> tuple[Picture, Mask, tuple[int, int]]:
    (number, pose), gain, ((left, top), region) = job
    view, onto = placed.described[number].view, page.from_plane @ pose
    outline = views.transform(onto, view.corners())
    corners = step * np.add([(0, 0), region.shape[::-1]], (left, top))
    box = page.box(corners, 2**bands)
    size = view.scaled(
      math.sqrt(views.area(outline) / math.prod(view.size)) * 1.1
    )
    pixels = canvas.warp(
      view.photo.pixels(size),
      onto @ view.to_unit(size),
      box,
      cv2.BORDER_REPLICATE,
    )
    enlarge = np.linalg.inv(_shrinking(step)) @ views.shift(left - 1, top - 1)
    # A little wider, so that no pixel falls between two regions.
    wider = cv2.dilate(np.pad(region, 1), np.ones((3, 3), np.uint8))
    mask = canvas.warp(wider, enlarge, box, cv2.BORDER_CONSTANT)
    return brighten(pixels, gain), mask & canvas.cover(outline, box), box[:2]

  blender = cv2.detail.MultiBandBlender(0, bands)
  blender.prepare((0, 0, *page.size))
  jobs = zip(placed.poses.items(), gains, regions, strict=True)
  seen = [job for job in jobs if job[2][1].any()]
  for part in threads.in_parallel(paint, seen, "Blending" if progress else ""):
    blender.feed(part[0].astype(np.int16), *part[1:])
  blended, _ = blender.blend(None, None)
  return blended.clip(0, 255, out=blended).astype(np.uint8)


def sketch(placed: Registration, page: Canvas) -> tuple[int, list[Patch]]:
  """Returns how many times smaller than `page` the sketch is, and its views."""
  own = [placed.described[number] for number in placed.poses]
  diagonal = np.median([math.hypot(*each.view.size) for each in own])
  step = max(1, round(page.scale * diagonal / _SKETCH_DIAGONAL))
  width, height = (math.ceil(n / step) for n in page.size)
  small = Canvas((width, height), _shrinking(step) @ page.from_plane, 1)

  def patch(features: Features, pose: Homography) -> Patch:
    view, onto = features.view, small.from_plane @ pose
    outline = views.transform(onto, view.corners())
    box, size = small.box(outline), features.thumbnail.shape[1::-1]
    picture, inwardness = (
      canvas.warp(x, onto @ view.to_unit(size), box, cv2.BORDER_REPLICATE)
      for x in (features.thumbnail, canvas.inwardness(size))
    )
    mask = canvas.cover(outline, box)
    return Patch(box, picture, mask, inwardness * (mask > 0))

  return step, list(map(patch, own, placed.poses.values()))


def exposure_gains(patches: list[Patch]) -> Float[np.ndarray, "N 3"]:
  """A gain for each view and colour, that makes overlaps agree."""
  compensator = cv2.detail.ChannelsCompensator(6)
  compensator.feed(
    [(p.box[0] // 3, p.box[1] // 3) for p in patches],
    [np.ascontiguousarray(p.picture[::3, ::3]) for p in patches],
    [np.ascontiguousarray(p.mask[::3, ::3]) for p in patches],
  )
  gains = np.array([gain.ravel()[:3] for gain in compensator.getMatGains()])
  gains /= np.median(gains, axis=0)
  # Few views are brightened, for that would burn out their highlights.
  return gains / np.quantile(gains.mean(axis=1), 0.8)


def brighten(picture: Picture, gain: Float[np.ndarray, "3"]) -> Picture:
  return cv2.transform(picture, np.diag(gain))


def _seams(patches: list[Patch]) -> list[tuple[tuple[int, int], Mask]]:
  """Returns the corner and the mask of each view's region.

  A place first goes to the view that looks most squarely down on it. Graph cuts
  then move the borders to where the views agree.
  """
  width, height = np.max(
    [np.add(p.box[:2], p.box[2:]) for p in patches], axis=0
  )
  best, owner = np.zeros((height, width)), np.full((height, width), -1)
  for number, patch in enumerate(patches):
    within = _slices(patch.box)
    owner[within][patch.inwardness > best[within]] = number
    best[within] = np.maximum(best[within], patch.inwardness)
  corners, pictures, masks = [], [], []
  reach = np.ones((2 * _LEEWAY + 1,) * 2, np.uint8)
  for number, patch in enumerate(patches):
    own = (owner[_slices(patch.box)] == number).astype(np.uint8)
    mask = cv2.dilate(255 * own, reach) & patch.mask
    box = cv2.boundingRect(mask) if mask.any() else (0, 0, 1, 1)
    corners.append((patch.box[0] + box[0], patch.box[1] + box[1]))
    pictures.append(patch.picture[_slices(box)].astype(np.float32))
    masks.append(cv2.UMat(mask[_slices(box)].copy()))
  cut = cv2.detail.GraphCutSeamFinder("COST_COLOR").find(
    pictures, corners, masks
  )
  return [
    (corner, mask.get()) for corner, mask in zip(corners, cut, strict=True)
  ]


def _slices(box: video.Region) -> tuple[slice, slice]:
  left, top, width, height = box
  return slice(top, top + height), slice(left, left + width)


def _shrinking(step: int) -> Homography:
  """From the canvas's pixels to the sketch's."""
  return (
    views.shift(-0.5, -0.5)
    @ np.diag([1 / step, 1 / step, 1])
    @ views.shift(0.5, 0.5)
  )
