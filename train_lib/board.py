"""Metrics for TensorBoard."""

import time
from pathlib import Path

from tensorboardX import record_writer, summary
from tensorboardX.proto import event_pb2

from input_pipeline import files
from train_lib.checkpoints import History


def write(folder: Path, rows: History) -> None:
  """Adds `rows` as one whole file.

  A SummaryWriter's thread would die on a full disk, and leave training waiting.
  """
  path = folder / f"events.out.tfevents.{rows[0]['step']:010}"
  with files.writing(path) as partial:
    writer = record_writer.RecordWriter(str(partial))
    for row in rows:
      for name in sorted(row.keys() - {"step"}):
        event = event_pb2.Event(
          wall_time=time.time(),
          step=int(row["step"]),
          summary=summary.scalar(name, row[name]),
        )
        writer.write(event.SerializeToString())
    writer.close()
