"""One movable folder, which `predict` and `transformers` both read."""

import dataclasses
import json
import os
from pathlib import Path

from fsvda import inference, layouts, timesformer, weights
from fsvda.timesformer import Architecture
from input_pipeline import files
from train_lib import pretrained, saved_model

FORMAT_VERSION = 1
_SETTINGS, _HEADS = "vidalign.json", "heads.safetensors"


def export(workdir: str | os.PathLike[str], out: str | os.PathLike[str]) -> str:
  """Writes a finished run's classifier to the new folder `out`."""
  folder = Path(out)
  files.require_empty(folder)
  model, trained = load(files.locate(workdir))
  arch, params = (
    Architecture(**model["architecture"]),
    trained.get("params", {}),
  )
  whole = weights.joined(
    weights.Loaded(arch, trained.get("frozen", {}), params.get("backbone", {}))
  )
  config, tensors = layouts.as_timesformer(whole, arch)
  config["architectures"] = ["TimesformerModel"]
  if model["linear"] and not arch.two_stream:
    head = params["heads"]["classifier"]["params"]
    tensors = {f"timesformer.{name}": x for name, x in tensors.items()} | {
      "classifier.weight": head["kernel"].T / arch.feature_scale,
      "classifier.bias": head["bias"],
    }
    config["architectures"] = ["TimesformerForVideoClassification"]
    config["id2label"] = dict(enumerate(model["classes"]))
  with files.writing(folder) as partial:
    saved_model.write_arrays(partial / "model.safetensors", tensors)
    (partial / "config.json").write_text(json.dumps(config, indent=1))
    heads = {
      "heads": params.get("heads", {}),
      "memory": trained.get("memory", {}),
    }
    saved_model.write_arrays(partial / _HEADS, heads)
    settings = _described(model, arch) | _without_paths(model)
    files.write_versioned(partial / _SETTINGS, FORMAT_VERSION, settings)
  base = settings["base_weights"]
  return (
    f"{out}: a classifier of {len(model['classes'])} classes, from "
    f"{base['name']} (licence: {base['licence']})"
  )


def load(folder: Path) -> tuple[dict, dict]:
  """Returns the settings and weights in a workdir or an exported folder."""
  if not (folder / _SETTINGS).exists():
    return saved_model.load(folder, inference.MODEL_KIND)
  model = files.read_versioned(folder / _SETTINGS, FORMAT_VERSION)
  checkpoint = pretrained.Checkpoint(str(folder))
  params = layouts.read(checkpoint, *layouts.describe(checkpoint))
  frozen = timesformer.pop_frozen(params, Architecture(**model["architecture"]))
  rest = saved_model.read_arrays(folder / _HEADS)
  return model, {
    "frozen": frozen,
    "params": {"backbone": params, "heads": rest.get("heads", {})},
    "memory": rest.get("memory", {}),
  }


def _described(model: dict, arch: Architecture) -> dict:
  """What another program, or a reader, needs to know."""
  name = model["config"]["model"]["init"]
  licence = (
    "none needed" if name == weights.RANDOM else pretrained.licence(name)
  )
  return {
    "base_weights": {
      "name": _public(name),
      "licence": licence or "not found; see the base model's card",
    },
    "sampling": {
      "frames": model["config"]["sampling"]["frames"],
      "rule": "the middle frames of equal parts of the video",
    },
    "preprocessing": {
      "crop": "the central square of the upright RGB picture, scaled to size",
      **{
        field: dataclasses.asdict(arch)[field]
        for field in ("size", "standardise", "pixel_mean", "pixel_std")
      },
    },
  }


def _without_paths(model: dict) -> dict:
  """An export gets shared, and should not say where the videos were kept."""
  config = {
    k: v for k, v in model["config"].items() if k not in ("data", "sweep")
  }
  config["model"] = config["model"] | {"init": _public(config["model"]["init"])}
  return model | {"config": config}


def _public(name: str) -> str:
  return Path(name).name if Path(name).expanduser().is_dir() else name
