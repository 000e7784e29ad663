"""Process-wide settings that make JAX quicker to start and to step."""

import ctypes
import platform

import jax

from input_pipeline import files

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def tune() -> None:
  """Keeps compiled programs on disk, and freed memory in the process."""
  if jax.config.values["jax_compilation_cache_dir"] is None:
    folder = files.cache_folder() / "compiled"
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
  # On a CPU, XLA frees a step's scratch memory and asks for it again. Handed
  # back to the kernel, every page faults anew: a third of the step's time.
  if platform.libc_ver()[0] == "glibc":
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_ARENA_MAX, 1)
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
