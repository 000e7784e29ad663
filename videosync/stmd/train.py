"""From synchronised videos to a trained STMD model, results and a report."""

import dataclasses
import logging
import os
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from input_pipeline import files
from input_pipeline.errors import Problems
from train_lib import parallel, process, settings, text
from train_lib import workdir as workdir_lib
from train_lib.settings import NOT_NEGATIVE, POSITIVE, SEED
from videosync.stmd import (
  backbones,
  comparisons,
  footage,
  heads,
  metrics,
  pictures,
  points,
  stage_one,
  stage_two,
  tracking,
  trained,
)

_RULES: dict[str, settings.Rule] = {
  "seed": SEED,
  "epochs": POSITIVE,
  "steps_per_epoch": NOT_NEGATIVE,
  "batch_size": POSITIVE,
  "data.size": (16, 1024),
  "data.stride": NOT_NEGATIVE,
  "data.val_fraction": (0, 0.9),
  "data.test_fraction": (0, 0.9),
  "model.parts": POSITIVE,
  "model.output_stride": (4, 32),
  "model.heatmap_size": (4, 1024),
  "head.kind": list(heads.KINDS),
  "head.max_offset": (2, 500),
  "head.epochs": POSITIVE,
  "head.steps_per_epoch": NOT_NEGATIVE,
  "head.batch_size": POSITIVE,
  **settings.optimizer_rules("optimizer"),
  **settings.optimizer_rules("head.optimizer"),
}
# The weights do not depend on these; the videos are compared by content.
FREE = ("checkpoint_every_s", "data.videos")


@dataclasses.dataclass(frozen=True)
class Inputs:
  footage: footage.Footage
  points: points.Points
  first: stage_one.Initialised
  resnet: tuple[backbones.ResNetSize, dict] | None


def check(config: ConfigDict) -> Inputs:
  """Returns the footage and the weights, or names all that is wrong."""
  _setting_problems(config).raise_if_any()
  problems, known, resnet = Problems(), points.Points([], []), None
  with problems.gather():
    videos = footage.open_footage(config)
    if config.data.keypoints:
      known = points.read(config.data, videos)
  with problems.gather():
    first = stage_one.initialise(config)
    if set(config.comparisons) & set(comparisons.NEED_RESNET):
      resnet = backbones.load_resnet(config.comparison_init)
  problems.raise_if_any()
  return Inputs(videos, known, first, resnet)


def _setting_problems(config: ConfigDict) -> Problems:
  problems, data = Problems(settings.violations(config, _RULES)), config.data
  for field in ("batch_size", "head.batch_size"):
    with problems.gather():
      parallel.require_divisible(config[field], field)
  if data.size % (multiple := 2 ** (len(config.model.decoder_widths) - 1)):
    problems.append(f"data.size: expected a multiple of {multiple}")
  box = data.crop
  if len(box) != 4 or not all(
    0 <= box[i] <= box[i + 2] - 0.02 <= 0.98 for i in (0, 1)
  ):
    problems.append(
      f"data.crop: expected left, top, right and bottom from 0 to 1, got {box}"
    )
  for name in config.comparisons:
    if name not in comparisons.ROWS:
      problems.append(
        f"comparisons: {name!r} is not one of {', '.join(comparisons.ROWS)}"
      )
    elif name in comparisons.NEED_POINTS and not data.keypoints:
      problems.append(f"comparisons: {name!r} needs data.keypoints")
  return problems


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> dict:
  """Runs or resumes both stages. Returns what results.json holds."""
  process.tune()
  folder, inputs = files.locate(workdir), check(config)
  digests = {"training videos": inputs.footage.digest()}
  with (
    workdir_lib.claim(folder, config, digests, FREE),
    parallel.explaining_memory("batch_size or data.size"),
  ):
    return _run_stages(config, inputs, folder)


def _run_stages(config: ConfigDict, inputs: Inputs, workdir: Path) -> dict:
  videos, keep = inputs.footage, comparisons.earlier_epochs(config)
  learned = tracking.learn(config, videos, inputs.first, workdir, "parts", keep)
  run = comparisons.Run(
    config, workdir, videos, inputs.first, learned, inputs.points, inputs.resnet
  )

  main = run.row("stmd", learned.tracks)
  fit, results = _evaluate(run, main)
  if parallel.is_first_host():
    trained.save(workdir, config, videos, learned, fit)
  results |= {"fps": videos.fps, "stride": videos.stride, "comparisons": {}}
  for name in config.comparisons:
    for row in comparisons.ROWS[name](run):
      if videos.timeline.downsampled(row.step).short_takes():
        logging.warning(
          "%s is left out: the videos are too short for it.", row.name
        )
      else:
        results["comparisons"][row.name] = _evaluate(run, row)[1]
  if parallel.is_first_host():
    pictures.write_report(run, main, fit, results)
    workdir_lib.write_results(workdir, results)
  return results


def _evaluate(
  run: comparisons.Run, row: comparisons.Row
) -> tuple[stage_two.Fit, dict]:
  """The one evaluation behind every row."""
  splits = run.footage.timeline.downsampled(row.step)
  features = [x[:: row.step] for x in row.features]
  fit = stage_two.fit(
    run.config, row.scorer, features, splits, run.workdir, row.name
  )
  fps = run.footage.fps / row.step
  scores = metrics.offset_metrics(
    fit.predicted, fit.truth, fps, splits.max_offset
  )
  if row.parts and run.points.in_widths:
    train, test = splits.frames("train"), splits.frames("test")
    errors = [
      metrics.probe_errors(
        parts.reshape(len(parts), -1), truth, train[i], test[i]
      )
      for i, (parts, truth) in enumerate(
        zip(row.parts, run.points.in_widths, strict=True)
      )
    ]
    scores["point_error_widths"] = np.mean(errors, axis=0).tolist()
  return fit, scores


def describe(results: dict, workdir: str) -> str:
  return (
    f"{text.columns(metrics.table(results))}\n"
    f"Over {results['pairs']} test pairs at {results['fps']:.4g} fps.\n"
    f"Report: {files.locate(workdir) / 'report/index.html'}"
  )
