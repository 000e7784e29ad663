"""The paper's measures of offsets, and ours of where the parts lie."""

import numpy as np
from jaxtyping import Float, Int


def offset_metrics(
  predicted: Int[np.ndarray, " N"],
  truth: Int[np.ndarray, " N"],
  fps: float,
  max_offset: int,
) -> dict:
  """dk is the share of pairs within k frames; SynError is the mean miss."""
  misses = np.abs(predicted - truth)
  cmc = [float(np.mean(misses <= k)) for k in range(max(4, 2 * max_offset + 1))]
  return {
    **{f"d{k}": cmc[k] for k in range(4)},
    "sync_error_s": float(misses.mean() / fps),
    "pairs": len(misses),
    "cmc": cmc,
  }


def probe_errors(
  parts: Float[np.ndarray, "T F"],
  points: Float[np.ndarray, "T N 2"],
  train: range,
  test: range,
) -> Float[np.ndarray, " N"]:
  """Each point's mean test distance from a linear map fitted to `parts`."""
  inputs = np.c_[parts, np.ones(len(parts))]
  weights = np.linalg.lstsq(
    inputs[train], points[train].reshape(len(train), -1)
  )[0]
  guesses = (inputs[test] @ weights).reshape(points[test].shape)
  return np.linalg.norm(guesses - points[test], axis=-1).mean(axis=0)


def table(results: dict) -> list[list[str]]:
  """A header, and a row for the model and for each comparison."""
  rows = [["method", "d0", "d1", "d2", "d3", "SynError", "worst point error"]]
  for name, row in {"stmd": results, **results["comparisons"]}.items():
    shares = [f"{row[f'd{k}']:.1%}" for k in range(4)]
    errors = row.get("point_error_widths")
    probe = f"{max(errors):.1%} of the width" if errors else ""
    rows.append([name, *shares, f"{row['sync_error_s']:.4f} s", probe])
  return rows if "point_error_widths" in results else [row[:-1] for row in rows]
