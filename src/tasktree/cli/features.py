"""`tasktree feature`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from tasktree.cli import common
from tasktree.cli.common import say

if TYPE_CHECKING:
    from tasktree.site.tree.features import FeatureChange

app = typer.Typer()
feature = typer.Typer(no_args_is_help=True, help="Turn bundles of commands and schedules on and off.")
app.add_typer(feature, name="feature")

_Name = Annotated[str, typer.Argument(help="A name from `tasktree feature list`.")]


@feature.command("list")
def list_features(as_json: common.Json = False) -> None:
    """Show the features in the site's folder and in installed packages."""
    from tasktree.cli import tables
    from tasktree.errors import short_path
    from tasktree.site.tree import features

    site = common.open_site()
    rows = features.rows(site)
    if as_json:
        common.print_json([row.as_json() for row in rows])
    elif not rows:
        say(f"There are no features. Put one in {short_path(site.settings.features)}, or install one.")
    else:
        tables.print_table(
            ("Feature", "Status", "Title", "Description"),
            (
                (row.name, "active" if row.active else "off", row.title, row.problem or row.description)
                for row in rows
            ),
        )


@feature.command(epilog="Example: tasktree feature activate housekeeping")
def activate(name: _Name) -> None:
    """Run a feature's activation code and add its commands and schedules."""
    from tasktree.site.tree import features

    change = features.activate(common.open_site(), name, common.who())
    _tell(change, "active", "+")
    for schedule in change.schedules:
        for problem in schedule.problems:
            say(problem, "red" if problem.severity == "error" else "yellow")


@feature.command(epilog="Example: tasktree feature deactivate housekeeping")
def deactivate(name: _Name) -> None:
    """Remove a feature's commands and schedules, keep their history, and run its deactivation code."""
    from tasktree.site.tree import features

    _tell(features.deactivate(common.open_site(), name, common.who()), "off", "-")


def _tell(change: FeatureChange, state: str, sign: str) -> None:

    if change.output:
        say(change.output.rstrip())
    say(f"{change.name} is {'now' if change.changed else 'already'} {state}.")
    for schedule in change.schedules:
        say(f"  {sign} {schedule.path}")
