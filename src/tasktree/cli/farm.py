"""`tasktree servers` and `tasktree store`."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tasktree.cli import common, tables
from tasktree.cli.common import say
from tasktree.errors import short_path
from tasktree.text import timewords

if TYPE_CHECKING:
    from tasktree.site import Site

app = typer.Typer()
servers = typer.Typer()
store = typer.Typer(no_args_is_help=True, help="Restore the store from a backup, or move it to PostgreSQL.")
app.add_typer(servers, name="servers")
app.add_typer(store, name="store")

_POLL = 0.2

Server = Annotated[str, typer.Argument(metavar="NAME", help="As `tasktree servers` shows it.")]


@servers.callback(
    invoke_without_command=True,
    epilog=common.examples("servers", "servers drain web-2 --wait", "servers resume web-2"),
)
def show(context: typer.Context, as_json: common.Json = False) -> None:
    """Show the servers, their load, which one plans, and any whose tree differs."""
    if context.invoked_subcommand:
        return
    from tasktree.site.health.servers import rows

    with common.open_site() as site:
        found = rows(site)
        with site.store.read() as tx:
            now = tx.now
    if as_json:
        common.print_json_rows(found)
    elif not found:
        common.note("No agent is up; `tasktree agent` starts one.")
    else:
        cells = (
            (
                row.name,
                tables.status(row.status),
                "yes" if row.planner else "",
                f"{row.running} of {row.workers}",
                tables.Styled(f"{row.tree} (differs)", "yellow") if row.tree_differs else row.tree or "-",
                timewords.distance(row.seen, now),
            )
            for row in found
        )
        tables.print_table(("Server", "Status", "Planner", "Jobs", "Tree", "Heard"), cells)


@servers.command(epilog=common.examples("servers drain web-2 --wait"))
def drain(
    name: Server,
    wait: Annotated[bool, typer.Option("--wait", help="Return once its last job has ended.")] = False,
) -> None:
    """Have a server finish its jobs and take no new ones, until it is resumed."""
    from tasktree.site.health import servers

    with common.open_site() as site:
        servers.drain(site, name, common.who())
        if running := _running(site, name):
            say(f"{name} takes no new jobs, and has {timewords.counted(running, 'job')} to finish.")
        while wait and running:
            time.sleep(_POLL)
            running = _running(site, name)
    if not running:
        say(f"{name} is drained; `tasktree servers resume {name}` puts it back to work.")


@servers.command(epilog=common.examples("servers resume web-2"))
def resume(name: Server) -> None:
    """Let a drained server take jobs again."""
    from tasktree.site.health import servers

    with common.open_site() as site:
        servers.drain(site, name, common.who(), draining=False)
    say(f"{name} takes jobs again.")


def _running(site: Site, name: str) -> int:
    from tasktree.site.health.servers import rows

    return sum(row.running for row in rows(site) if row.name.casefold() == name.casefold())


@store.command(epilog=common.examples("store copy postgresql://tasktree@db.example.org/tasktree"))
def copy(
    url: Annotated[
        str,
        typer.Argument(
            metavar="URL", help="An empty PostgreSQL database. $PGPASSWORD may hold the password."
        ),
    ],
) -> None:
    """Copy the site's whole state from SQLite to PostgreSQL. Stop the agent first."""
    from tasktree.site.moving import copy_store

    with common.open_site() as site:
        label, rows = copy_store(site, url, common.who())
    say(
        f"Copied {timewords.counted(rows['schedules'], 'schedule')}, {timewords.counted(rows['jobs'], 'job')} "
        f"and {timewords.counted(rows['work_items'], 'work item')} to {label}.\n"
        "Now set `store` to that URL wherever the site is used, and start the agents."
    )


@store.command(epilog=common.examples("store restore .tasktree/backups/tasktree-20270104T020000Z.db"))
def restore(
    file: Annotated[Path, typer.Argument(help="A backup that BackUpStore wrote.")],
    with_tokens: Annotated[
        bool, typer.Option("--with-tokens", help="Add the backup's API tokens, even those revoked since.")
    ] = False,
) -> None:
    """Replace the store with a backup, and keep a copy of what it holds now. Stop the agent first."""
    from tasktree.scheduling.restoring import restore_store
    from tasktree.site.access import tokens

    with common.open_site() as site:
        kept = restore_store(site.settings, file, common.who(), with_tokens=with_tokens)
    with common.open_site() as site:
        names = [each.name for each in tokens.listing(site)]
    access = (
        f"These API tokens are in the store: {', '.join(names)}." if names else "The store has no API tokens."
    )
    if not (names or with_tokens):
        access += " Any in the backup were left out, as they may have been revoked; --with-tokens adds them."
    say(
        f"Restored {short_path(file)}. The store as it was before is in {short_path(kept)}.\n"
        f"{access}\n"
        "What ran after the backup counts as missed; `tasktree due` shows what the agent will start."
    )
