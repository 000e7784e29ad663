"""Labels new videos with a finished run's classifier."""

import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import tqdm
from jaxtyping import Float
from ml_collections import ConfigDict

from fsvda import export, inference
from fsvda.methods.registry import METHODS
from fsvda.timesformer import Architecture
from input_pipeline import files, frames, threads, video
from input_pipeline.errors import InputError, Problems
from train_lib import parallel, process, text

PathLike = str | os.PathLike[str]


class Classifier:
  """The model in a workdir or an export. It needs no other file, or network."""

  def __init__(self, workdir: PathLike):
    process.tune()
    model, weights = export.load(files.locate(workdir))
    self.classes: list[str] = model["classes"]
    self._clip_s: float = model["clip_s"]
    config = ConfigDict(model["config"])
    arch = Architecture(**model["architecture"])
    self._framing = frames.Framing(arch.size)
    self._frames = config.sampling.frames
    name = "source_only" if model["linear"] else config.method
    if name not in METHODS:
      raise InputError(
        f"{workdir}: needs the code of the method {name!r}; import the file "
        "that registers it, and then use fsvda.predict.Classifier"
      )
    classify = inference.compile_classifier(
      METHODS[name](config, len(self.classes)), inference.make_backbone(arch)
    )
    self._classify = functools.partial(classify, parallel.replicate(weights))

  def _probabilities(self, clips: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    return (row["probabilities"] for row in self._classify(clips))

  def predict(self, videos: PathLike | Iterable[PathLike]) -> list[dict]:
    """Gives each video, or each one in a folder, a label and probabilities."""
    paths = _find_readable(videos)
    clips = threads.in_parallel(
      lambda path: frames.uniform_clip(path, self._framing, self._frames)[0],
      paths,
      "Labelling",
    )
    return [
      {
        "path": str(path),
        "label": self.classes[scores.argmax()],
        "probabilities": dict(zip(self.classes, scores.tolist(), strict=True)),
      }
      for path, scores in zip(paths, self._probabilities(clips), strict=True)
    ]

  def timeline(
    self, videos: PathLike | Iterable[PathLike], window_s: float | None = None
  ) -> list[dict]:
    """Divides each video into labelled intervals, by a sliding window.

    The window is by default as long as a typical training clip.
    """
    window_s = self._clip_s if window_s is None else window_s
    if not 0.01 <= window_s < np.inf:
      raise InputError(f"--window: expected at least 0.01 s, got {window_s}")
    return [
      {"path": str(path), **interval}
      for path in _find_readable(videos)
      for interval in intervals(*self._slide(path, window_s), self.classes)
    ]

  def _slide(
    self, path: Path, window_s: float
  ) -> tuple[Float[np.ndarray, "W 2"], Float[np.ndarray, "W C"]]:
    spans = []

    def clips() -> Iterator[np.ndarray]:
      windows = frames.sliding_clips(
        path, self._framing, self._frames, window_s
      )
      for clip, *span in tqdm.tqdm(
        windows, path.name, unit=" windows", delay=2
      ):
        spans.append(span)
        yield clip

    scores = np.stack(list(self._probabilities(clips())))
    return np.array(spans), scores


def intervals(
  spans: Float[np.ndarray, "W 2"],
  scores: Float[np.ndarray, "W C"],
  classes: Sequence[str],
) -> Iterator[dict]:
  """Joins neighbouring windows of one label.

  A moment belongs to the window whose middle is nearest. An interval's
  probability is the mean over its windows.
  """
  middles = spans.mean(axis=1)
  edges = [spans[0, 0], *(middles[1:] + middles[:-1]) / 2, spans[-1, 1]]
  labels = scores.argmax(axis=1)
  for label, group in itertools.groupby(range(len(labels)), labels.__getitem__):
    windows = list(group)
    yield {
      "start_s": round(float(edges[windows[0]]), 3),
      "end_s": round(float(edges[windows[-1] + 1]), 3),
      "label": classes[label],
      "probability": float(scores[windows, label].mean()),
    }


def as_table(rows: Sequence[dict]) -> str:
  """Lays out what `predict` or `timeline` returned, for a terminal."""
  times = [name for name in ("start_s", "end_s") if name in rows[0]]
  table = [["path", *times, "label", "probability"]]
  for row in rows:
    chance = row["probability"] if times else row["probabilities"][row["label"]]
    span = [f"{row[name]:.2f}" for name in times]
    table.append([row["path"], *span, row["label"], f"{chance:.3f}"])
  return text.columns(table)


def _find_readable(videos: PathLike | Iterable[PathLike]) -> list[Path]:
  named = [videos] if isinstance(videos, str | os.PathLike) else videos
  paths, problems = [], Problems()
  for path in map(Path, named):
    found = video.find(path) if path.is_dir() else [path]
    if not found:
      problems.append(f"{path}: holds no videos")
    paths += found
  with problems.gather():
    threads.require_readable(paths)
  problems.raise_if_any()
  return paths
