"""`tasktree admin`."""

from __future__ import annotations

import dataclasses
import functools
from typing import Annotated

import typer

from tasktree.cli import common
from tasktree.cli.agent import Format, LogFormat, logged

app = typer.Typer()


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
