"""Whether a crontab has a user's name before each command, as /etc/crontab and the files in cron.d do."""

from __future__ import annotations

import pwd
import re
import shutil
from collections.abc import Sequence

from tasktree.importer.crontab.parsing import Crontab

USER_NAME = re.compile(r"[A-Za-z_][\w.@-]{0,63}\$?", re.ASCII)

_USUAL_USERS = {"root", "www-data", "nobody", "apache", "ubuntu", "ec2-user"}
# These count as commands even on a machine that lacks them.
_USUAL_COMMANDS = re.compile(
    r"cd|if|for|while|test|source|export|exec|command|set|umask|ulimit|sudo|bash|curl|wget|flock|docker"
    r"|(python|php|perl|ruby|node)[\d.]*|.*\.(sh|py)"
)
_HEADER = re.compile(r"\b(?:dow|wday|\*)\s+(user(?:-?name)?\s+|who\s+)?command", re.IGNORECASE)
_FIRST_PERSONAL_UID = 1000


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
