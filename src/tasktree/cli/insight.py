"""`tasktree why`, `forecast` and `diff`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated

import typer

from tasktree.cli import common
from tasktree.cli.common import say
from tasktree.host import clock

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

app = typer.Typer()

_DAY = 86400
_WEEK = 7 * _DAY
_TIME_ALONE = re.compile(r"\d\d?:\d\d(:\d\d)?")

Period = Annotated[
    str | None, typer.Option("--for", metavar="DURATION", help="How far to look ahead.", show_default="7d")
]


@app.command(epilog=common.examples("why Backup", "why Backup --at 02:00", "why Backup --at 2027-03-04"))
def why(
    name: common.Name,
    at: Annotated[
        str | None,
        common.time_option(
            "In the schedule's zone: a date and time, a day, 02:00 (the latest) or yesterday 02:00."
        ),
    ] = None,
    as_json: common.Json = False,
) -> None:
    """Say why a schedule did or did not run at a time, or why it is not running now."""
    from tasktree.recurrence.typed_moments import read_asked_time
    from tasktree.site import insight
    from tasktree.tasks.naming import UnknownScheduleError

    site = common.open_site(about=name)
    try:
        schedule = site.catalog.find(name)
    except UnknownScheduleError:
        if at or not (waiting := insight.why_without_file(site, name)):
            raise
        found, path, moment = waiting, None, None
    else:
        with common.usage_of("--at"):
            moment, span = read_asked_time(at or "", schedule.zone, clock.now())
        found, path = insight.why(site, schedule, moment, span), schedule.path
    if as_json:
        facts = {"schedule": path, "at": clock.iso(moment), "due": clock.iso(found.due)}
        common.print_json(facts | {"kind": found.kind.value, "text": found.text, "job": found.job})
    else:
        say(found.text)


@app.command(epilog=common.examples("forecast", "forecast --for 24h --outage 22:00..06:00"))
def forecast(
    period: Period = None,
    outage: Annotated[
        str | None, typer.Option(metavar="FROM..TO", help="Suppose that no agent runs between these times.")
    ] = None,
    as_json: common.Json = False,
) -> None:
    """Show what will run, and what will be late, skipped or collide."""
    from tasktree.cli import insight_forecast, words
    from tasktree.site import insight

    with common.whole_site() as site:
        down = None if outage is None else _outage(outage, site.settings.time_zone)
        seconds = _seconds(period)
        if down and period is None:
            seconds = max(seconds, down[1] + _DAY - int(clock.now()))
        try:
            with insight_forecast.progress_bar() as progress:
                found = insight.forecast(site, seconds, down, progress)
        except insight.PeriodError as error:
            raise typer.BadParameter(str(error)) from None
        if as_json:
            insight_forecast.print_json(found)
        else:
            insight_forecast.show(found, site.settings, words.namer(site))


@app.command(epilog=common.examples("diff", "diff origin/main --for 30d", "diff ../live --json"))
def diff(
    against: Annotated[
        str, typer.Argument(metavar="[GIT-REF | FOLDER]", help="What to compare with.")
    ] = "HEAD",
    period: Period = None,
    as_json: common.Json = False,
) -> None:
    """Show which runs an edit adds, drops or moves. Exits with 1 if it makes a schedule invalid."""
    from tasktree.cli import insight_diff
    from tasktree.insight.diff.changes import Edit
    from tasktree.site import insight

    seconds = _seconds(period)
    try:
        with common.whole_site() as site:
            changes = insight.diff(site, against, seconds)
    except insight.PeriodError as error:
        raise typer.BadParameter(str(error), param_hint="--for") from None
    if as_json:
        common.print_json([insight_diff.as_json(change) for change in changes])
    else:
        insight_diff.show(changes, against, seconds)
    raise typer.Exit(int(any(change.edit is Edit.BROKEN for change in changes)))


def _seconds(period: str | None) -> int:
    from tasktree.recurrence import parse_duration

    with common.usage_of("--for"):
        return _WEEK if period is None else parse_duration(period)


def _outage(text: str, zone: ZoneInfo) -> tuple[int, int]:
    start, dots, end = (part.strip() for part in text.partition(".."))
    if not (start and dots and end):
        example = "'2027-03-04 22:00..2027-03-05 06:00' or 22:00..06:00"
        raise typer.BadParameter(f"{text!r} is not FROM..TO; write it as {example}.", param_hint="--outage")
    first = _coming(start, zone, clock.now(), end=False)
    return first, _coming(end, zone, first, end=True)


def _coming(text: str, zone: ZoneInfo, after: float, *, end: bool) -> int:
    """Read a moment. A time of day alone is the first such from `after` on."""
    from tasktree.recurrence import read_moment

    with common.usage_of("--outage"):
        if not _TIME_ALONE.fullmatch(text):
            return read_moment(text, zone, clock.now(), end=end)
        today = read_moment(text, zone, after)
        return today if today >= after - after % 60 else read_moment(f"tomorrow {text}", zone, after)
