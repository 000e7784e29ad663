"""Draws each camera's score at every offset."""

from pathlib import Path

from matplotlib import figure

from videosync.sync.pair import Verdict
from videosync.sync.result import Result

_WORDS = {
  Verdict.UNRELATED: "no peak stands out",
  Verdict.AMBIGUOUS: "rival peaks",
  Verdict.VAGUE: "not to within a frame",
}


def write(path: Path, result: Result) -> None:
  others = result.cameras[1:]
  page = figure.Figure((8, 0.4 + 2.2 * len(others)), layout="constrained")
  panels = page.subplots(len(others), squeeze=False)[:, 0]
  for number, (camera, axes) in enumerate(zip(others, panels, strict=True), 1):
    title, match = f"cam_{number} ({_short(camera.path)})", camera.match
    if match and camera.partner:
      peaks_s = [match.segments[0].offset_s, *match.rivals_s]
      found = camera.offset_s is not None
      verdict = "the offset jumps" if camera.segments else "left out"
      verdict = _WORDS.get(match.verdict, verdict)
      title += f" against {_short(camera.partner.source.name)}: "
      title += f"{peaks_s[0]:+.3f} s" if found else verdict
      for peak_s in peaks_s if match.verdict is not Verdict.UNRELATED else []:
        axes.axvline(peak_s, color="C2" if found else "C3", lw=5, alpha=0.3)
      axes.plot(match.offsets_s, match.scores, lw=0.8)
      axes.set(xlabel="offset (s)", ylabel="score (σ of chance)")
      axes.set_ylim(top=max(10, 1.05 * match.scores.max()))
      axes.spines[["top", "right"]].set_visible(False)
    else:
      title += ": nothing to compare"
      axes.set_axis_off()
    axes.set_title(title, loc="left", fontsize=10, parse_math=False)
  page.savefig(path, dpi=110)


def _short(path: str) -> str:
  return Path(path).name.encode(errors="replace").decode()[-30:]
