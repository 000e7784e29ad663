"""The methods that a config's `method` can name."""

from fsvda.methods import base, ssa2lign, supervised

METHODS: dict[str, type[base.Method]] = {
  "ssa2lign": ssa2lign.SSA2lign,
  "source_only": supervised.SourceOnly,
  "source_and_target": supervised.SourceAndTarget,
}
