"""Process-wide settings: JAX's speed, and its place among other hosts."""

import re

import jax

from input_pipeline import allocator, files
from input_pipeline.errors import InputError


def tune() -> None:
  """Keeps compiled programs on disk, and freed memory in the process."""
  if jax.config.values["jax_compilation_cache_dir"] is None:
    folder = files.cache_folder() / "compiled"
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
  # On a CPU, XLA frees a step's scratch memory and asks for it again.
  allocator.keep_freed_memory()


def join_hosts(place: str) -> None:
  """Joins a pod, before JAX does any work.

  `place` is "HOST:PORT,COUNT,INDEX", or "auto" where Slurm or a TPU pod tells.
  """
  if place == "auto":
    try:
      return jax.distributed.initialize()
    except ValueError as error:
      raise InputError(
        "--hosts: found no Slurm job or TPU pod; give HOST:PORT,COUNT,INDEX"
      ) from error
  given = re.fullmatch(r"(.+:\d+),(\d+),(\d+)", place)
  if not given or int(given[3]) >= int(given[2]):
    raise InputError(
      f"--hosts: expected auto, or HOST:PORT,COUNT,INDEX; got {place!r}"
    )
  jax.distributed.initialize(
    given[1],
    int(given[2]),
    int(given[3]),
    cluster_detection_method="deactivate",
    coordinator_bind_address=given[1],
  )
