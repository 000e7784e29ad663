from input_pipeline import threads


def test_results_come_in_order_and_work_stays_near_the_reader():
  started = []
  results = threads.in_parallel(lambda x: started.append(x) or -x, range(1000))
  assert next(results) == 0
  assert len(started) <= 4 * threads.COUNT + 1
  assert list(results) == list(range(-1, -1000, -1))
