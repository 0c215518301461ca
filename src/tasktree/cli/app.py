"""Puts the commands together, and turns errors into a message and an exit code."""

from __future__ import annotations

import contextlib
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from tasktree.cli import common
from tasktree.errors import TasktreeError, short_path

# The commands of each module of this package.
MODULES = {
    "setup": ("init", "import", "schema", "new"),
    "agent": ("agent", "admin", "service"),
    "run": ("run",),
    "owed": ("status", "report", "retry", "dismiss", "cancel"),
    "tokens": ("token",),
    "schedules": ("list", "due", "enable", "disable", "delete", "validate"),
    "graph": ("graph",),
    "times": ("next",),
    "insight": ("why", "forecast", "diff"),
    "jobs": ("history", "jobs", "logs"),
    "work": ("queue",),
    "items": ("show", "query", "tree", "recycle", "feature"),
    "farm": ("servers", "store"),
}
_PANELS = {
    "Set up": ("init", "new", "import", "validate", "schema"),
    "Run": ("agent", "status", "run", "service", "admin", "token"),
    "Schedules": ("list", "due", "next", "graph", "why", "forecast", "diff", "enable", "disable", "delete"),
    "Jobs": ("jobs", "history", "logs", "report", "retry", "dismiss", "cancel", "queue"),
    "Content": ("tree", "show", "query", "recycle", "feature"),
}
_OTHER_PANEL = "Servers and the store"
_INTERRUPTED = 130


class _Commands(TyperGroup):
    """Lists the commands by what they are for, whichever module they come from."""

    def list_commands(self, ctx: Any) -> list[str]:
        panels = {name: panel for panel, names in _PANELS.items() for name in names}
        for name, command in self.commands.items():
            if isinstance(command, TyperCommand | TyperGroup):
                command.rich_help_panel = panels.get(name, _OTHER_PANEL)
        return [name for name in dict.fromkeys([*panels, *self.commands]) if name in self.commands]


def build_app(command: str | None = None) -> typer.Typer:
    """Build the app with only the module of `command`, which starts sooner, or with all if it names no command."""
    app = typer.Typer(
        cls=_Commands,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
        epilog=common.examples("init", "agent", "list", "run Hello --wait", "next --help"),
    )
    app.callback()(_options)
    for module in [each for each, names in MODULES.items() if command in names] or MODULES:
        app.add_typer(import_module(f"tasktree.cli.{module}").app)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("tasktree", version("tasktree-scheduler"))
        raise typer.Exit


def _options(
    config: Annotated[
        Path | None,
        typer.Option(
            help="The config file. Default: $TASKTREE_CONFIG, else the nearest sitecore.config.yaml."
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Runs the commands and schedules of a content tree: on time, never twice, never silent."""
    common.use_config(config)
    gc.freeze()
    gc.enable()


def main() -> None:
    gc.disable()  # Until `_options`: reading the command line imports much, and makes no garbage.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # The locale may lack a character of an item's.
    # Otherwise SQLAlchemy prints a traceback if Ctrl-C comes while it closes a connection.
    logging.getLogger("sqlalchemy.pool").addHandler(logging.NullHandler())
    code = execute(sys.argv[1:])
    try:
        print(end="", flush=True)
    except OSError:  # Python would try once more on its way out, and print the error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    gc.freeze()  # Otherwise Python searches every object for garbage on its way out.
    sys.exit(code)


def execute(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit code."""
    config, rest = _without_config(list(arguments))
    try:
        app = build_app(rest[0] if rest else None)
        code = app(config + rest, prog_name="tasktree", standalone_mode=False)
        print(end="", flush=True)
    except typer.TyperException as error:
        # Not typer's own box, which breaks the message into lines and passes escapes through.
        if message := error.format_message().replace(": Value error, ", ": ", 1):  # pydantic's prefix.
            path = getattr(getattr(error, "ctx", None), "command_path", "tasktree")
            _complain(f"{message}\nSee `{path} --help`.")
        return error.exit_code
    except TasktreeError as error:
        _complain(str(error))
    except typer.Abort:
        _complain("Aborted.")
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        pass
    except OSError as error:
        place = f"{short_path(Path(str(error.filename)))}: " if error.filename else ""
        _complain(f"{place}{error.strerror or error}.")
    else:
        return code if isinstance(code, int) else 0
    return 1


def _complain(message: str) -> None:
    with contextlib.suppress(OSError):
        common.note(message)


def _without_config(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The --config option, and all other arguments. People put it after the command as often as before it."""
    for place, argument in enumerate(arguments):
        if argument == "--":
            break
        if argument.partition("=")[0] == "--config":
            end = place + (1 if "=" in argument else 2)
            if end > len(arguments):
                return [argument], []  # typer then refuses it for lack of a value.
            return arguments[place:end], arguments[:place] + arguments[end:]
    return [], arguments
