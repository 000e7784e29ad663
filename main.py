"""vidalign aligns video across domains and in time.

With no command it trains and evaluates; run it again to resume:

  vidalign --config=configs/X.py --workdir=W [--config.a.b=value ...]
"""

# Each command imports its modules itself, so that it pays for no other's.

import argparse
import importlib
import json
import logging
import os
import signal
import sys
from collections.abc import Sequence

from input_pipeline.errors import InputError, NoAnswerError

BAD_INPUT = 2
NO_ANSWER = 3
STOPPED = 130


def train(args: argparse.Namespace) -> int:
  from configs import loading

  if args.hosts:
    from train_lib import process

    process.join_hosts(args.hosts)
  config = loading.load(args.config, args.overrides)
  trainer = importlib.import_module(config.trainer)
  print(trainer.describe(trainer.train(config, args.workdir), args.workdir))
  return 0


def sweep(args: argparse.Namespace) -> int:
  from configs import loading
  from fsvda.sweep import estimate, run

  config = loading.load(args.config, args.overrides)
  if args.dry_run:
    print(estimate.dry_run(config, args.workdir, args.shard))
    return 0
  outcome = run.sweep(config, args.workdir, args.shard)
  print(outcome)
  return NO_ANSWER if outcome.failed else 0


def predict(args: argparse.Namespace) -> int:
  from fsvda import predict

  classifier = predict.Classifier(args.workdir)
  if args.timeline:
    rows = classifier.timeline(args.videos, args.window)
  else:
    rows = classifier.predict(args.videos)
  print(json.dumps(rows, indent=2) if args.json else predict.as_table(rows))
  return 0


def export(args: argparse.Namespace) -> int:
  from fsvda import export

  print(export.export(args.workdir, args.out))
  return 0


def prepare(args: argparse.Namespace) -> int:
  from input_pipeline import prepare

  print(prepare.export(args.videos, args.out, args.size, args.root))
  return 0


def sync(args: argparse.Namespace) -> int:
  from videosync.sync import cameras

  result = cameras.sync(
    args.files,
    fps=args.fps,
    timestamps=args.timestamps,
    regions=args.roi,
    individuals=args.individual,
    model=args.model,
    out=args.out,
    preview=args.preview,
    trim=args.trim,
    progress=True,
  )
  print(json.dumps(result.to_json(), indent=2) if args.json else result)
  return 0 if result.status == "ok" else NO_ANSWER


def mosaic(args: argparse.Namespace) -> int:
  from input_pipeline import allocator
  from videosync.mosaic import stitch

  allocator.keep_freed_memory()
  result = stitch.mosaic(
    args.files,
    args.out,
    at_s=args.at,
    megapixels=args.megapixels,
    model=args.model,
    progress=True,
  )
  print(json.dumps(result.to_json(), indent=2) if args.json else result)
  return 0


def rates(text: str) -> list[float | None]:
  return [float(word) if word else None for word in names(text)]


def names(text: str) -> list[str]:
  return [word.strip() for word in text.split(",")]


def region(text: str) -> tuple[int, ...] | None:
  return None if text == "all" else tuple(map(int, text.split(",")))


def add_sync_options(command: argparse.ArgumentParser) -> None:
  command.add_argument(
    "files",
    nargs="+",
    metavar="FILE",
    help="videos or keypoint files, the reference first; A+B joins chapters",
  )
  command.add_argument("--json", action="store_true", help="print JSON")
  command.add_argument(
    "--out", metavar="DIR", help="write offsets, a plot, tables and a timeline"
  )
  command.add_argument(
    "--preview", action="store_true", help="also the videos side by side"
  )
  command.add_argument(
    "--trim", action="store_true", help="also videos cut to the same frames"
  )
  command.add_argument(
    "--model", metavar="WORKDIR", help="compare by a trained STMD model"
  )
  each = command.add_argument_group(
    "for each camera, in order (leave a place empty to skip one)"
  )
  for option, kind, example, text in (
    ("--fps", rates, "30,25", "frame rates, or one for all keypoint files"),
    ("--timestamps", names, "A.npy,B.csv", "files of each frame's time"),
    ("--individual", names, "NAME,NAME", "whose keypoints to use"),
  ):
    each.add_argument(
      option, type=kind, action="extend", default=[], metavar=example, help=text
    )
  each.add_argument(
    "--roi",
    type=region,
    action="append",
    default=[],
    metavar="LEFT,TOP,WIDTH,HEIGHT",
    help="where to look, in pixels, or 'all'; give it once for each camera",
  )


