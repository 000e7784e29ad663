"""A sweep that compares `adapt_cpu.py` with the paper's recipe, on real clips.

    python main.py sweep --config=benchmarks/actions.py --workdir=W \\
      --config.data.folder=FOLDER

FOLDER holds {arid,jhmdb}/{train,test}/CLASS/*.mp4. Each seed draws its own
supports, and every method gets the same ones.
"""

from flax.traverse_util import flatten_dict

from configs import adapt_cpu, ssa2lign_cpu


def get_config():
  config = ssa2lign_cpu.get_config()
  ours, theirs = (
    flatten_dict(each.to_dict() | {"sweep": 0}, sep=".")
    for each in (adapt_cpu.get_config(), config)
  )
  preprocessing = {
    "method": "source_and_target",
    "model.standardise": True,
    "sampling.stride": 0,
    "sampling.snippets": 1,
  }
  # The best of three rates on validation; source_and_target keeps its own.
  slower = {"optimizer.learning_rate": 0.001}
  config.sweep.variants = {
    "adapt_cpu": {k: value for k, value in ours.items() if value != theirs[k]},
    "with_our_preprocessing": preprocessing,
    "source_only": {"method": "source_only", **slower},
    "ssa2lign": {"method": "ssa2lign", **slower},
    **{
      name: config.sweep.variants[name] | slower
      for name in ("ssa_only", "semantic_only")
    },
    # An upper bound on what the supports can teach; run only when named.
    "every_target_clip": {"method": "ssa2lign", "data.shots": 0, **slower},
  }
  config.sweep.update(
    tasks=("jhmdb-to-arid", "arid-to-jhmdb"),
    methods=(
      *("source_and_target", "ssa_only", "semantic_only", "ssa2lign"),
      *("source_only", "with_our_preprocessing", "adapt_cpu"),
    ),
    shots=(5,),
    supports=(-1,),
    seeds=tuple(range(5)),
  )
  return config
