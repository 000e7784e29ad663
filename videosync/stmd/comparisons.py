"""The rows that `config.comparisons` adds: each is features and a scorer."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8
from ml_collections import ConfigDict

from train_lib import parallel
from videosync.stmd import backbones, baselines, heads, stage_one, tracking
from videosync.stmd.footage import Footage
from videosync.stmd.points import Points

NEED_POINTS = ("points", "points_encoded", "synnet_points")
NEED_RESNET = ("tcc", "lamv")


@dataclasses.dataclass(frozen=True)
class Row:
  """`step` is the paper's ds; `parts` are probed, if there are true points."""

  name: str
  scorer: type[heads.Scorer]
  features: list[np.ndarray]
  step: int = 1
  parts: list[np.ndarray] | None = None


@dataclasses.dataclass
class Run:
  """What the rows share, above all the one stage I."""

  config: ConfigDict
  workdir: Path
  footage: Footage
  first: stage_one.Initialised
  learned: tracking.LearnedParts
  points: Points
  resnet: tuple[backbones.ResNetSize, dict] | None

  def row(self, name: str, tracks: tracking.Tracks, kind: str = "") -> Row:
    scorer, feature = heads.KINDS[kind or self.config.head.kind]
    return Row(name, scorer, tracks[feature], parts=tracks["mean"])

  @functools.cached_property
  def regions(self) -> list[Float[np.ndarray, "T 5 C"]]:
    """A frozen ResNet's maxima over each frame, and over its four quarters."""
    assert self.resnet
    size, params = self.resnet
    resnet = backbones.ResNet(size, 32, parallel.compute_dtype())

    def pool(
      params: dict, frames: UInt8[Array, "B H W 3"]
    ) -> Float[Array, "B 5 C"]:
      x = resnet.apply({"params": params}, frames / 255).astype(jnp.float32)
      half = -(-x.shape[1] // 2)
      sides = (slice(half), slice(-half, None))
      areas = [x, *(x[:, rows, columns] for rows in sides for columns in sides)]
      return jnp.stack([area.max(axis=(1, 2)) for area in areas], axis=1)

    run = parallel.compile_inference(pool, rows_per_device=32)
    return self.footage.by_video(run(params, self.footage.read_all()))

  def reduced(
    self, features: list[np.ndarray]
  ) -> list[Float[np.ndarray, "T 64"]]:
    """Projects on the training frames' first principal components."""
    features = [x.reshape(len(x), -1) for x in features]
    train = np.concatenate(self.footage.timeline.training(features))
    train = train[:: 1 + len(train) // 1024]
    centre = train.mean(axis=0)
    axes = np.linalg.svd(train - centre, full_matrices=False)[2][:64]
    return [(x - centre) @ axes.T for x in features]


def earlier_epochs(config: ConfigDict) -> tuple[int, ...]:
  """The epochs of stage I whose tracks the "length" rows need."""
  wanted = {config.epochs // n for n in (8, 4, 2)} - {0}
  return tuple(sorted(wanted)) if "length" in config.comparisons else ()


def _untrained(run: Run) -> Iterator[Row]:
  model, params, _ = run.first
  tracks = tracking.track(model, params | model.first_memory(), run.footage)
  yield run.row("untrained", tracks)


def _paper_head(run: Run) -> Iterator[Row]:
  yield run.row("paper_head", run.learned.tracks, "positions")


def _length(run: Run) -> Iterator[Row]:
  for epoch, tracks in run.learned.earlier.items():
    yield run.row(f"epoch_{epoch}", tracks)


def _other_background(run: Run) -> Iterator[Row]:
  """The one row that needs a stage I of its own."""
  config = copy.deepcopy(run.config)
  subtract = (
    config.data.subtract_background
  ) = not run.footage.subtract_background
  footage = dataclasses.replace(run.footage, subtract_background=subtract)
  name = "background_subtracted" if subtract else "background_kept"
  learned = tracking.learn(
    config, footage, run.first, run.workdir, f"{name}_parts"
  )
  yield run.row(name, learned.tracks)


def _points(run: Run) -> Iterator[Row]:
  yield Row("points", heads.PositionHead, run.points.in_crop)


def _points_encoded(run: Run) -> Iterator[Row]:
  encoded = [baselines.positional_encoding(xy) for xy in run.points.in_crop]
  yield Row("points_encoded", heads.PositionHead, encoded)


def _tcc(run: Run) -> Iterator[Row]:
  features = run.reduced(run.regions)
  return (Row(f"tcc_ds{n}", baselines.TCC, features, n) for n in range(1, 5))


def _lamv(run: Run) -> Iterator[Row]:
  unit = [
    x / (np.linalg.norm(x, axis=-1, keepdims=True) + 1e-9) for x in run.regions
  ]
  features = run.reduced([x.sum(axis=1) for x in unit])  # R-MAC.
  return (Row(f"lamv_ds{n}", baselines.LAMV, features, n) for n in range(1, 5))


def _synnet_parts(run: Run) -> Iterator[Row]:
  tracks = zip(
    run.learned.tracks["mean"], run.learned.tracks["covariance"], strict=True
  )
  blobs = [
    np.concatenate([m, c.reshape(*m.shape[:2], 4)], -1) for m, c in tracks
  ]
  yield Row("synnet_parts", baselines.SynNet, blobs)


def _synnet_points(run: Run) -> Iterator[Row]:
  dots = [np.pad(xy, [(0, 0), (0, 0), (0, 4)]) for xy in run.points.in_crop]
  yield Row("synnet_points", baselines.SynNet, dots)


ROWS: dict[str, Callable[[Run], Iterator[Row]]] = {
  "untrained": _untrained,
  "paper_head": _paper_head,
  "length": _length,
  "background": _other_background,
  "points": _points,
  "points_encoded": _points_encoded,
  "tcc": _tcc,
  "lamv": _lamv,
  "synnet_parts": _synnet_parts,
  "synnet_points": _synnet_points,
}
