"""Running a program or a shell line."""

from __future__ import annotations

import contextlib
import functools
import os
import pwd
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from tasktree import Item, TasktreeError, current_job
from tasktree.commands.options import BuiltIn, Options
from tasktree.commands.shell import Script, script_of
from tasktree.content.formats.slips import SHELL_QUOTED
from tasktree.host import system
from tasktree.host.accounts import AccountError, account_to_run_as

_OPERATOR = re.compile(r"(?<!\S)(?:\|\|?|&&?|;|<|2?>>?|2>&1|[0-9&]?>>?[&/]\S*)(?!\S)")
# A program may want these as they are, so they get only a warning.
_EXPANSION = re.compile(
    r"\$(?!items\b)[\w{(]\S*|`\S*|(?<!\S)(?:~(?:/\S*)?(?!\S)|[0-9&]?[<>]\S+)|[*|]|&&|;(?!\S)"
)

_ABOUT_THE_JOB = [f"TASKTREE_{name}" for name in ("JOB", "ATTEMPT", "DUE", "LAST_RUN", "LAST_SUCCESS")]
_HARMLESS = re.compile(rb"PATH|LANG|LANGUAGE|LC_\w+|TZ|PYTHONUNBUFFERED")


def _account(options: Options) -> pwd.struct_passwd | None:
    """The user to become, or None to stay who we are."""
    if not (name := options.text("Run as", "")):
        return None
    try:
        return account_to_run_as(name)
    except AccountError as error:
        raise options.refusal("Run as", str(error), "machine") from None


def _folder(options: Options) -> Path:
    if not (typed := options.exact_text("Folder").strip()):
        return options.settings.folder
    account = options["Run as"]
    # YAML reads a lone ~ as nothing, but here it means the home folder.
    return options.existing_folder("Folder", "~" if typed == "~" else ".", home=account and account.pw_dir)


def _environment(options: Options) -> dict[str, str]:
    variables = options.pairs("Environment")
    for name, value in variables.items():
        if not name or "=" in name or (":" in name and not value) or "\0" in name + value:
            raise options.refusal("Environment", f"{name!r:.80} cannot be a variable; write `NAME: value`.")
    return variables


def _arguments(options: Options) -> list[str]:
    if isinstance(options.get("Arguments"), list | tuple):
        return options.texts("Arguments")
    words = options.parsed("Arguments", shlex.split, "")
    unquoted = SHELL_QUOTED.sub("x", options.text("Arguments", ""))
    advice = (
        "write the whole line as `Shell:` instead of Program, or put it in quotes to pass it on as it is."
    )
    if sign := _OPERATOR.search(unquoted):
        raise options.refusal("Arguments", f"no shell reads {sign[0]:.40}; {advice}")
    if sign := _EXPANSION.search(unquoted):
        options.doubt("Arguments", f"no shell reads {sign[0]:.40}; {advice}")
    return words


def _find(options: Options, option: str, program: str) -> str:
    """The program, after a check that it can be found from where it will be started."""
    program = os.path.expanduser(program)
    if "\0" in program:
        raise options.refusal(option, "holds a null character; remove it.")
    # A job's PATH begins with the folder of our Python, and `validate` has to look there too.
    usual = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    folder, path = options["Folder"], options["Environment"].get("PATH", usual)
    places = [""] if "/" in program else path.split(os.pathsep)
    files = [os.path.join(folder, place, program) for place in places]
    if any(map(shutil.which, files)):
        return program
    if any(map(os.path.isfile, files)):
        remedy = "Permission denied; make it executable with `chmod +x`"
    elif " " in program:
        remedy = "No such file or directory; put its arguments in Arguments, or use `Shell:` for a whole line"
    else:
        remedy = (
            f"No such file or directory; {'check its path' if '/' in program else 'it is not on the PATH'}"
        )
    raise options.refusal(option, f"{program!r:.200} cannot be run: {remedy}.", "machine")


def _script(options: Options) -> Script:
    options.text("Shell")
    script = script_of(options.exact_text("Shell"), options["Environment"].get("SHELL"))
    if script.is_named:
        named_in = "Shell" if script.needs_file else "Environment"
        script = script._replace(program=_find(options, named_in, script.program))
    if options.only_checking:
        if error := script.syntax_error():
            raise options.refusal("Shell", f"{script.program} cannot read it: {error}.")
        for doubt in script.doubts():
            options.doubt("Shell", doubt)
    return script


_SURROUNDINGS = {
    "Run as": _account,
    "Folder": _folder,
    "Environment": _environment,
    "Input": lambda options: options.exact_text("Input"),
}