def add_mosaic_options(command: argparse.ArgumentParser) -> None:
  command.add_argument(
    "files", nargs="+", metavar="IMAGE_OR_VIDEO", help="or folders of them"
  )
  command.add_argument(
    "--out", required=True, help="a .png, .jpg or .tif; .mp4 for several videos"
  )
  command.add_argument("--json", action="store_true", help="print JSON")
  command.add_argument(
    "--at",
    type=float,
    metavar="SECONDS",
    help="the moment, in the first of several videos (default: the middle)",
  )
  command.add_argument(
    "--megapixels",
    type=float,
    help="a larger canvas is scaled down to this (default: 64, or 4 for video)",
  )
  command.add_argument(
    "--model", metavar="WORKDIR", help="match by a trained STMD model's parts"
  )


def make_parser() -> argparse.ArgumentParser:
  parser = argparse.ArgumentParser(
    prog="vidalign",
    description=__doc__,
    formatter_class=argparse.RawDescriptionHelpFormatter,
    allow_abbrev=False,
  )
  parser.add_argument("--config", help="a config file, or a bundled one's name")
  parser.add_argument("--workdir", help="where the run keeps everything")
  parser.add_argument(
    "--hosts",
    metavar="auto|HOST:PORT,COUNT,INDEX",
    help="train as one of many hosts; auto asks Slurm or the TPU pod",
  )
  parser.set_defaults(run=train)
  commands = parser.add_subparsers(title="commands", metavar="COMMAND")

  command = commands.add_parser("sweep", help="many runs, then their tables")
  command.set_defaults(run=sweep)
  command.add_argument("--config", required=True, help="as for training")
  command.add_argument("--workdir", required=True, help="holds every run")
  command.add_argument(
    "--dry-run",
    action="store_true",
    help="state the runs, hours and disk, and fetch the weights",
  )
  command.add_argument(
    "--shard", default="0/1", metavar="I/N", help="be job I of N, from 0"
  )

  command = commands.add_parser("predict", help="label videos")
  command.set_defaults(run=predict)
  command.add_argument("videos", nargs="+", metavar="VIDEO_OR_FOLDER")
  command.add_argument("--workdir", required=True, help="a run or an export")
  command.add_argument("--json", action="store_true", help="print JSON")
  command.add_argument(
    "--timeline", action="store_true", help="label intervals of long videos"
  )
  command.add_argument(
    "--window",
    type=float,
    metavar="SECONDS",
    help="the timeline's window (default: as long as a training clip)",
  )

  command = commands.add_parser("export", help="write a movable classifier")
  command.set_defaults(run=export)
  command.add_argument("--workdir", required=True, help="a finished run")
  command.add_argument("--out", required=True, metavar="DIR")

  command = commands.add_parser("prepare", help="decode into a TFDS data set")
  command.set_defaults(run=prepare)
  command.add_argument("videos", metavar="FOLDER_OR_LIST")
  command.add_argument("--out", required=True, metavar="DIR")
  command.add_argument(
    "--size", type=int, default=224, help="the frames' side (default: 224)"
  )
  command.add_argument(
    "--root", default="", help="where a list's paths start (default: beside it)"
  )

  command = commands.add_parser("sync", help="find the cameras' time offsets")
  command.set_defaults(run=sync)
  add_sync_options(command)

  command = commands.add_parser("mosaic", help="stitch photos or videos")
  command.set_defaults(run=mosaic)
  add_mosaic_options(command)
  return parser


def parse(argv: Sequence[str]) -> argparse.Namespace:
  """Parses the command line; `--config.a.b=v` goes into `overrides`."""
  parser, overrides, rest = make_parser(), {}, []
  words = iter(argv)
  for word in words:
    if word.startswith("--config."):
      field, equals, value = word.removeprefix("--config.").partition("=")
      overrides[field] = value if equals else next(words, "")
    else:
      rest.append(word)
  args = parser.parse_args(rest, argparse.Namespace(overrides=overrides))
  if args.run is train and not (args.config and args.workdir):
    parser.error("give --config and --workdir to train, or a command")
  if args.run not in (train, sweep) and overrides:
    parser.error("--config.* applies only to training and sweep")
  if args.run is not train and args.hosts:
    parser.error("--hosts applies only to training")
  return args


def main(argv: Sequence[str] | None = None) -> int:
  args = parse(sys.argv[1:] if argv is None else argv)
  logging.basicConfig(format="%(message)s")
  os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")  # XLA's own chatter.
  # A name that the terminal's encoding lacks must not cost the result.
  sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
  # As Ctrl-C does, so that half-written files are cleared away.
  signal.signal(signal.SIGTERM, signal.default_int_handler)
  try:
    return args.run(args)
  except InputError as error:
    print(f"error: {error}", file=sys.stderr)
    return BAD_INPUT
  except NoAnswerError as error:
    print(f"no answer: {error}", file=sys.stderr)
    return NO_ANSWER
  except KeyboardInterrupt as stop:
    print(f"Stopped. {stop}".strip(), file=sys.stderr)
    return STOPPED


if __name__ == "__main__":
  sys.exit(main())
