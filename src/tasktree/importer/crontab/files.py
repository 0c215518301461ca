"""Finds the crontabs in a file, a folder or standard input, and works out which user each line runs as."""

from __future__ import annotations

import pwd
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tasktree.errors import TasktreeError, short_path
from tasktree.importer.crontab.parsing import Crontab, is_entry, parse_crontab
from tasktree.importer.report import ImportReport, assumed

STANDARD_INPUT = Path("-")

_ETC = Path("/etc")
_MOST_BYTES = 1 << 20
_MOST_LINES = 10_000
_READ_BY_DEBIAN = re.compile(r"[A-Za-z0-9_-]+")
_IGNORED_BY_CRONIE = re.compile(r"[.#].*|.*(~|\.rpm(save|orig|new))")
_SITECORE_SUFFIXES = (".config", ".xml", ".yml", ".yaml", ".item", ".zip")
USER_NAME = re.compile(r"[A-Za-z_][\w.@-]{0,63}\$?", re.ASCII)

_USUAL_USERS = {"root", "www-data", "nobody", "apache", "ubuntu", "ec2-user"}
# These count as commands even on a machine that lacks them.
_USUAL_COMMANDS = re.compile(
    r"cd|if|for|while|test|source|export|exec|command|set|umask|ulimit|sudo|bash|curl|wget|flock|docker"
    r"|(python|php|perl|ruby|node)[\d.]*|.*\.(sh|py)"
)
_HEADER = re.compile(r"\b(?:dow|wday|\*)\s+(user(?:-?name)?\s+|who\s+)?command", re.IGNORECASE)
_FIRST_PERSONAL_UID = 1000


@dataclass(frozen=True, slots=True)
class CronFile:
    crontab: Crontab
    user_column: bool
    owner: str | None = None  # Known for a file in cron's spool folder, which is named after its user.
    notes: tuple[str, ...] = ()


def is_surely_cron(source: Path) -> bool:
    """Whether the source need not be tried as a Sitecore one."""
    # What is neither a file nor a folder is a pipe.
    if source == STANDARD_INPUT or not (source.is_file() or source.is_dir()):
        return True
    if source.is_dir():
        return _is_cron_d(source) or _is_spool(source)
    return _is_cron_d(source.parent) or _has_entries(source)


def crontabs_in(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.iterdir()) if file.is_file() and _has_entries(file)]


def read_crontabs(source: Path, user_column: bool | None, report: ImportReport) -> list[CronFile]:
    """Raises TasktreeError if it cannot be told whether a crontab has a column of users."""
    if source != STANDARD_INPUT and source.is_dir():
        crontabs = {file: found for file in sorted(source.iterdir()) if (found := _in_folder(file, report))}
    else:
        crontabs = {source: _read(source)}
    of_all = has_user_column(list(crontabs.values()))
    files = []
    for file, crontab in crontabs.items():
        folder = file.absolute().parent if file != STANDARD_INPUT else Path("/")
        is_system = _is_cron_d(folder) or folder / file.name == _ETC / "crontab"
        # A project may keep a user's crontab in an etc folder of its own, so there the content decides, not the path.
        is_likely_system = (folder.name, file.name) == ("etc", "crontab")
        guess = has_user_column([crontab])
        if is_likely_system and not all(is_surely_a_command(entry.rest) for entry in crontab.entries):
            guess = None if guess is False else True
        elif guess is None:
            guess = of_all
        if _is_spool(folder) and not user_column:
            files.append(CronFile(crontab, False, owner=file.name))
        elif user_column is not None or is_system:
            notes = tuple(_why_cron_ignores(file, crontab)) if is_system else ()
            files.append(CronFile(crontab, user_column is not False, None, notes))
        elif guess is not None:
            said = "has a user before each command; if not, import it with --no-user-column."
            notes = (assumed(f"{crontab.name} {said}"),) if guess else ()
            files.append(CronFile(crontab, guess, None, notes))
        else:
            first = next(entry for entry in crontab.entries if entry.rest)
            raise TasktreeError(
                f"{crontab.name}:{first.line}: cannot tell whether {first.rest.split()[0]!r:.80} is a user or a "
                "program. Add --user-column for a system crontab, or --no-user-column for a user's own."
            )
    return files


