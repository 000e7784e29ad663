"""One update of the backbone and a method's heads."""

import jax
import optax
from jaxtyping import Array, Float, Int
from ml_collections import ConfigDict

from fsvda.methods.base import Features, Method
from fsvda.timesformer import Backbone
from input_pipeline.sampling import BatchPlan
from train_lib import parallel
from train_lib.state import Metrics, State, Step, make_optimizer


def build(
  method: Method, backbone: Backbone, frozen: dict, params: dict, steps: int
) -> tuple[State, Step]:
  """Returns the first state, and the step for batches of clips and labels."""
  config, plan, width = method.config, method.batch_plan(), backbone.arch.width
  optimizer = _optimizer(config.optimizer, steps)
  heads_key, run_key = jax.random.split(jax.random.key(config.seed))

  def step(state: State, batch: dict) -> tuple[State, Metrics]:
    drop_key, loss_key = jax.random.split(
      jax.random.fold_in(run_key, state.step)
    )
    keys = parallel.example_keys(drop_key, len(batch["labels"]))
    # Outside the differentiated function, so the trunk stores no activations.
    tokens = backbone.trunk(state.frozen, batch["clips"])

    def loss(params: dict) -> tuple[Float[Array, ""], tuple[Metrics, dict]]:
      features = backbone.features(params["backbone"], tokens, keys)
      whole = _by_domain(plan, *parallel.gather((features, batch["labels"])))
      metrics, memory = method.loss(
        params["heads"], state.memory, whole, loss_key, state.step / steps
      )
      return metrics["loss"], (metrics, memory)

    grads, (metrics, memory) = jax.grad(loss, has_aux=True)(state.params)
    return state.update(optimizer, parallel.mean(grads), memory), metrics

  heads = jax.jit(method.init_heads, static_argnums=1)(heads_key, width)
  trained = {"backbone": params, "heads": heads}
  return State.create(
    optimizer, trained, frozen, method.init_memory(width)
  ), step


def _optimizer(config: ConfigDict, steps: int) -> optax.GradientTransformation:
  faster = optax.scale(config.head_rate_factor)
  return optax.chain(
    make_optimizer(config, steps),
    optax.masked(faster, {"backbone": False, "heads": True}),
  )


def _by_domain(
  plan: BatchPlan, features: Float[Array, "B D"], labels: Int[Array, " B"]
) -> Features:
  first = plan.source_videos
  shape = (plan.target_videos, plan.snippets, features.shape[1])
  return Features(
    source=features[:first],
    source_labels=labels[:first],
    target=features[first:].reshape(shape),
    target_labels=labels[first :: plan.snippets],
  )
