"""`agent`, `admin` and `service`."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tasktree.cli import common
from tasktree.cli.common import say
from tasktree.errors import TasktreeError

if TYPE_CHECKING:
    from tasktree.settings import Settings

app = typer.Typer()
service = typer.Typer(no_args_is_help=True, help="Run the agent under systemd.")
app.add_typer(service, name="service")

User = Annotated[bool, typer.Option("--user", help="For your own service manager, not the system's.")]
UnitName = Annotated[str | None, typer.Option(help="The unit's name. Default: tasktree-<the site's folder>.")]
RunAs = Annotated[
    str | None, typer.Option(help="The account that a system unit runs as. Default: the site's owner.")
]
LogFormat = Annotated[
    Literal["text", "json"],
    typer.Option(envvar="TASKTREE_LOG_FORMAT", help="Plain lines, or one JSON object on each."),
]


@app.command()
def agent(
    once: Annotated[
        bool, typer.Option("--once", help="Make one pass, serve what is queued, wait for it and exit.")
    ] = False,
    log_format: LogFormat = "text",
) -> None:
    """Run the schedules and serve jobs until stopped."""
    from tasktree.admin.supervisor import Credentials, PagesProcess
    from tasktree.agent.lifetimes import Once, Service
    from tasktree.agent.service import run_with_signals
    from tasktree.service.heartbeat import MonitorHeartbeat
    from tasktree.service.notify import NotifyingAgent

    with logged(log_format), contextlib.ExitStack() as stack:
        settings = common.open_site().settings
        credentials = Credentials.take()
        running = NotifyingAgent(settings, Once() if once else Service())
        heartbeat = MonitorHeartbeat(running)
        if not once:
            running.on_ready.append(heartbeat.start)
            if settings.admin:
                pages = PagesProcess(settings.file, credentials, json_log=log_format == "json")
                running.on_ready.append(pages.start)
                stack.callback(pages.stop)
        went_well = run_with_signals(running)
        if once and settings.heartbeat_url and running.healthy():
            heartbeat.send(settings.heartbeat_url)
    raise typer.Exit(1 if once and not went_well else 0)


@app.command()
def admin(
    host: Annotated[
        str | None, typer.Option(help="The address to listen on. Default: the config's, else 127.0.0.1.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="0 takes any free one. Default: the config's, else 8750."),
    ] = None,
    log_format: LogFormat = "text",
) -> None:
    """Serve the admin pages, without running any job."""
    from tasktree.admin.address import listen
    from tasktree.admin.server import serve
    from tasktree.admin.supervisor import Credentials
    from tasktree.settings.model import Admin

    with logged(log_format):
        settings = common.open_site().settings
        where = settings.admin or Admin()
        where = dataclasses.replace(where, host=host or where.host, port=where.port if port is None else port)
        serve(settings, where, listen(where), Credentials.take(), functools.partial(print, flush=True))


@contextlib.contextmanager
def logged(log_format: str) -> Iterator[None]:
    """Log to stderr. With a JSON log, an error that ends the agent is logged as JSON too."""
    from tasktree.host.log import logging_to

    with logging_to(sys.stderr.fileno(), as_json=log_format == "json"):
        try:
            yield
        except TasktreeError as error:
            if log_format == "text":
                raise
            logging.getLogger("tasktree").error("%s", error)
            raise typer.Exit(1) from None


@service.command()
def unit(user: User = False, name: UnitName = None, run_as: RunAs = None) -> None:
    """Print a systemd unit for this site."""
    settings, name, text = _unit(user, name, run_as)
    print(text, end="")
    _mention_variables(settings, name, user)


@service.command()
def install(
    user: User = False,
    name: UnitName = None,
    run_as: RunAs = None,
    folder: Annotated[Path | None, typer.Option(help="Write it here instead of systemd's folder.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a unit that differs.")] = False,
) -> None:
    """Install the unit, and say how to start it."""
    from tasktree.service import unit as units

    settings, name, text = _unit(user, name, run_as)
    file = units.install(text, name, user=user, folder=folder, force=force)
    systemctl = "systemctl --user" if user else "sudo systemctl"
    say(f"Wrote {file}. To start it now and at every boot:")
    print(f"  {systemctl} daemon-reload\n  {systemctl} enable --now {name}")
    if user:
        print("  loginctl enable-linger    # or it stops when you log out")
    _mention_variables(settings, name, user)


def _unit(user: bool, name: str | None, run_as: str | None) -> tuple[Settings, str, str]:
    from tasktree.service.unit import unit_name, unit_text
    from tasktree.settings import load_settings

    if user and run_as:
        raise typer.BadParameter("a --user unit always runs as you.", param_hint="--run-as")
    # sudo drops the variables that the config reads, and the unit depends on no other key.
    settings = load_settings(common.given_config(), needed=["grace_period"])
    name = unit_name(settings, name)
    return settings, name, unit_text(settings, name, user=user, run_as=run_as)


def _mention_variables(settings: Settings, name: str, user: bool) -> None:
    from tasktree.service.unit import configuration_folder, variables_in_use

    if variables := variables_in_use(settings):
        file = configuration_folder(user=user) / "tasktree" / f"{name}.env"
        common.note(
            f"The service needs {', '.join(variables)}, and does not see this shell's variables; "
            f"put NAME=value lines in {file}, with mode 600."
        )
