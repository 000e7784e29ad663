"""An STMD run's report, and the pictures in it. All show test frames."""

import itertools

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from train_lib import report
from videosync.stmd import metrics, stage_two
from videosync.stmd.comparisons import Row, Run


def write_report(
  run: Run, main: Row, fit: stage_two.Fit, results: dict
) -> None:
  page = report.Report(run.workdir, "Synchronisation by STMD")
  k = fit.scorer.max_offset
  page.text(
    f"{results['pairs']} test pairs: every two clips of {2 * k} frames at "
    f"{results['fps']:.4g} fps from two cameras, up to {k} frames apart. dk is "
    "the share answered within k frames, and SynError the mean miss. Test "
    "frames come last in each video, and nothing was fitted or chosen on them."
  )
  header, *rows = metrics.table(results)
  page.table(header, rows)
  page.picture("cmc", _cmc(results))
  page.heading("Parts")
  page.picture("parts", _parts(run))
  page.picture("reconstructions", _reconstructions(run))
  page.heading("Matching")
  page.picture("similarity", _similarity(run, main, fit))
  if (fit.predicted != fit.truth).any():
    page.heading("Worst failures")
    page.picture("failures", _failures(run, fit))
  for stage, history in (("I", run.learned.history), ("II", fit.history)):
    page.heading(f"Training of stage {stage}")
    page.picture(f"curves_{stage}", report.curves(history))
  page.save()


def _panels(rows: int, columns: int) -> tuple[Figure, np.ndarray]:
  figure = Figure((1.9 * columns, 1.95 * rows), layout="constrained")
  return figure, figure.subplots(rows, columns, squeeze=False)


def _show(axes: Axes, image: np.ndarray, title: str = "") -> None:
  axes.imshow(image, extent=(-1, 1, 1, -1))
  axes.set(xticks=[], yticks=[])
  axes.set_title(title, fontsize=9, parse_math=False)


def _name(run: Run, video: int, frame: int) -> str:
  path = run.footage.videos.clips[video].path
  return f"{path.stem[-12:]}, frame {frame * run.footage.stride}"


def _sample(run: Run, count: int) -> tuple[list[int], np.ndarray]:
  """Returns up to four cameras of the first take, and some test frames."""
  take = run.footage.timeline.takes[0][:4]
  test = run.footage.timeline.frames("test")[take[0]]
  return take, np.linspace(test[0], test[-1], count).astype(int)


def _cmc(results: dict) -> Figure:
  figure = Figure((8, 4.5), layout="constrained")
  axes = figure.add_subplot(xlabel="k (frames)", ylabel="pairs within k (%)")
  styles = itertools.product(["-", "--", ":"], range(10))
  rows = {"stmd": results, **results["comparisons"]}
  for (name, row), (line, colour) in zip(rows.items(), styles, strict=False):
    axes.plot(100 * np.array(row["cmc"][:11]), f"C{colour}.{line}", label=name)
  axes.locator_params("x", integer=True)
  figure.legend(loc="outside right upper", fontsize=8)
  return figure


def _parts(run: Run) -> Figure:
  videos, frames = _sample(run, 5)
  figure, panels = _panels(len(videos), len(frames))
  tracks = run.learned.tracks
  for axes, (video, frame) in zip(
    panels.flat, itertools.product(videos, frames), strict=True
  ):
    _show(axes, run.footage.raw(video, frame), _name(run, video, frame))
    for part, mean in enumerate(tracks["mean"][video][frame]):
      variances, ways = np.linalg.eigh(tracks["covariance"][video][frame, part])
      angle = np.degrees(np.arctan2(ways[1, 0], ways[0, 0]))
      width, height = 2 * np.sqrt(variances)
      axes.add_artist(
        Ellipse(mean, width, height, angle=angle, fill=False, color=f"C{part}")
      )
      axes.plot(*mean, "o", color=f"C{part}", ms=3, mec="white", mew=0.5)
  return figure


def _reconstructions(run: Run) -> Figure:
  videos, frames = _sample(run, 3)
  model, params = run.learned.model, run.learned.weights
  image, other = (
    np.stack([run.footage.read(v, f) for f in frames]) for v in videos[:2]
  )
  coarse, rebuilt = jax.jit(model.swap)(params, image, other)
  columns = {
    "positions from": image / 255,
    "colours from": other / 255,
    "rendered parts": coarse,
    "reconstruction": rebuilt,
  }
  gain = 255 / max(1, image.max(), other.max())  # Differences are often faint.
  figure, panels = _panels(len(frames), len(columns))
  for column, (title, images) in zip(panels.T, columns.items(), strict=True):
    for axes, picture in zip(column, images, strict=True):
      _show(
        axes, np.clip(gain * picture, 0, 1), title if axes is column[0] else ""
      )
  return figure


def _similarity(run: Run, main: Row, fit: stage_two.Fit) -> Figure:
  offset = fit.scorer.max_offset // 2
  candidates = np.flatnonzero(fit.truth == offset)
  pair = candidates[len(candidates) // 2]
  example = stage_two.cut(main.features, run.footage.timeline)(fit.pairs[pair])
  matrices: dict = fit.scorer.apply(  # type: ignore[assignment]
    fit.variables, example["clips"], example["cameras"], method="matrices"
  )
  figure = Figure((3.6 * (len(matrices) + 1), 3.3), layout="constrained")
  *panels, right = figure.subplots(1, len(matrices) + 1)
  for axes, (title, matrix) in zip(panels, matrices.items(), strict=True):
    figure.colorbar(axes.imshow(matrix, vmin=np.quantile(matrix, 0.2)))
    axes.axline((0, offset), slope=1, color="white", lw=0.6, ls="--")
    axes.set(xlabel="frame of B", ylabel="frame of A", title=title)
    axes.locator_params(integer=True)
  _plot_scores(right, fit, pair)
  right.set(ylabel="diagonal mean")
  return figure


def _plot_scores(axes: Axes, fit: stage_two.Fit, pair: int) -> None:
  k = fit.scorer.max_offset
  axes.plot(range(-k, k + 1), fit.scores[pair], ".-")
  axes.axvline(fit.truth[pair], color="C2", ls="--")
  axes.set_xlabel("offset")
  axes.locator_params("x", integer=True)
  axes.set_title(
    f"true {fit.truth[pair]}, answered {fit.predicted[pair]}", fontsize=9
  )


def _failures(run: Run, fit: stage_two.Fit, count: int = 3) -> Figure:
  """Shows the largest misses, each from a different moment or camera pair."""
  misses, k = np.abs(fit.predicted - fit.truth), fit.scorer.max_offset
  worst: dict[tuple, int] = {}
  for pair in np.argsort(-misses)[: np.count_nonzero(misses)]:
    worst.setdefault(
      (*fit.pairs[pair, :2], fit.pairs[pair, 2] // (2 * k)), pair
    )
  chosen = list(worst.values())[:count]
  figure, panels = _panels(len(chosen), 5)
  for pair, (*shots, curve) in zip(chosen, panels, strict=True):
    a, b, i, j = fit.pairs[pair]
    ends = [(a, i), (a, i + 2 * k - 1), (b, j), (b, j + 2 * k - 1)]
    for axes, (video, frame) in zip(shots, ends, strict=True):
      _show(axes, run.footage.raw(video, frame), _name(run, video, frame))
    _plot_scores(curve, fit, pair)
  figure.suptitle("The first and last frames of clip A and clip B", fontsize=10)
  return figure
