"""A forecast reduced to what a timeline draws: a few bars for each schedule, however often it runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from tasktree.forecast.findings import Finding
from tasktree.host.garbage import collector_paused
from tasktree.site import insight
from tasktree.site.core import Site
from tasktree.tasks.schedule import Schedule

_RESOLUTION = 100
"""Runs with less than one part in this many of the period between them share a bar."""

BarKind = Literal["runs", "waits", "skipped"]


class Bar(NamedTuple):
    kind: BarKind
    start: float
    end: float
    runs: int
    busy: float
    """The seconds between start and end that its runs take up."""

    @property
    def has_gaps(self) -> bool:
        return self.runs > 1 and self.busy < 0.9 * (self.end - self.start)


class Deadline(NamedTuple):
    at: int
    is_missed: bool


class TimelineRow(NamedTuple):
    schedule: Schedule
    runs: int
    bars: list[Bar]
    """In the order of drawing: skips, waits, then runs."""
    deadlines: list[Deadline]


class Timeline(NamedTuple):
    start: float
    until: float
    """Earlier than was asked for if the forecast was `cut_short`."""
    cut_short: bool
    rows: list[TimelineRow]
    """Schedules with findings first, then in the order of their first runs."""
    findings: list[Finding]
    notes: list[str]


@collector_paused()
def of_period(site: Site, seconds: int) -> Timeline:
    forecast = insight.forecast(site, seconds)
    now, until = forecast.start, forecast.until
    schedules = {each.schedule.key: each.schedule for each in forecast.findings}
    spans: dict[tuple[str, BarKind], list[tuple[float, float, int]]] = defaultdict(list)
    counts: dict[str, int] = defaultdict(int)
    deadlines: dict[str, dict[int, bool]] = defaultdict(dict)
    for run in forecast.runs:
        key = run.schedule.key
        schedules[key] = run.schedule
        counts[key] += 1
        if deadline := run.deadline:
            deadlines[key][deadline] = False
        start = until if run.start is None else run.start
        if start - run.due >= 1 and start > now:
            spans[key, "waits"].append((run.due, start, 1))
        if run.start is not None:
            spans[key, "runs"].append((run.start, until if run.end is None else run.end, 1))
    for skip in forecast.skips:
        schedules[skip.schedule.key] = skip.schedule
        spans[skip.schedule.key, "skipped"].append((skip.first, skip.last, skip.count))
    for miss in forecast.misses:
        deadlines[miss.schedule.key][miss.deadline] = True
    kinds: tuple[BarKind, ...] = "skipped", "waits", "runs"
    gap = seconds / _RESOLUTION
    rows = [
        TimelineRow(
            schedule,
            counts[key],
            [bar for kind in kinds if (key, kind) in spans for bar in _bars(kind, spans[key, kind], gap)],
            _marks(deadlines[key], now, until, gap) if key in deadlines else [],
        )
        for key, schedule in schedules.items()
    ]
    return Timeline(now, until, forecast.cut_short, rows, forecast.findings, forecast.notes)


def _marks(deadlines: Mapping[int, bool], start: float, until: float, gap: float) -> list[Deadline]:
    """The deadlines to draw: at most one in each `gap` of the period, and a missed one if there is any."""
    marks = [Deadline(*each) for each in deadlines.items() if start <= each[0] <= until]
    return sorted({each.at // gap: each for each in sorted(marks, key=lambda each: each.is_missed)}.values())


def _bars(kind: BarKind, spans: Iterable[tuple[float, float, int]], gap: float) -> Iterator[Bar]:
    """Joins the spans that are less than `gap` apart."""
    first = last = busy = 0.0
    runs = 0
    for start, end, count in sorted(spans):
        if runs and start - last >= gap:
            yield Bar(kind, first, last, runs, busy)
            runs = 0
        if not runs:
            first, last, busy = start, start, 0
        busy += max(end - max(start, last), 0)
        last, runs = max(last, end), runs + count
    if runs:
        yield Bar(kind, first, last, runs, busy)
