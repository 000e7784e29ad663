import numpy as np

from input_pipeline import batches


def test_batches_start_from_any_step():
  def rows(epoch):
    return 10 * epoch + np.arange(6).reshape(3, 2, 1)

  got = batches.for_training(
    rows, lambda row: -row[0], np.array, epochs=2, first_step=2
  )
  assert [b.tolist() for b in got] == [
    [-4, -5],
    [-10, -11],
    [-12, -13],
    [-14, -15],
  ]
