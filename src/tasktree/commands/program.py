"""Running a program."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
from collections.abc import Sequence

from tasktree import Item, TasktreeError
from tasktree.commands.options import BuiltIn, Options

_SHELL_WORDS = frozenset({"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"})


class RunProgram(BuiltIn):
    """No shell is involved. The program's output is the job's log, and any exit code but 0 fails the job."""

    fields = ("Program", "Arguments", "Folder", "Environment")

    def perform(self, options: Options, items: Sequence[Item]) -> None:
        program = options.text("Program")
        folder = options.folder("Folder", ".")
        if not folder.is_dir():
            raise options.refusal("Folder", f"{folder} is not a folder; create it, or name another.")
        line = [os.path.expanduser(program)]
        for argument in _arguments(options):
            line += [item.path for item in items] if argument == "$items" else [argument]
        environment = os.environ | options.pairs("Environment")
        try:
            code = subprocess.run(line, cwd=folder, env=environment, stdin=subprocess.DEVNULL).returncode
        except OSError as error:
            remedy = "put its arguments in Arguments" if " " in program else "check its path and permissions"
            raise options.refusal(
                "Program", f"{program!r} cannot be run: {error.strerror}; {remedy}."
            ) from None
        if code < 0:
            raise TasktreeError(f"{program} was ended by signal {-code} ({signal.strsignal(-code)}).")
        if code:
            raise TasktreeError(f"{program} exited with code {code}.")


def _arguments(options: Options) -> list[str]:
    if isinstance(options.get("Arguments"), list | tuple):
        return options.texts("Arguments")
    words = options.parsed("Arguments", shlex.split, "")
    if sign := next((word for word in words if word in _SHELL_WORDS), None):
        raise options.refusal(
            "Arguments", f"no shell reads {sign}; run a script, or give a list to pass it on as it is."
        )
    return words
