"""A systemd unit for a site."""

from __future__ import annotations

import os
import pwd
import re
import sys
from pathlib import Path

from tasktree.errors import TasktreeError
from tasktree.host.terminal import printable
from tasktree.settings import Settings
from tasktree.store.state_folder import deploy_link, find_state

_WATCHDOG = 60
_STOP_MARGIN = 30  # After the grace period, jobs are asked to stop, killed, and recorded.
_OWN_VARIABLES = ("TASKTREE_STORE", "TASKTREE_SERVER", "TASKTREE_ADMIN_PASSWORD", "TASKTREE_ADMIN_TOKEN")

_UNIT = """\
[Unit]
Description=tasktree agent ({name})
{network}StartLimitIntervalSec=0

[Service]
Type=notify
{account}WorkingDirectory={folder}
EnvironmentFile=-%E/tasktree/{name}.env
ExecStart={start}
ExecReload=/bin/sh -c 'kill -HUP $MAINPID'
Restart=on-failure
RestartSec=5
WatchdogSec={watchdog}
# Only the agent is told to stop; it gives running jobs their grace period.
KillMode=mixed
TimeoutStopSec={stop}
# A job that runs out of memory fails alone.
OOMPolicy=continue
SyslogIdentifier={name}

[Install]
WantedBy={target}
"""


def unit_name(settings: Settings, given: str | None = None) -> str:
    """Without `.service`."""
    if given is None:
        folder = settings.folder.parent if settings.folder.name == "current" else settings.folder
        slug = re.sub(r"[^a-z0-9]+", "-", folder.name.lower()).strip("-")[:100]
        return f"tasktree-{slug or 'site'}"
    name = given.removesuffix(".service")
    if not re.fullmatch(r"\w[\w.-]{0,199}", name, re.ASCII):
        raise TasktreeError(f"{given!r} cannot name a unit; use letters, digits, '-', '_' and '.'.")
    return name


def unit_text(settings: Settings, name: str, *, user: bool, run_as: str | None = None) -> str:
    """`user` is for a user's own service manager. A system unit runs as `run_as`, else as the site's owner."""
    words = [_python_for(settings), "-P", "-m", "tasktree", "agent", "--config", str(settings.file)]
    for word in words:
        if printable(word) != word or re.search(r"[\n\t]", word):
            raise TasktreeError(f"A unit cannot hold the path {word!r}; use one without control characters.")
    if re.search(r"""[$"'\\]""", words[0]):  # systemd takes these in an argument, but not in the program.
        words.insert(0, "/usr/bin/env")
    folder = str(settings.folder).replace("%", "%%")
    return _UNIT.format(
        name=name,
        network="" if user else "Wants=network-online.target\nAfter=network-online.target\n",
        account="" if user else f"User={_account(settings, run_as)}\n",
        folder=f"{folder}/" if folder.endswith((" ", "\\")) else folder,  # This setting knows no quotes.
        start=" ".join(map(_quoted, words)),
        watchdog=_WATCHDOG,
        stop=settings.grace_period + _STOP_MARGIN,
        target="default.target" if user else "multi-user.target",
    )


def configuration_folder(*, user: bool) -> Path:
    """What `%E` stands for in a unit."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") if user else Path("/etc")


def install(text: str, name: str, *, user: bool, folder: Path | None = None, force: bool = False) -> Path:
    """Write the unit where systemd looks, or into `folder`. One that differs is replaced only by `force`."""
    folder = folder or configuration_folder(user=user) / "systemd" / ("user" if user else "system")
    file = folder / f"{name}.service"
    try:
        if file.exists() and file.read_bytes() != text.encode() and not force:
            raise TasktreeError(f"{file} exists and differs; replace it with --force, or use another --name.")
        folder.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
        file.chmod(0o644)
    except OSError as error:
        advice = "; use sudo, or --user" if isinstance(error, PermissionError) and not user else ""
        raise TasktreeError(f"{file} cannot be written: {error.strerror}{advice}.") from None
    return file


def variables_in_use(settings: Settings) -> list[str]:
    """Those that the config reads, and ours that this shell sets. A unit is public, so it holds no values."""
    without_comments = re.sub(r"(?<!\S)#.*", "", settings.file.read_text(errors="replace"))
    named = re.findall(r"(?<!\$)\$\{(\w+)\}", without_comments)
    return sorted({*named, *(name for name in _OWN_VARIABLES if name in os.environ)})


def _python_for(settings: Settings) -> str:
    """A Python inside a release is named through the site's link, since the release will be deleted."""
    python, link = Path(sys.executable), deploy_link(settings.folder)
    if link and python.is_relative_to(link.resolve()):
        return str(link / python.relative_to(link.resolve()))
    return sys.executable


def _account(settings: Settings, run_as: str | None) -> str:
    if run_as is not None:
        if not re.fullmatch(r"\w[\w.@-]*", run_as, re.ASCII):
            raise TasktreeError(f"{run_as!r} is not a user's name or number.")
        return run_as
    state = find_state(settings.state_folder)
    owner = (state if state.exists() else settings.file).stat().st_uid
    try:
        return pwd.getpwuid(owner).pw_name
    except KeyError:
        return str(owner)


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w/.+=-]+", word):
        return word
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%").replace("$", "$$") + '"'