def _why_cron_ignores(file: Path, crontab: Crontab) -> Iterator[str]:
    """Notes on a system crontab. The `crontab` command checks a user's own before cron gets it."""
    faults = {
        "has a line that cannot be read": bool(crontab.bad_lines),
        "does not end in a line break": not crontab.ends_in_line_break,
        # A copy's owner says nothing about the original's.
        "is not root's, or others may write to it": file.absolute().is_relative_to(_ETC)
        and (file.stat().st_uid != 0 or bool(file.stat().st_mode & 0o022)),
    }
    for fault in filter(faults.__getitem__, faults):
        yield f"{crontab.name} {fault}. Debian's cron ignores all of such a file, so its jobs may never have run."


def _in_folder(file: Path, report: ImportReport) -> Crontab | None:
    name = short_path(file)
    try:
        if not file.is_file():
            raise TasktreeError("cron reads only the files that lie directly in its folder.")
        crontab = _read(file)
        if not crontab.entries and not crontab.bad_lines:
            return None
        if _IGNORED_BY_CRONIE.fullmatch(file.name):
            raise TasktreeError(
                "cron ignores a file with such a name; to have it anyway, import it by itself."
            )
        if not _READ_BY_DEBIAN.fullmatch(file.name) and not _is_spool(file.parent):
            raise TasktreeError(
                "Debian's cron ignores a file with more than letters, digits, _ and - in its name. "
                "cronie reads it; if it did run, import it by itself."
            )
        if not crontab.entries and not _is_cron_d(file.parent):
            raise TasktreeError("it is not a crontab.")
    except TasktreeError as error:
        report.skip("file", name, str(error).removeprefix(f"{name}: "))
        return None
    return crontab


def _read(file: Path) -> Crontab:
    name = "standard input" if file == STANDARD_INPUT else short_path(file)
    try:
        if file == STANDARD_INPUT:
            data = sys.stdin.buffer.read(_MOST_BYTES + 1)
        else:
            with file.open("rb") as stream:
                data = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        raise TasktreeError(f"{name}: it cannot be read ({error.strerror}).") from None
    lines = _lines(data)
    if len(data) > _MOST_BYTES or len(lines) > _MOST_LINES + 1:
        raise TasktreeError(f"{name}: it is over the limit of 1 MiB and {_MOST_LINES:,} lines for a crontab.")
    return parse_crontab(name, lines)


def _lines(data: bytes) -> list[str]:
    return re.split(r"\r\n|\r|\n", data.decode("utf-8-sig", "surrogateescape"))


def _has_entries(file: Path) -> bool:
    if file.name.lower().endswith(_SITECORE_SUFFIXES):
        return False
    try:
        with file.open("rb") as stream:
            lines = _lines(stream.read(_MOST_BYTES))
    except OSError:
        return False
    is_xml = lines[0].lstrip().startswith("<")
    return not is_xml and any(map(is_entry, lines))


def _is_cron_d(folder: Path) -> bool:
    return folder.absolute().name == "cron.d"


def _is_spool(folder: Path) -> bool:
    return folder.absolute().as_posix().endswith(("/spool/cron", "/cron/crontabs", "/cron/tabs"))


def has_user_column(crontabs: Sequence[Crontab]) -> bool | None:
    """Judged by the word after the time fields, else by a comment that names the columns. None if unsure."""
    verdicts = [_is_user(entry.rest) for crontab in crontabs for entry in crontab.entries if entry.rest]
    certain = {verdict for verdict in verdicts if verdict is not None}
    if not certain:
        headers = (_HEADER.search(comment) for crontab in crontabs for comment in crontab.comments)
        certain = {bool(header[1]) for header in headers if header}
    if not verdicts:
        return False
    return certain.pop() if len(certain) == 1 else None


def is_surely_a_command(rest: str) -> bool:
    """Whether what follows the time fields cannot begin with a user, not even one of another machine."""
    word = next(iter(rest.split()), "")
    if not USER_NAME.fullmatch(word):
        return True
    try:
        pwd.getpwnam(word)
    except KeyError:
        return word != "docker" and _USUAL_COMMANDS.fullmatch(word) is not None
    return False


def _is_user(rest: str) -> bool | None:
    word, *after = rest.split(maxsplit=1) or [""]
    if word in _USUAL_USERS:
        return True
    if word in ("*", "?"):
        return None  # A sixth time field. The line is refused either way.
    if not USER_NAME.fullmatch(word) or not after or re.match(r"[-<>|&;%]|\d", after[0]):
        return False
    try:
        uid = pwd.getpwnam(word).pw_uid
    except KeyError:
        return False if _USUAL_COMMANDS.fullmatch(word) or shutil.which(word) else None
    # System accounts such as `backup`, `mail` and `sync` are the names of programs too.
    return True if uid >= _FIRST_PERSONAL_UID and not shutil.which(word) else None
