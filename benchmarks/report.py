"""Taking turns at measuring, and the table of medians."""

import operator
import statistics
import sys
from importlib import metadata
from typing import NamedTuple

_TESTS = {"≤": operator.le, "<": operator.lt, "≥": operator.ge}


def version(peer):
    """A single case needs only its own peers."""
    try:
        return metadata.version(peer)
    except metadata.PackageNotFoundError:
        return "(not installed)"


class Effort(NamedTuple):
    runs: int
    scale: float

    def size(self, full, least=1):
        return max(round(full * self.scale), least)

    def medians(self, contestants):
        """Call each in turn, `runs` times. Each returns named figures; the result has their medians."""
        samples = {name: [] for name in contestants}
        for run in range(self.runs):
            for name, measure in contestants.items():
                samples[name].append(figures := measure())
                shown = ", ".join(f"{key} {number(value)}" for key, value in figures.items())
                print(f"  run {run + 1}, {name}: {shown}", file=sys.stderr)
        return {
            name: {key: statistics.median(each[key] for each in taken) for key in taken[0]}
            for name, taken in samples.items()
        }


class Row(NamedTuple):
    case: str
    unit: str
    ours: float
    beside: str = ""
    theirs: float | None = None
    target: tuple[str, float] | None = None
    """A comparison and a bound: for the ratio ours / theirs if there is a peer, else for our figure."""

    def cells(self):
        ratio = self.ours / self.theirs if self.theirs else None
        target = met = ""
        if self.target:
            sign, bound = self.target
            target = f"{sign} {bound:g}" + (f" {self.unit}" if ratio is None else "")
            met = "yes" if _TESTS[sign](self.ours if ratio is None else ratio, bound) else "**no**"
        theirs = "" if self.theirs is None else f"{number(self.theirs)} {self.unit}"
        shown = "" if ratio is None else f"{ratio:.2f}"
        return self.case, f"{number(self.ours)} {self.unit}", self.beside, theirs, shown, target, met


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(rows):
    head = "Case", "tasktree", "Beside", "Its figure", "Ratio", "Target", "Met"
    return "\n".join(
        f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *map(Row.cells, rows))
    )
