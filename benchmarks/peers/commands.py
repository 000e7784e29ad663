"""The PyTorch peer's whole commands: train (one run or many), and predict.

    python -m benchmarks.peers.commands train|predict JOB.json

It decodes and samples with our code, so that only the training stack differs.
Videos are decoded once, into raw frames, and never compressed.
"""

import itertools
import json
import os
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from benchmarks.peers import ssa2lign, timesformer
from input_pipeline import frames, listing, sampling, video

POOL = ThreadPoolExecutor(os.cpu_count())


class Snippets(torch.utils.data.Dataset):
  def __init__(self, rows: np.ndarray, plan: sampling.BatchPlan, domains: list):
    self.rows, self.plan, self.domains = rows, plan, domains

  def __len__(self) -> int:
    return len(self.rows)

  def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
    domain, number, start = self.rows[index]
    pixels, label = self.domains[domain][number]
    return pixels[self.plan.snippet_frames(start, len(pixels))], label


def load_backbone(job: types.SimpleNamespace) -> timesformer.TimeSformer:
  with torch.device("meta"):
    backbone = timesformer.TimeSformer(types.SimpleNamespace(**job.arch))
  backbone.load_state_dict(
    safetensors.torch.load_file(job.weights), assign=True
  )
  return backbone


def decode(path: Path, size: int) -> np.ndarray:
  with video.Reader(path, threads=1) as reader:
    _, steady = frames.at_steady_rate(reader)
    return np.stack([frames.Framing(size).crop(reader, f) for f in steady])


def test_clips(job: types.SimpleNamespace, paths: list[Path]):
  framing, count = frames.Framing(job.arch["size"]), job.arch["frames"]
  return POOL.map(
    lambda path: frames.uniform_clip(path, framing, count)[0], paths
  )


@torch.inference_mode()
def classify(
  job: types.SimpleNamespace, backbone, classifier, clips
) -> torch.Tensor:
  scores, clips = [], iter(clips)
  while batch := list(itertools.islice(clips, job.test_batch)):
    pixels = torch.from_numpy(np.stack(batch)).to(ssa2lign.DEVICE)
    with torch.autocast(ssa2lign.DEVICE, torch.bfloat16, job.bfloat16):
      # `forward` bypasses compilation, which one pass would not repay.
      features = backbone.eval().forward(pixels)
    scores.append(classifier(features).softmax(1))
  return torch.cat(scores).cpu()


def train(job: types.SimpleNamespace) -> None:
  source, target, test = (
    listing.read(Path(job.data[r])) for r in ("source", "target", "test")
  )
  plan, on_gpu = sampling.BatchPlan(**job.sampling), ssa2lign.DEVICE == "cuda"
  decoded: dict[Path, np.ndarray] = {}

  def videos(clips: listing.Listing) -> list[tuple[np.ndarray, int]]:
    new = [clip.path for clip in clips.clips if clip.path not in decoded]
    decoded.update(
      zip(
        new, POOL.map(decode, new, [job.arch["size"]] * len(new)), strict=True
      )
    )
    return [
      (decoded[c.path], source.classes.index(c.label)) for c in clips.clips
    ]

  held_out = list(test_clips(job, [clip.path for clip in test.clips]))
  truth = torch.tensor([source.classes.index(c.label) for c in test.clips])
  for seed, support in job.runs:
    torch.manual_seed(seed)
    domains = [
      videos(source),
      videos(target.supports(job.data["shots"], support, [])),
    ]
    lengths = [[len(pixels) for pixels, _ in domain] for domain in domains]
    rows = np.array(
      [sampling.epoch_rows(plan, seed, e, *lengths) for e in range(job.epochs)]
    )
    loader = torch.utils.data.DataLoader(
      Snippets(rows.reshape(-1, 3), plan, domains),
      plan.size,
      num_workers=min(8, os.cpu_count()) if on_gpu else 0,
      pin_memory=on_gpu,
    )
    learner = ssa2lign.Learner(
      load_backbone(job),
      job.arch["width"],
      len(source.classes),
      plan.source_videos,
      job.bfloat16,
      job.compiled,
    )
    for step, (clips, labels) in enumerate(loader):
      learner.step(clips, labels, step / len(loader))
      epoch, within = divmod(step + 1, rows.shape[1])
      if not within:
        learner.end_of_epoch(warm=epoch >= min(5, job.epochs // 6))
    scores = classify(job, learner.backbone, learner.classifier, held_out)
    folder = Path(job.workdir, f"{seed}-{support}")
    folder.mkdir(parents=True)
    safetensors.torch.save_file(
      learner.state_dict(), folder / "weights.safetensors"
    )
    accuracy = (scores.argmax(1) == truth).float().mean().item()
    (folder / "results.json").write_text(json.dumps({"accuracy": accuracy}))


def predict(job: types.SimpleNamespace) -> None:
  clips = test_clips(job, video.find(Path(job.videos)))
  backbone = load_backbone(job).to(ssa2lign.DEVICE)
  classifier = torch.nn.Linear(job.arch["width"], 5, device=ssa2lign.DEVICE)
  print(json.dumps(classify(job, backbone, classifier, clips).tolist()))


if __name__ == "__main__":
  command = {"train": train, "predict": predict}[sys.argv[1]]
  command(types.SimpleNamespace(**json.loads(Path(sys.argv[2]).read_text())))
