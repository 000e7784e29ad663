"""The methods that a config's `method` can name."""

from collections.abc import Callable

from fsvda.methods import (
  acan,
  adapt,
  hyrsm,
  pairwise,
  sava,
  ssa2lign,
  statistical,
  supervised,
  trx,
)
from fsvda.methods.base import Method

METHODS: dict[str, type[Method]] = {
  "ssa2lign": ssa2lign.SSA2lign,
  "adapt": adapt.Adapt,
  "source_only": supervised.SourceOnly,
  "source_and_target": supervised.SourceAndTarget,
  "trx": trx.TRX,
  "strm": trx.STRM,
  "hyrsm": hyrsm.HyRSM,
  "dann": statistical.DANN,
  "mk_mmd": statistical.MKMMD,
  "mdd": statistical.MDD,
  "sava": sava.SAVA,
  "acan": acan.ACAN,
  "fada": pairwise.FADA,
  "d_sne": pairwise.DSNE,
}


def register(name: str) -> Callable[[type[Method]], type[Method]]:
  """A class decorator, by which a config file adds a method of its own."""

  def add(method: type[Method]) -> type[Method]:
    METHODS[name] = method
    return method

  return add
