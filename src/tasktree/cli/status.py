"""`tasktree status`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from tasktree.cli import common, words
from tasktree.cli.common import say
from tasktree.errors import ProblemsError
from tasktree.host import clock
from tasktree.text import timewords

if TYPE_CHECKING:
    from tasktree.site import Site
    from tasktree.site.health.trouble import Trouble

app = typer.Typer()

_MOST_OF_A_KIND = 20


@app.command(epilog=common.examples("status", "status --json"))
def status(as_json: common.Json = False) -> None:
    """How the site is doing, and all that needs a person.

    The exit code is 1 if anything does.
    """
    from tasktree.site.health import trouble

    try:
        with common.whole_site() as site:
            found = trouble.current(site)
            if not as_json:
                _print_site(site)
    except ProblemsError as error:  # The config is broken.
        found = [trouble.Trouble(trouble.TroubleKind.INVALID, str(problem)) for problem in error.problems]
    if as_json:
        common.print_json([each.as_json() for each in found])
    else:
        _print_trouble(found)
    raise typer.Exit(1 if found else 0)


def _print_site(site: Site) -> None:
    from tasktree.site import StoreError
    from tasktree.site.health import trouble

    say(f"Site       {site.settings.folder}")
    try:
        facts = trouble.summary(site)
    except StoreError:  # The list of trouble reports the store.
        print()
        return
    off = f", {facts.disabled:,} disabled" if facts.disabled else ""
    say(f"Store      {facts.store}")
    say(f"Agents     {', '.join(facts.servers) or 'none'}")
    say(f"Schedules  {facts.schedules:,}{off}")
    unknown = f", {facts.unknown:,} with an agent that does not answer" if facts.unknown else ""
    say(f"Jobs       {facts.running:,} running, {facts.queued:,} queued{unknown}\n")


def _print_trouble(found: Sequence[Trouble]) -> None:
    from itertools import groupby

    from tasktree.cli import tables

    if not found:
        say("Nothing needs attention.", words.STYLES["succeeded"])
        return
    now = clock.now()
    rows: list[tuple[object, ...]] = []
    for kind, group in groupby(found, lambda each: each.kind):
        same = list(group)
        for each in same[:_MOST_OF_A_KIND]:
            since = timewords.distance(min(each.since, now), now) if each.since else "-"
            rows.append((tables.status(kind.value), since, each.message))
        if more := same[_MOST_OF_A_KIND:]:
            rows.append(
                (tables.status(kind.value), "", f"... and {len(more):,} more; --json shows them all.")
            )
    tables.print_table(("Trouble", "Since", "What"), rows)
