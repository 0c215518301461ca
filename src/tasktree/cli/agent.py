"""`tasktree agent`."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from tasktree.cli import common

app = typer.Typer()


@app.command()
def agent(
    once: Annotated[
        bool, typer.Option("--once", help="Make one pass, serve what is queued, wait for it and exit.")
    ] = False,
) -> None:
    """Run the schedules and serve jobs until stopped."""
    from tasktree.agent.log import logging_to
    from tasktree.agent.service import Agent
    from tasktree.agent.signals import run_with_signals
    from tasktree.store.agents import Role

    settings = common.open_site().settings
    with logging_to(sys.stderr.fileno()):
        went_well = run_with_signals(Agent(settings, Role.ONCE if once else Role.SERVICE))
    raise typer.Exit(1 if once and not went_well else 0)
