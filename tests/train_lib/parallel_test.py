import jax
import numpy as np
import pytest

from input_pipeline.errors import InputError
from train_lib import parallel


@pytest.mark.parametrize("count", [1, 8, 19])
def test_inference_gives_one_output_for_each_example_in_order(count):
  run = parallel.compile_inference(lambda w, x: w * x, rows_per_device=2)
  outputs = run(np.float32(3), np.arange(count, dtype=np.float32))
  assert list(outputs) == list(range(0, 3 * count, 3))


def test_running_out_of_memory_names_the_field():
  with (
    pytest.raises(InputError, match="out of memory; lower batch_size"),
    parallel.explaining_memory("batch_size"),
  ):
    jax.jit(lambda: jax.numpy.ones(1 << 48, "uint8"))().block_until_ready()
