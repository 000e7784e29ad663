"""The paper's Table 1 and its ablations, on the demo's data and stage I."""

from ml_collections import ConfigDict

from configs import stmd_demo


def get_config() -> ConfigDict:
  config = stmd_demo.get_config()
  config.comparisons = (
    "paper_head", "untrained", "points", "points_encoded", "tcc", "lamv",
    "synnet_parts", "synnet_points", "length", "background",
  )  # fmt: skip
  return config
