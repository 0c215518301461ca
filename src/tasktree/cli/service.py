"""`tasktree service`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tasktree.cli import common
from tasktree.host.terminal import printable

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
    print(f"Wrote {printable(str(file))}. To start it now and at every boot:")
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
        print(
            f"The service needs {', '.join(variables)}, and does not see this shell's variables; "
            f"put NAME=value lines in {file}, with mode 600.",
            file=sys.stderr,
        )
