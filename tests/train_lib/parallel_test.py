import numpy as np
import pytest

from train_lib import parallel


@pytest.mark.parametrize("count", [1, 8, 19])
def test_inference_gives_one_output_for_each_example_in_order(count):
  run = parallel.compile_inference(lambda w, x: w * x, rows_per_device=2)
  outputs = run(np.float32(3), np.arange(count, dtype=np.float32))
  assert list(outputs) == list(range(0, 3 * count, 3))
