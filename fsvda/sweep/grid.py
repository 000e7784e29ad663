"""Which runs a sweep holds, and which of them can share their work."""

import copy
import dataclasses
import itertools
import re
import typing
from collections.abc import Iterator, Sequence

from ml_collections import ConfigDict

from fsvda import checks, weights
from fsvda.methods.registry import METHODS
from input_pipeline.errors import InputError, Problems
from input_pipeline.listing import Listing

# Runs in lockstep each hold their weights and their optimiser's state.
_TOGETHER = 5


class Cell(typing.NamedTuple):
  """A run's place in the sweep. `row` names a method or a variant."""

  task: str
  row: str
  shots: int
  support: int
  seed: int

  @property
  def folder(self) -> str:
    support = (
      f"support{self.support}" if self.support >= 0 else "support_by_seed"
    )
    parts = [self.task, self.row, f"shots{self.shots}", support]
    return "/".join([*filter(None, parts), f"seed{self.seed}"])


@dataclasses.dataclass(frozen=True)
class Entry:
  cell: Cell
  config: ConfigDict
  listings: dict[str, Listing]

  @property
  def backbone_key(self) -> str:
    """Is equal for runs that start from the same weights."""
    config = self.config
    seed = config.seed if config.model.init == weights.RANDOM else None
    return repr((config.model, config.sampling.frames, seed))

  @property
  def stream_key(self) -> tuple:
    """Is equal for runs whose source batches are."""
    plan = METHODS[self.config.method](self.config, 0).batch_plan()
    source = (self.config.epochs, plan.source_videos, plan.stride, plan.ways)
    # From the config and not the cell, since a variant may change any field.
    data = self.config.data
    videos = (data.task, data.folder, data.source, data.source_root)
    return videos, self.backbone_key, self.config.seed, source


def expand(config: ConfigDict) -> list[Entry]:
  """Returns every run, once all of them are known to be able to start."""
  if "sweep" not in config:
    raise InputError("sweep: takes an adaptation config, such as ssa2lign_cpu")
  sweep, data = config.sweep, config.data
  axes = [
    sweep.tasks or [data.task],
    _rows(sweep.methods or [config.method], sweep.variants),
    sweep.shots or [data.shots],
    sweep.supports or [data.support_seed],
    sweep.seeds or [config.seed],
  ]
  base = copy.deepcopy(config).unlock()
  del base["sweep"]
  entries, problems = [], Problems()
  known: dict[str, dict[str, Listing]] = {}
  for cell in map(Cell._make, itertools.product(*map(dict.fromkeys, axes))):
    with problems.gather():
      run = _configure(base, cell, sweep.variants)
      entries.append(Entry(cell, run, checks.check_clips(run, known)))
  problems.raise_if_any()
  return entries


def groups(entries: Sequence[Entry]) -> list[list[Entry]]:
  """Divides runs into those that train in lockstep, on one frozen pass."""
  streams: dict[tuple, list[Entry]] = {}
  for entry in entries:
    streams.setdefault(entry.stream_key, []).append(entry)
  return [
    streams[key][start : start + _TOGETHER]
    for key in sorted(streams)
    for start in range(0, len(streams[key]), _TOGETHER)
  ]


def own_share(all_groups: list[list[Entry]], shard: str) -> list[list[Entry]]:
  """`shard` is "I/N": the I-th of N jobs, counted from 0."""
  given = re.fullmatch(r"(\d+)/(\d+)", shard)
  if not given or int(given[1]) >= int(given[2]):
    raise InputError(
      f"--shard: expected I/N, with I from 0 to N-1; got {shard!r}"
    )
  return all_groups[int(given[1]) :: int(given[2])]


def _rows(names: Sequence[str], variants: dict) -> Iterator[str]:
  for name in names:
    members = variants.get(name)
    yield from members if isinstance(members, list | tuple) else [name]


def _configure(base: ConfigDict, cell: Cell, variants: dict) -> ConfigDict:
  if not re.fullmatch(r"\w[\w.+-]*", str(cell.row)):
    raise InputError(f"sweep.methods: {cell.row!r} cannot name a folder")
  config = copy.deepcopy(base).lock()
  changes = {
    "seed": cell.seed,
    "data.task": cell.task,
    "data.shots": cell.shots,
    "data.support_seed": cell.support,
    **variants.get(cell.row, {"method": cell.row}),
  }
  try:
    config.update_from_flattened_dict(changes)
  except (AttributeError, KeyError, TypeError) as error:
    raise InputError(f"sweep, {cell.row}: {error.args[0]}") from error
  return config
