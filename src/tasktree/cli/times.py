"""`tasktree next`."""

from __future__ import annotations

import dataclasses
import itertools
import math
import os
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from tasktree.cli import common
from tasktree.cli.common import say
from tasktree.errors import ProblemsError, TasktreeError
from tasktree.host import clock
from tasktree.text import timewords

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

    from tasktree.planner import Cursor, Situation, Timing
    from tasktree.site import Site
    from tasktree.tasks.schedule import Schedule

app = typer.Typer()


class _Subject(NamedTuple):
    zone: ZoneInfo
    timing: Timing
    cursor: Cursor | None
    situation: Situation
    arriving: str | None = None
    """For `on arrival`, the type of the work items."""


@app.command(
    "next",
    epilog=common.examples(
        "next Backup",
        "next '0 2 * * MON-FRI' --count 10 --zone Europe/Copenhagen",
        "next '20190903|99990101|127|00:05:00' --last-run '3m ago'",
    ),
)
def next_times(
    what: Annotated[
        str,
        common.name_argument(
            "A schedule, or a schedule string to try out, which needs no site.", "NAME|STRING"
        ),
    ],
    start: Annotated[
        str | None, common.time_option(f"Start here, not now: {common.TIME_HELP}.", "--from")
    ] = None,
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=100_000, help="How many times.")] = 5,
    zone: Annotated[
        str | None, typer.Option("--zone", metavar="ZONE", help="A time zone, such as Europe/Copenhagen.")
    ] = None,
    last_run: Annotated[str | None, common.time_option("As if it last ran then.")] = None,
    as_json: common.Json = False,
) -> None:
    """A schedule's rule in words, and its coming due times.

    The times are those of an agent that starts now, or at --from.
    """
    from tasktree.planner import Situation, upcoming
    from tasktree.recurrence import parse_zone

    with common.usage_of("--zone"):
        chosen = None if zone is None else parse_zone(zone)
    place, timing, cursor, situation, arriving = _subject(what, chosen)
    now = clock.now()
    first = now if start is None else common.moment(start, place, "--from")
    if last_run:
        timing = dataclasses.replace(timing, file_last_run=common.moment(last_run, place, "--last-run"))
        cursor, situation = None, Situation(enabled=situation.enabled, new_store=True)
    times = list(itertools.islice(upcoming(timing, cursor, first, situation), count))
    if as_json:
        common.print_json([clock.iso(time) for time in times])
        return

    if arriving:
        say(f"It has no due times: a job starts whenever a work item of the type {arriving} waits.")
        if not situation.enabled:
            say("It is disabled, so none starts now.")
        return
    if timing.recurrence is None:
        say("It has no Schedule, so it runs only by hand, with `tasktree run`.")
        return
    say(f"{timing.recurrence.words(first)} ({place})", "bold")
    for time in times:
        local = clock.to_datetime(time, place)
        say(f"  {local:%a} {timewords.absolute(time, place)} {local:%Z}  {timewords.distance(time, now)}")
    if len(times) < count and situation.enabled:
        say("No run follows.")
    elif len(times) < count:
        say("It is disabled, or a schedule before it does not run, so no run follows.")
    for warning in timing.recurrence.warnings(first):
        common.note(f"warning: {warning}")


def _subject(what: str, zone: ZoneInfo | None) -> _Subject:
    from tasktree.settings import find_config

    try:
        find_config(common.given_config())
    except TasktreeError:
        if common.given_config() or os.environ.get("TASKTREE_CONFIG"):
            raise
        return _string(what, zone or _local_zone(), 0)

    from tasktree.recurrence import RecurrenceError
    from tasktree.tasks.catalog import UnknownScheduleError

    with common.whole_site(about=what) as site:
        try:
            return _named(site, site.catalog.find(what), zone)
        except UnknownScheduleError as unknown:
            try:
                return _string(what, zone or site.settings.time_zone, site.settings.frequency)
            except RecurrenceError as error:
                if what[:1].isalpha() or what[:1] in ("/", "{"):  # It may have been meant as a name.
                    raise TasktreeError(f"{unknown}\nAs a schedule string: {error}") from None
                raise


def _local_zone() -> ZoneInfo:
    from tasktree.recurrence import RecurrenceError, machine_zone

    try:
        return machine_zone()
    except RecurrenceError as error:
        raise TasktreeError(f"This machine's time zone cannot be read, so give --zone: {error}") from None


def _string(text: str, zone: ZoneInfo, frequency: int) -> _Subject:
    from tasktree.planner import Situation, Timing
    from tasktree.recurrence import parse

    return _Subject(zone, Timing(parse(text, zone, frequency=frequency)), None, Situation(new_store=True))


def _named(site: Site, schedule: Schedule, zone: ZoneInfo | None) -> _Subject:
    from tasktree.content import internals
    from tasktree.recurrence import parse
    from tasktree.site.tree.schedules import leading_heads, stopped_before, surveyed

    if schedule.error:
        raise ProblemsError([schedule.error])
    (found,), now = surveyed(site, [schedule])
    stopped = stopped_before(site, [found], now).get(schedule.key)
    place = schedule.zone
    if schedule.follows and found.situation.enabled:
        head = leading_heads(site, [found]).get(schedule.key)
        found = head or found._replace(situation=dataclasses.replace(found.situation, enabled=False))
        schedule = found.schedule
    if stopped and found.situation.enabled:
        until = stopped.until if stopped.until < math.inf else None
        found = found._replace(
            situation=dataclasses.replace(found.situation, enabled=False, disabled_until=until)
        )
    timing = schedule.timing
    if zone and timing.recurrence:
        recurrence = parse(
            timing.recurrence.text,
            zone,
            frequency=site.settings.frequency,
            serialized=schedule.item is not None and internals.is_serialized(schedule.item),
            identity=schedule.key,
        )
        timing = dataclasses.replace(timing, recurrence=recurrence)
    arriving = schedule.work_item_type if schedule.on_arrival else None
    return _Subject(zone or place, timing, found.cursor, found.situation, arriving)
