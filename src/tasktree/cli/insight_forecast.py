"""A forecast for people, as a timeline and a list, and for programs."""

from __future__ import annotations

import contextlib
import itertools
import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from zoneinfo import ZoneInfo

from rich.cells import cell_len, set_cell_size

from tasktree.cli.common import say
from tasktree.cli.tables import console, has_unicode, painted
from tasktree.forecast.findings import FindingKind, Forecast
from tasktree.host import clock
from tasktree.host.terminal import printable
from tasktree.settings import Settings
from tasktree.tasks.schedule import Schedule
from tasktree.text.timewords import counted, lasting, when

_MOST_ROWS = 40
_MOST_FINDINGS = 40
_MOST_CHAINS = 10
_WIDEST_NAME = 28
_BAR_AFTER = 1.0
# A cell shows the last of these that falls in it.
_NOTHING, _OUTAGE, _RUNS, _SKIPPED, _LATE = range(5)
_MARKS = {True: "·░█x!", False: ".~#x!"}
_STYLES = ("dim", "dim", "green", "yellow", "bold red")
_AXIS_FORMS = (120, "%b %Y"), (9, "%b %d"), (2, "%a %d")  # For a timeline of more than so many days.
_LEGEND = {_RUNS: "runs", _LATE: "late", _SKIPPED: "skipped or stopped", _OUTAGE: "outage"}


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[float], None] | None]:
    """Appears on a terminal once the work has taken a moment."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True)
    task, began = bar.add_task("Simulating", total=1), clock.monotonic()

    def advance(fraction: float) -> None:
        if clock.monotonic() - began > _BAR_AFTER:
            bar.start()
            bar.update(task, completed=fraction)

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()


def print_json(found: Forecast) -> None:
    """A row on each line, written as it is made: there may be half a million."""
    iso = clock.iso
    head = {
        "from": iso(found.start),
        "until": iso(found.until),
        "cut_short": found.cut_short,
        "outage": found.outage and {"from": iso(found.outage[0]), "to": iso(found.outage[1])},
        "notes": found.notes,
    }
    findings = (
        {
            "kind": kind.value,
            "schedule": schedule.path,
            "text": words,
            "count": runs,
            "first": iso(first),
            "delay": delay,
        }
        for kind, schedule, words, runs, first, delay in found.findings
    )
    skips = (
        {
            "schedule": skip.schedule.path,
            "slot": skip.slot or None,
            "reason": skip.reason.value,
            "first": iso(skip.first),
            "last": iso(skip.last),
            "count": skip.count,
        }
        for skip in found.skips
    )
    runs = (
        {
            "schedule": run.schedule.path,
            "slot": run.slot or None,
            "server": run.server,
            "due": iso(run.due),
            "start": iso(run.start),
            "end": iso(run.end),
            "stopped": run.stopped,
            "deadline": iso(run.deadline),
        }
        for run in found.runs
    )
    sys.stdout.write(json.dumps(head, indent=2).removesuffix("\n}"))
    _write_rows("findings", findings)
    _write_rows("skips", skips)
    _write_rows("runs", runs)
    sys.stdout.write("\n}\n")


def _write_rows(name: str, rows: Iterable[object]) -> None:
    sys.stdout.write(f',\n  "{name}": [')
    sys.stdout.writelines(f"{',' if place else ''}\n    {json.dumps(row)}" for place, row in enumerate(rows))
    sys.stdout.write("\n  ]")


def show(found: Forecast, settings: Settings, name_of: Callable[[Schedule], str]) -> None:
    zone = settings.time_zone
    schedules = {run.schedule.key: run.schedule for run in found.runs}
    schedules |= {finding.schedule.key: finding.schedule for finding in found.findings}
    names = {key: name_of(schedule) for key, schedule in schedules.items()}
    start, until = (when(moment // 60 * 60, zone) for moment in (found.start, found.until))
    say(f"{counted(len(found.runs), 'run')} from {start} to {until}", "bold")
    if found.runs or found.skips:
        say("")
        _timeline(found, settings, schedules, names)
    say("")
    for finding in found.findings[:_MOST_FINDINGS]:
        line = f"{names[finding.schedule.key]}: {finding.text}"
        if finding.first is not None:
            line += f"; {'first ' if finding.runs > 1 else ''}due {when(finding.first, zone)}"
        style = _STYLES[_SKIPPED if finding.kind in (FindingKind.SKIPPED, FindingKind.COLLISION) else _LATE]
        print(painted(f"{finding.kind:<10}", style) + printable(line))
    if len(found.findings) > _MOST_FINDINGS:
        say(f"and {len(found.findings) - _MOST_FINDINGS:,} more, which --json lists")
    if not found.findings:
        say("Nothing is late, skipped or collides.")
    for run in found.chain_ends[:_MOST_CHAINS]:
        due, end = when(run.due, zone), when(run.end or run.due, zone)
        say(f"The chain due {due} ends at {end}, with {names[run.schedule.key]}.")
    if len(found.chain_ends) > _MOST_CHAINS:
        say(f"and {counted(len(found.chain_ends) - _MOST_CHAINS, 'more chain')}")
    for note in found.notes:
        say(note, "yellow")


def _timeline(
    found: Forecast, settings: Settings, schedules: dict[str, Schedule], names: dict[str, str]
) -> None:
    counts = Counter(run.schedule.key for run in found.runs)
    troubled = (finding.schedule.key for finding in found.findings if finding.kind is not FindingKind.INVALID)
    by_path = sorted(schedules, key=lambda key: schedules[key].path.casefold())
    keys = list(dict.fromkeys([*troubled, *(key for key in by_path if key in counts)]))
    shown = set(keys[:_MOST_ROWS])
    labels = {key: printable(" ".join(names[key].split())[-_WIDEST_NAME:]) for key in by_path if key in shown}
    margin = min(max(map(cell_len, labels.values())), _WIDEST_NAME)
    digits = len(f"{max(counts.values(), default=0):,}")
    width = max(10, console().width - margin - digits - 3)
    step = max(found.until - found.start, 1) / width
    rows = {key: bytearray(width) for key in labels}

    def mark(row: bytearray, first: float, last: float, what: int) -> None:
        low, high = (min(max(int((moment - found.start) / step), 0), width - 1) for moment in (first, last))
        for cell in range(low, high + 1):
            row[cell] = max(row[cell], what)

    if found.outage:
        for row in rows.values():
            mark(row, *found.outage, _OUTAGE)
    for run in found.runs:
        if cells := rows.get(run.schedule.key):
            began = found.until if run.start is None else run.start
            if run.end is not None:
                mark(cells, began, run.end, _RUNS)
            if run.stopped:
                mark(cells, run.end or run.due, run.end or run.due, _SKIPPED)
            elif began - run.wanted > settings.late_after:
                place = run.due if run.start is None else began
                mark(cells, place, place, _LATE)
    for skip in found.skips:
        if (cells := rows.get(skip.schedule.key)) and skip.last >= found.start:
            # A skip range stores only its first and last time, so those between are drawn evenly.
            marks = min(skip.count, 2 * width)
            for place in range(marks):
                moment = skip.first + (skip.last - skip.first) * place / max(marks - 1, 1)
                mark(cells, moment, moment, _SKIPPED)

    signs = _MARKS[has_unicode()]
    say(" " * (margin + 1) + _axis(found.start, step, width, settings.time_zone), "dim")
    for key, label in labels.items():
        stretches = itertools.groupby(rows[key])
        drawn = "".join(painted(signs[cell] * len(list(same)), _STYLES[cell]) for cell, same in stretches)
        print(f"{set_cell_size(label, margin)} {drawn} {counts[key]:>{digits},}")
    if len(keys) > len(rows):
        say(f"and {counted(len(keys) - len(rows), 'more schedule')}")
    used = {cell for row in rows.values() for cell in row}
    legend = "".join(f"{signs[cell]} {words}   " for cell, words in _LEGEND.items() if cell in used)
    say(f"{' ' * margin} {legend}one column: {lasting(step if step < 600 else step // 60 * 60)}", "dim")


def _axis(start: float, step: float, width: int, zone: ZoneInfo) -> str:
    """Labels the columns in which a new month, day, hour or minute begins, as far as there is room."""
    span = step * width
    form = next((form for days, form in _AXIS_FORMS if span > days * 86400), "%H:%M")
    unit = form if form != "%H:%M" else "%H" if span > 3 * 3600 else "%M"
    line = ""
    for cell in range(width):
        before, after = (clock.to_datetime(start + edge * step, zone) for edge in (cell, cell + 1))
        label = "|" + format(after.replace(minute=0) if unit == "%H" else after, form)
        if format(before, unit) != format(after, unit) and len(line) <= cell <= width - len(label):
            line = line.ljust(cell) + label + " "
    return line.rstrip()