class RunProgram(BuiltIn):
    """No shell is involved. The program's output is the job's log, and any exit code but 0 fails the job."""

    readers: ClassVar = {
        "Arguments": _arguments,
        "Program": lambda options: _find(options, "Program", options.text("Program")),
        **_SURROUNDINGS,
    }

    def perform(self, options: Options, items: Sequence[Item]) -> None:
        line = [options["Program"]]
        for argument in options["Arguments"]:
            line += [item.path for item in items] if argument == "$items" else [argument]
        _run(options, "Program", line, options.text("Program"))


class RunShell(BuiltIn):
    """Gives a text to bash, or to the program that it names, exactly as it was typed."""

    readers: ClassVar = {"Shell": _script, **_SURROUNDINGS}

    def perform(self, options: Options, items: Sequence[Item]) -> None:
        script: Script = options["Shell"]
        line = [script.program, *script.options]
        if not script.needs_file:
            _run(options, "Shell", [*line, "-c", script.text], "The shell line", script.rules())
            return
        # A folder of its own, since Python and others import from the folder of their script.
        with tempfile.TemporaryDirectory(prefix="tasktree-", ignore_cleanup_errors=True) as folder:
            file = Path(folder, "script")
            file.write_bytes(_encoded(script.text))
            if account := options["Run as"]:
                for path in (file, folder):
                    os.chown(path, account.pw_uid, -1)
            _run(options, "Shell", [*line, str(file)], "The script")


def _run(options: Options, option: str, line: list[str], label: str, advice: str = "") -> None:
    # Without PYTHONUNBUFFERED, what a Python program has printed is lost when it is killed at a timeout.
    variables = {b"PYTHONUNBUFFERED": b"1", **_own_identity(os.geteuid()), **system.environment()}
    more: dict[str, Any] = {}
    if account := options["Run as"]:
        if account.pw_uid != os.geteuid():
            # Another user can read its own process's variables, and the agent's may hold secrets.
            variables = {name: value for name, value in variables.items() if _HARMLESS.fullmatch(name)}
            groups = os.getgrouplist(account.pw_name, account.pw_gid)
            more = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": groups}
            _share_output()
        variables |= _identity(account)
    given = _about_the_job(options) | options["Environment"]
    if text := options["Input"]:
        more["input"] = text.encode(errors="surrogateescape")
    else:
        more["stdin"] = subprocess.DEVNULL
    try:
        variables |= {_encoded(name): _encoded(text) for name, text in given.items()}
        done = subprocess.run([*map(_encoded, line)], cwd=options["Folder"], env=variables, **more)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise options.refusal(option, f"{line[0]!r} cannot be run: {reason}.") from None
    if (code := done.returncode) < 0:
        raise TasktreeError(f"{label} was ended by signal {-code} ({signal.strsignal(-code)}).")
    if code:
        raise TasktreeError(f"{label} exited with code {code}.{advice}")


def _about_the_job(options: Options) -> dict[str, str]:
    """The variables that describe the job. A missing time is empty, so that a script under `set -u` can test for it."""
    job, schedule = current_job(), options.schedule
    times = (schedule.due, schedule.last_run, schedule.last_success) if schedule else (None, None, None)
    values = job.handle, str(job.attempt), *(time.isoformat() if time else "" for time in times)
    return dict(zip(_ABOUT_THE_JOB, values, strict=True))


def _identity(account: pwd.struct_passwd) -> dict[bytes, bytes]:
    """The variables that name the user. Cron always sets them, and a bare service or a container may not."""
    name = _encoded(account.pw_name)
    return {b"HOME": _encoded(account.pw_dir), b"USER": name, b"LOGNAME": name}


@functools.cache
def _own_identity(user: int) -> dict[bytes, bytes]:
    try:
        return _identity(pwd.getpwuid(user))
    except KeyError:
        return {}


def _encoded(text: str) -> bytes:
    """In the locale's encoding, or in UTF-8 where that, as ASCII, cannot hold it."""
    try:
        return os.fsencode(text)
    except UnicodeEncodeError:
        return text.encode(errors="surrogateescape")


def _share_output() -> None:
    """Let another user open this job's output pipes: on Linux, `> /dev/stderr` opens the pipe anew.

    A pipe without a name can be reached only through a process that holds it, so nobody else gains access.
    """
    for fd in (1, 2):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/self/fd/{fd}").startswith("pipe:"):
                os.fchmod(fd, 0o622)
