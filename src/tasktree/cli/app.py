"""Puts the commands together, and turns errors into a message and an exit code."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from tasktree.cli import admin, agent, common, farm, features, insight, service
from tasktree.errors import TasktreeError
from tasktree.terminal import printable

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)

for module in (agent, insight, features, farm, service, admin):
    app.add_typer(module.app)


@app.callback()
def _options(
    config: Annotated[
        Path | None,
        typer.Option(
            help="The config file. Default: $TASKTREE_CONFIG, else the nearest sitecore.config.yaml."
        ),
    ] = None,
) -> None:
    """Runs the commands and schedules of a content tree: on time, never twice, never silent."""
    common.use_config(config)


def main() -> None:
    try:
        app(_config_first(sys.argv[1:]), prog_name="tasktree")
    except TasktreeError as error:
        print(printable(str(error)), file=sys.stderr)
        sys.exit(1)


def _config_first(arguments: list[str]) -> list[str]:
    """People put --config after the command as often as before it."""
    for place, argument in enumerate(arguments):
        if argument == "--":
            break
        if argument.partition("=")[0] == "--config":
            end = place + (1 if "=" in argument else 2)
            return arguments[place:end] + arguments[:place] + arguments[end:]
    return arguments
