"""What every command needs: the site, who is asking, and the options and arguments that recur."""

from __future__ import annotations

import getpass
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from tasktree.site import Site

_config: Path | None = None


def use_config(config: Path | None) -> None:
    global _config
    _config = config


def open_site() -> Site:
    from tasktree.site import Site

    return Site(_config)


def who() -> str:
    """For the record of who did what."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return f"user {os.getuid()}"


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def moment(text: str, site: Site, option: str) -> int:
    """The value of a time option, read in the site's zone. A bad one is wrong usage."""
    from tasktree.recurrence import RecurrenceError, parse_moment

    try:
        return parse_moment(text, site.settings.time_zone)
    except RecurrenceError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def _complete_name(incomplete: str) -> list[str]:
    from tasktree.errors import TasktreeError

    try:
        names = {schedule.name for schedule in open_site().catalog.schedules.values()}
    except TasktreeError:
        return []
    return sorted(name for name in names if name.casefold().startswith(incomplete.casefold()))


Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Name = Annotated[
    str, typer.Argument(help="A schedule's path, GUID or unique name.", autocompletion=_complete_name)
]
