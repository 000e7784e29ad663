"""Data parallelism: the only module that knows how work is split on devices.

A step gets the whole state and its device's rows of the batch. It gathers
features, computes the global batch's loss on every device, and averages the
gradients, which gives the update that one device would make.

Arrays belong to one host. Only a step and a checkpoint span all of them.
"""

import contextlib
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jaxtyping import Array, Key, PyTree, Shaped

from input_pipeline.errors import InputError
from train_lib.state import Step

_AXIS = "batch"


def compute_dtype() -> str:
  """Returns bfloat16 where hardware has it: TPUs, and GPUs from Ampere on."""
  device = jax.local_devices()[0]
  capability = float(getattr(device, "compute_capability", 0))
  return (
    "bfloat16" if device.platform == "tpu" or capability >= 8 else "float32"
  )


def require_divisible(batch_size: int, what: str) -> None:
  if batch_size % jax.device_count():
    raise InputError(
      f"{what} is {batch_size}, which does not divide over "
      f"{jax.device_count()} devices"
    )


@contextlib.contextmanager
def explaining_memory(fields: str) -> Iterator[None]:
  """If the block runs out of memory, says which `fields` to lower."""
  try:
    yield
  except (jax.errors.JaxRuntimeError, ValueError) as error:
    if (
      isinstance(error, InputError) or "out of memory" not in str(error).lower()
    ):
      raise
    raise InputError(
      f"the device ran out of memory; lower {fields}, in a new workdir"
    ) from error


def is_first_host() -> bool:
  """It alone writes logs and results."""
  return jax.process_index() == 0


def on_any_host(*flags: bool) -> list[bool]:
  """Waits for every host, and says whether each flag is set on any."""
  if jax.process_count() == 1:
    return list(flags)
  return multihost_utils.process_allgather(np.array(flags)).any(axis=0).tolist()


def own_rows(
  batches: Shaped[np.ndarray, "*shape"], axis: int = 0
) -> Shaped[np.ndarray, "*own"]:
  """Returns this host's part of the global batch, which lies along `axis`."""
  return np.split(batches, jax.process_count(), axis)[jax.process_index()]


def across_hosts(tree: PyTree) -> PyTree:
  """Makes what every host holds a copy of into one array, for Orbax."""
  return multihost_utils.host_local_array_to_global_array(
    tree, jax.sharding.Mesh(np.array(jax.devices()), _AXIS), jax.P()
  )


def to_host(tree: PyTree) -> PyTree:
  """Returns a replicated tree as NumPy arrays."""
  return jax.device_get(jax.tree.map(lambda x: x.addressable_data(0), tree))


def compile_step(step: Step) -> Step:
  """Compiles `step` for `shard`ed batches. It consumes its state."""
  return jax.pmap(
    step, _AXIS, in_axes=(None, 0), out_axes=None, donate_argnums=0
  )


def shard(batch: PyTree, devices: int | None = None) -> PyTree:
  """Sends each of the first `devices` (default: all) its rows of `batch`."""
  chosen = jax.local_devices()[:devices]
  split = jax.tree.map(
    lambda x: x.reshape(len(chosen), -1, *x.shape[1:]), batch
  )
  mesh = jax.sharding.Mesh(np.array(chosen), _AXIS)
  return jax.device_put(split, jax.NamedSharding(mesh, jax.P(_AXIS)))


def shard_examples(examples: list[PyTree]) -> PyTree:
  return shard(jax.tree.map(lambda *rows: np.stack(rows), *examples))


def replicate(tree: PyTree) -> PyTree:
  """Places `tree` as a step returns it, so that the step compiles once."""
  mesh = jax.sharding.Mesh(np.array(jax.local_devices()), _AXIS)
  return jax.device_put(tree, jax.NamedSharding(mesh, jax.P()))


def gather(rows: PyTree) -> PyTree:
  """Inside a step, returns every device's rows in the global batch's order."""
  return jax.lax.all_gather(rows, _AXIS, tiled=True)


def mean(tree: PyTree) -> PyTree:
  """Inside a step, returns the mean over devices."""
  return jax.lax.pmean(tree, _AXIS)


def example_keys(key: Key[Array, ""], rows: int) -> Key[Array, " rows"]:
  """Inside a step, returns keys that follow each row's global index."""
  indices = jax.lax.axis_index(_AXIS) * rows + jnp.arange(rows)
  return jax.vmap(jax.random.fold_in, (None, 0))(key, indices)


def compile_map(function: Callable[[PyTree, Any], PyTree]) -> Callable:
  """Compiles `function(weights, rows)`, for one host's `shard`ed rows."""
  return jax.pmap(function, in_axes=(None, 0), devices=jax.local_devices())


def for_each(
  compiled: Callable,
  weights: PyTree,
  examples: Iterable[PyTree],
  rows_per_device: int,
) -> Iterator[PyTree]:
  """Yields what a `compile_map`ped function gives for each example, in order.

  A short last batch is padded, so that it needs no compilation of its own.
  """
  weights, examples = replicate(weights), iter(examples)
  size = rows_per_device * jax.local_device_count()
  while batch := list(itertools.islice(examples, size)):
    padded = batch + batch[-1:] * (size - len(batch))
    outputs = jax.device_get(compiled(weights, shard_examples(padded)))
    for row in range(len(batch)):
      yield jax.tree.map(
        operator.itemgetter(divmod(row, rows_per_device)), outputs
      )


def compile_inference(
  function: Callable[[PyTree, Any], PyTree], rows_per_device: int
) -> Callable[[PyTree, Iterable[PyTree]], Iterator[PyTree]]:
  """Turns `function(weights, batch)` into one over a stream of examples."""
  compiled = compile_map(function)
  return functools.partial(for_each, compiled, rows_per_device=rows_per_device)
