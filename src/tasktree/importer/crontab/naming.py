"""A name for an entry's schedule, from its comment or else from its program."""

from __future__ import annotations

import re
import shlex
from itertools import groupby

from tasktree.importer.crontab.parsing import is_entry

_LONGEST_NAME = 60
_NOT_A_DESCRIPTION = re.compile(
    r"[\W_]*$|\w+\s*=|[|.+*│┌└]|(m|min|minute)\s+(h|hr|hour)s?\s|/etc/cron|.*\b(dow|wday)\s+(user\s+)?command",
    re.IGNORECASE,
)
_PREPARATION = re.compile(r"cd|test|\[\[?|command|which|type|\.|source|export|sleep|umask|set")
_SHELL_WORDS = {"if", "then", "else", "fi", "do", "done", "for", "while", "!", "{", "}"}
# These only start the program that follows them.
_LAUNCHERS = re.compile(
    r"nice|ionice|nohup|timeout|time|env|exec|sudo|chronic|cronic|flock|run-one|uv|poetry|pipenv|bundle|run"
    r"|(ba|da|z)?sh|(python|php|perl|ruby|node)[\d.]*"
)
# These say little without their first argument.
_DISPATCHERS = {"manage", "django-admin", "flask", "artisan", "console", "rake", "rails", "make", "run-parts"}


def name_for(comments: list[str], shell_line: str) -> str:
    descriptions = [each for each in comments if not _NOT_A_DESCRIPTION.match(each) and not is_entry(each)]
    # A comment above a line that is commented out belongs to that line.
    if len(descriptions) != 1 or any(map(is_entry, comments[comments.index(descriptions[0]) :])):
        descriptions = re.findall(r"""\s#\s*([^"'#]+)$""", shell_line[-200:])
    for description in descriptions:
        if (name := _clean(description.removeprefix("Ansible:"))) and len(name) <= _LONGEST_NAME:
            return name
    return _clean(_program(shell_line))[:_LONGEST_NAME].strip(" .") or "Job"


def _program(shell_line: str, depth: int = 0) -> str:
    """The first command in the line that does the work, and is not a test or a `cd`."""
    lexer = shlex.shlex(
        re.sub(r"\$\([^()]*\)|`[^`]*`", "", shell_line[:2000]), posix=True, punctuation_chars=True
    )
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = shell_line.split()
    programs: list[str] = []
    for is_separator, group in groupby(words, lambda word: not word.strip(";&|()")):
        command = [word for word in group if word not in _SHELL_WORDS and not re.match(r"\w+=", word)]
        if is_separator or not command or _PREPARATION.fullmatch(command[0]):
            continue
        programs += filter(None, [_after_launchers(command, depth)])
    programs = programs or [word.rpartition("/")[2] for word in words[:1]]
    return min(programs, key=lambda name: name in ("echo", "printf", "date"), default="")


def _after_launchers(command: list[str], depth: int) -> str:
    while command:
        word, *command = command
        base = word.rpartition("/")[2]
        if word in ("-c", "-lc") and command and depth < 2:
            return _program(command[0], depth + 1)
        if word.startswith(("<", ">")) or word == "-e":
            break
        if word == "-u" or (base == "flock" and command):  # A user, or the lock file, comes next.
            command = command[
                next((n for n, each in enumerate(command) if "/" in each or word == "-u"), -1) + 1 :
            ]
            continue
        is_variable = base.startswith("$") and command and not command[0].startswith((">", "--"))
        if not (_LAUNCHERS.fullmatch(base) or re.match(r"-|\d+[smhd]?$", word) or is_variable):
            stem = re.sub(r"\.(sh|py|pl|rb|php|js)$", "", base)
            argument = next((each for each in command if not each.startswith("-")), "").rpartition("/")[2]
            return f"{stem} {argument}" if stem in _DISPATCHERS else stem
    return ""


def _clean(text: str) -> str:
    """Without the characters that mean something in a path, a query or a list of names."""
    text = re.sub(r"(?<=\d):(?=\d)", ".", re.sub("['\u2019]", "", text))
    return " ".join(re.sub(r"[^\w.+&()@-]", " ", text).split()).strip(" .-_")
