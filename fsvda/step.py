"""One update of the backbone and a method's heads."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from fsvda import memory
from fsvda.methods.base import Features, Method
from fsvda.timesformer import Backbone, Keys, Tokens
from input_pipeline.sampling import BatchPlan
from train_lib import parallel
from train_lib.settings import Config
from train_lib.state import Metrics, State, Step, make_optimizer


def build(
  method: Method, backbone: Backbone, steps: int
) -> tuple[Callable[[dict, int], State], Step]:
  """Returns a function from weights and a seed to a state, and the step.

  The step's batches hold the trunk's "tokens", so frozen blocks have no
  gradient and store no activations. The seed is in the state, so one
  compilation serves them all.
  """
  plan, width = method.batch_plan(), backbone.width
  optimizer = _optimizer(method.config.optimizer, steps)

  extract: Callable = functools.partial(method.extract, backbone)
  if memory.must_recompute(backbone, plan.size):
    extract = functools.partial(_recomputing, extract)

  @jax.jit
  def start(params: dict, seed: int) -> State:
    heads = method.init_heads(jax.random.split(jax.random.key(seed))[0], width)
    trained = {"backbone": params, "heads": heads}
    frozen = {"seed": jnp.uint32(seed)}
    return State.create(optimizer, trained, frozen, method.init_memory(width))

  def step(state: State, batch: dict) -> tuple[State, Metrics]:
    run_key = jax.random.split(jax.random.key(state.frozen["seed"]))[1]
    drop_key, loss_key = jax.random.split(
      jax.random.fold_in(run_key, state.step)
    )
    keys = parallel.example_keys(drop_key, len(batch["labels"]))

    def loss(params: dict) -> tuple[Float[Array, ""], tuple[Metrics, dict]]:
      features = extract(params, batch["tokens"], keys)
      whole = _by_domain(plan, *parallel.gather((features, batch["labels"])))
      metrics, remembered = method.loss(
        params["heads"], state.memory, whole, loss_key, state.step / steps
      )
      return metrics["loss"], (metrics, remembered)

    grads, (metrics, remembered) = jax.grad(loss, has_aux=True)(state.params)
    return state.update(optimizer, parallel.mean(grads), remembered), metrics

  return start, step


def _recomputing(
  extract: Callable, params: dict, tokens: Tokens, keys: Keys
) -> Float[Array, "B *D"]:
  """The same features, holding only a few clips' activations at a time."""

  @jax.checkpoint
  def one(clip: tuple[Array, Array]) -> Float[Array, " *D"]:
    return extract(params, clip[0][None], clip[1][None])[0]

  return jax.lax.map(one, (tokens, keys), batch_size=memory.RECOMPUTED_CLIPS)


def _optimizer(config: Config, steps: int) -> optax.GradientTransformation:
  faster = optax.scale(config.head_rate_factor)
  return optax.chain(
    make_optimizer(config, steps),
    optax.masked(faster, {"backbone": False, "heads": True}),
  )


def _by_domain(
  plan: BatchPlan, features: Float[Array, "B *D"], labels: Int[Array, " B"]
) -> Features:
  first = plan.source_videos
  shape = (plan.target_videos, plan.snippets, *features.shape[1:])
  return Features(
    source=features[:first],
    source_labels=labels[:first],
    target=features[first:].reshape(shape),
    target_labels=labels[first :: plan.snippets],
  )
