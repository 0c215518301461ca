"""`tasktree agent` and `tasktree admin`."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import logging
import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from tasktree.cli import common
from tasktree.errors import TasktreeError

app = typer.Typer()


class Format(enum.StrEnum):
    TEXT = "text"
    JSON = "json"


LogFormat = Annotated[
    Format, typer.Option(envvar="TASKTREE_LOG_FORMAT", help="Plain lines, or one JSON object on each.")
]


@app.command()
def agent(
    once: Annotated[
        bool, typer.Option("--once", help="Make one pass, serve what is queued, wait for it and exit.")
    ] = False,
    log_format: LogFormat = Format.TEXT,
) -> None:
    """Run the schedules and serve jobs until stopped."""
    from tasktree.admin.credentials import Credentials
    from tasktree.admin.supervisor import PagesProcess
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
                pages = PagesProcess(settings.file, credentials, json_log=log_format is Format.JSON)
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
    log_format: LogFormat = Format.TEXT,
) -> None:
    """Serve the admin pages, without running any job."""
    from tasktree.admin.address import listen
    from tasktree.admin.credentials import Credentials
    from tasktree.admin.server import serve
    from tasktree.settings.model import Admin

    with logged(log_format):
        settings = common.open_site().settings
        where = settings.admin or Admin()
        where = dataclasses.replace(where, host=host or where.host, port=where.port if port is None else port)
        serve(settings, where, listen(where), Credentials.take(), functools.partial(print, flush=True))


@contextlib.contextmanager
def logged(log_format: Format) -> Iterator[None]:
    """Log to stderr. With a JSON log, an error that ends the agent is logged as JSON too."""
    from tasktree.host.log import logging_to

    with logging_to(sys.stderr.fileno(), as_json=log_format is Format.JSON):
        try:
            yield
        except TasktreeError as error:
            if log_format is Format.TEXT:
                raise
            logging.getLogger("tasktree").error("%s", error)
            raise typer.Exit(1) from None
