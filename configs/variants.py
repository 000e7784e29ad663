"""Rows of the SSA²lign paper's tables and plots, which a sweep can name."""


def of_the_paper() -> dict[str, dict | list[str]]:
  """Gives each row its changes to the config, and each table its rows."""
  semantic: dict[str, object] = {"loss.statistical_weight": 0.0}
  terms = ("prototype", "cross_snippet", "interpolation")
  table_4: dict[str, dict] = {
    "ssa_only": semantic | {"loss.semantic_weight": 0.0},
    "no_ssa": {"sampling.stochastic": False},
    "semantic_no_attention": semantic | {"loss.attention": False},
    **{
      f"{kept}_only": semantic
      | {f"loss.{term}_weight": 0.0 for term in terms if term != kept}
      for kept in terms
    },
    "semantic_only": semantic,
  }
  table_5: dict[str, dict] = {
    "coral": {"loss.discrepancy": "coral"},
    "mmd": {"loss.discrepancy": "mmd"},
    "all_pairs": {"loss.all_pairs": True},
    "source_prototypes": {"loss.source_prototypes": True},
    "spatial_augmentation": {
      "sampling.stochastic": False,
      "sampling.spatial_augmentation": True,
    },
  }
  ranges: dict[str, tuple] = {
    "loss.semantic_weight": (0.1, 0.5, 1.5),
    "loss.prototype_update": (0.0, 0.3, 1.0),
    "sampling.snippets": (1, 5, 7, 9),
  }
  sensitivity = {
    f"{field.split('.')[1]}_{value}": {field: value}
    for field, values in ranges.items()
    for value in values
  }
  rows: dict[str, dict] = {**table_4, **table_5, **sensitivity}
  return {name: {"method": "ssa2lign", **x} for name, x in rows.items()} | {
    "tables_1_to_3": [
      *("source_only", "source_and_target", "trx", "strm", "hyrsm", "dann"),
      *("mk_mmd", "mdd", "sava", "acan", "fada", "d_sne", "ssa2lign"),
    ],
    "table_4": ["source_and_target", *table_4, "ssa2lign"],
    "table_5": [*table_5, "ssa2lign"],
    "sensitivity": [*sensitivity, "ssa2lign"],
  }


def whole_benchmark(*data_sets: str) -> dict[str, tuple]:
  """The paper's protocol: every task, at 3 shot counts, 25 times."""
  return {
    "tasks": tuple(
      f"{a}-to-{b}" for b in data_sets for a in data_sets if a != b
    ),
    "shots": (10, 5, 3),
    "supports": tuple(range(5)),
    "seeds": tuple(range(5)),
  }
