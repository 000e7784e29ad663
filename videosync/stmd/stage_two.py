"""Stage II: trains a scorer on pairs of clips of tracks, and tests it."""

import dataclasses
import functools
import math
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int
from ml_collections import ConfigDict

from input_pipeline import batches
from train_lib import loop, parallel
from train_lib.checkpoints import History
from train_lib.state import Metrics, State, make_optimizer
from videosync.stmd import heads, timeline
from videosync.stmd.timeline import Pairs, Timeline

_MOST_VALIDATION_PAIRS, _MISMATCHED_PAIRS = 2048, 1024


@dataclasses.dataclass(frozen=True)
class Fit:
  """A trained scorer, and its chosen candidate's scores for every test pair.

  `chance_score` is what 1% of mismatched pairs reach at their best offset.
  """

  scorer: heads.Scorer
  variables: dict
  candidate: int
  chance_score: float
  history: History
  pairs: Pairs
  scores: Float[np.ndarray, "N 2*K+1"]

  @property
  def predicted(self) -> Int[np.ndarray, " N"]:
    return self.scores.argmax(axis=1) - self.scorer.max_offset

  @property
  def truth(self) -> Int[np.ndarray, " N"]:
    return self.pairs[:, 3] - self.pairs[:, 2]


def cut(tracks: heads.Tracks, splits: Timeline) -> Callable[[np.ndarray], dict]:
  """Returns a function from a row of `Timeline.pairs` to its example."""
  cameras, length = splits.cameras(), 2 * splits.max_offset

  def example(pair: Int[np.ndarray, "4"]) -> dict:
    a, b, i, j = pair
    clips = [tracks[a][i : i + length], tracks[b][j : j + length]]
    return {
      "clips": np.array(clips, np.float32),
      "cameras": cameras[[a, b]],
      "offset": j - i,
    }

  return example


def fit(
  config: ConfigDict,
  kind: type[heads.Scorer],
  tracks: heads.Tracks,
  splits: Timeline,
  workdir: Path,
  name: str,
) -> Fit:
  """Trains, keeping what is best on validation, and then tests."""
  head, load = config.head, cut(tracks, splits)
  scorer = kind(head.max_offset, tuple(head.widths))
  constants = jax.tree.map(np.float32, kind.calibrate(tracks, splits))
  train, val, test = map(splits.pairs, timeline.SPLITS)
  val = np.random.default_rng(0).permutation(val)[:_MOST_VALIDATION_PAIRS]

  def score_batch(variables: dict, batch: dict) -> Float[Array, "B C 2*K+1"]:
    one = functools.partial(scorer.apply, variables, method="candidates")
    return jax.vmap(one)(batch["clips"], batch["cameras"])

  score_each = parallel.compile_inference(score_batch, rows_per_device=256)

  def score(params: dict, pairs: Pairs) -> Float[np.ndarray, "N C 2*K+1"]:
    variables = {"params": params, "constants": constants}
    return np.stack(list(score_each(variables, map(load, pairs))))

  def end_of_epoch(state: State, epochs_done: int) -> tuple[State, dict]:
    answers = score(state.params, val).argmax(axis=-1).T - head.max_offset
    d0 = np.mean(answers == val[:, 3] - val[:, 2], axis=1, dtype=np.float32)
    if d0.max() >= state.memory["d0"]:
      tied = np.flatnonzero(d0 == d0.max()).astype(np.int32)
      best = {"d0": d0.max(), "candidate": tied[len(tied) // 2]}
      state = state.replace(
        memory=best | {"params": jax.tree.map(jnp.copy, state.params)}
      )
    return state, {"val_d0": float(d0.max())}

  params = _initialise(scorer, constants, load(train[0]), config.seed)
  best: dict = {
    "d0": np.float32(-1),
    "candidate": np.int32(0),
    "params": params,
  }
  history: History = []
  if params:
    starts = len(train) / (2 * head.max_offset + 1)
    steps = head.steps_per_epoch or math.ceil(starts / head.batch_size)
    optimizer = make_optimizer(head.optimizer, head.epochs * steps)

    def rows(epoch: int) -> np.ndarray:
      drawn = timeline.epoch_rows(
        train, steps, head.batch_size, config.seed, epoch
      )
      return parallel.own_rows(drawn, axis=1)

    step = functools.partial(_step, scorer, optimizer, config.seed)
    stage = loop.Stage(
      workdir,
      name,
      State.create(optimizer, params, constants, best),
      parallel.compile_step(step),
      head.epochs,
      steps,
      end_of_epoch,
      config.checkpoint_every_s,
    )
    stream = functools.partial(
      batches.for_training, rows, load, parallel.shard_examples, head.epochs
    )
    state, history = loop.run(stage, stream)
    best = state.memory
  variables = {"params": best["params"], "constants": constants}
  candidate = int(best["candidate"])
  scores, by_chance = (
    score(best["params"], pairs)[:, candidate]
    for pairs in (test, splits.mismatched(_MISMATCHED_PAIRS))
  )
  chance = float(np.quantile(by_chance.max(axis=1), 0.99))
  return Fit(scorer, variables, candidate, chance, history, test, scores)


def _initialise(
  scorer: heads.Scorer, constants: dict, example: dict, seed: int
) -> dict:
  create = jax.jit(functools.partial(scorer.apply, mutable="params"))
  _, created = create(
    {"constants": constants},
    example["clips"],
    example["cameras"],
    rngs=jax.random.key(seed),
  )
  return jax.device_get(created.get("params", {}))


def _step(
  scorer: heads.Scorer,
  optimizer: optax.GradientTransformation,
  seed: int,
  state: State,
  batch: dict,
) -> tuple[State, Metrics]:
  key = jax.random.fold_in(jax.random.key(seed), state.step)
  keys = parallel.example_keys(key, len(batch["offset"]))

  def loss(params: dict) -> Float[Array, ""]:
    variables = {"params": params, "constants": state.frozen}

    def one(example: dict, key: Array) -> Float[Array, ""]:
      return scorer.apply(
        variables, **example, rngs={"augment": key}, method="loss"
      )

    return jax.vmap(one)(batch, keys).mean()

  value, grads = parallel.mean(jax.value_and_grad(loss)(state.params))
  return state.update(optimizer, grads, state.memory), {"loss": value}
