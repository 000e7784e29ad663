"""Short runs of frames as H.264, each of which decodes without the others."""

import av
import cv2
import numpy as np
from jaxtyping import UInt8

LENGTH = 8
# H.264's step doubles every 6. At this quantiser, a picture of this contrast
# comes back with an error of 2 to 4% of its standard deviation.
_QUANTISER, _CONTRAST = 12, 50
_DARKEST = 8


def encode(frames: UInt8[np.ndarray, "T S S 3"], exact: bool) -> bytes:
  """Compresses `frames`: losslessly, or with an error that follows contrast.

  A fixed quality would flatten dark video, all of whose detail lies within a
  few levels. For the same reason, the planes keep their full range and size,
  and the darkest runs are always exact. The first byte says whether a run is.
  """
  contrast = frames[0, ::2, ::2].std(axis=(0, 1)).mean() + 1e-3
  exact = exact or bool(contrast < _DARKEST)
  quantiser = _QUANTISER + 6 * np.log2(min(1, contrast / _CONTRAST))
  codec = av.CodecContext.create("libx264", "w")
  codec.height, codec.width = frames.shape[1:3]
  codec.pix_fmt, codec.thread_count = "yuv444p", 1
  codec.options = {
    "qp": "0" if exact else str(max(1, round(quantiser))),
    "preset": "ultrafast" if exact else "superfast",
    "tune": "fastdecode,zerolatency",
  }
  packets = []
  for pixels in frames:
    planes = pixels if exact else cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    frame = av.VideoFrame.from_ndarray(np.stack(cv2.split(planes)), "yuv444p")
    packets += codec.encode(frame)
  return bytes([exact]) + b"".join(map(bytes, packets + codec.encode(None)))


def decode(run: bytes) -> list[UInt8[np.ndarray, "S S 3"]]:
  exact, data = run[0], run[1:]
  codec = av.CodecContext.create("h264", "r")
  codec.thread_count = 1
  frames = []
  for packet in [*codec.parse(data), *codec.parse(None), None]:
    for frame in codec.decode(packet):
      planes = cv2.merge(list(frame.to_ndarray()))
      frames.append(
        planes if exact else cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB)
      )
  return frames
