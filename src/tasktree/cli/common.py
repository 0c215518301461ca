"""What every command needs: the site, who is asking, and the options and arguments that recur."""

from __future__ import annotations

import contextlib
import getpass
import json
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tasktree.cli import tables
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.host.garbage import collector_paused
from tasktree.host.terminal import printable

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

    from tasktree.site import Site

TIME_HELP = "a date and time, or now, 02:00, yesterday 02:00, 2h ago, in 3d"
TABLE_LIMIT = 50

_config: Path | None = None


def use_config(config: Path | None) -> None:
    global _config
    _config = config


def given_config() -> Path | None:
    """What --config names."""
    return _config


def open_site(about: str | None = None, *, with_steps: bool = False) -> Site:
    """Give `about` if the command needs only the schedule of that name. See `Site.read_only_for`."""
    with collector_paused(freeze=True):
        from tasktree.site import Site

        site = Site(_config)
        if about:
            site.read_only_for(about, with_steps=with_steps)
    return site


@contextlib.contextmanager
def whole_site(about: str | None = None) -> Iterator[Site]:
    """The site, for a command that reads all its files, prints and exits."""
    with collector_paused(freeze=True), open_site(about) as site:
        yield site


def who() -> str:
    """The user's name for the audit."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return f"user {os.getuid()}"


def print_json(value: object) -> None:
    """An array has one element on each line."""
    if isinstance(value, list) and value:
        print("[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n]")
    else:
        print(json.dumps(value, indent=2))


def print_json_rows(rows: Iterable[Any]) -> None:
    """Print records that have the method `as_json`."""
    print_json([row.as_json() for row in rows])


def say(value: object, style: str = "") -> None:
    """A line or more on stdout."""
    print(tables.painted(str(value), style))


def note(message: object) -> None:
    """For the person, on stderr: an error, a warning, or a remark that is no part of the data."""
    with contextlib.suppress(OSError):  # So that the two streams keep their order in one file.
        print(end="", flush=True)
    print(printable(str(message)), file=sys.stderr)


def confirm(refusal: str, *, yes: bool) -> None:
    """Ask on stderr whether to go ahead. `refusal` says what then did not happen."""
    with contextlib.suppress(typer.Abort), contextlib.redirect_stdout(sys.stderr):
        if yes or typer.confirm("Go ahead?", err=True):
            return
    raise TasktreeError(f"{refusal} --yes goes ahead without asking.")


def examples(*lines: str) -> str:
    """A command's epilog. Each line is what follows `tasktree`."""
    return "Examples:\n" + "\n".join("  tasktree " + line.replace("[", r"\[") for line in lines)


def moment(text: str, zone: ZoneInfo, option: str, *, end: bool = False) -> int:
    """The value of a time option. As the `end` of a range, a day without a time is its last second."""
    from tasktree.recurrence import read_moment

    with usage_of(option):
        return read_moment(text, zone, clock.now(), end=end)


@contextlib.contextmanager
def usage_of(option: str) -> Iterator[None]:
    """An error in here is wrong usage of that option."""
    try:
        yield
    except TasktreeError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def complete_name(context: typer.Context, incomplete: str) -> list[str]:
    """Schedules' names, or their paths after a slash."""
    config = context.find_root().params.get("config")
    use_config(Path(config) if config else None)
    try:
        with whole_site() as site:
            schedules = site.catalog.schedules.values()
    except (TasktreeError, OSError):
        return []
    names = {schedule.path if incomplete.startswith("/") else schedule.name for schedule in schedules}
    return sorted(
        name for name in names if name.isprintable() and name.casefold().startswith(incomplete.casefold())
    )


def name_argument(meaning: str, metavar: str | None = None) -> Any:
    """An argument that the shell completes with schedules' names."""
    return typer.Argument(help=meaning, metavar=metavar, autocompletion=complete_name)


def time_option(meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar="TIME", help=meaning)


Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would be done.")]
Name = Annotated[str, name_argument("A schedule's path, GUID or unique name.")]
_LIMIT_HELP = f"The most to show. Default: {TABLE_LIMIT} in a table, all in JSON."
Limit = Annotated[int | None, typer.Option("--limit", "-n", min=0, max=10**9, help=_LIMIT_HELP)]
Database = Annotated[
    str | None, typer.Option(metavar="NAME", help="One of `databases`. Default: the first agent's.")
]
