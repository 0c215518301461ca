"""Splits a crontab into its entries, each with the variables and the comment that belong to it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

MOST_VARIABLES = 1000

_ASSIGNMENT = re.compile(r"""("[^"=]+"|'[^'=]+'|[^\s"'=][^\s=]*)[ \t]*=(.*)""")
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'""")
# cronie allows a leading "-", which only keeps the job out of syslog.
_ENTRY = re.compile(r"-?(@\S+|[\d*~][^ \t]*(?:[ \t]+[^ \t]+){4})(?:[ \t]+(.*))?")
_SURELY_AN_ENTRY = re.compile(
    r"[ \t]*-?(?:@(?:reboot|yearly|annually|monthly|weekly|daily|midnight|hourly)"
    r"|(?:[\d*~][\d*~,/-]*[ \t]+){2}(?:[\w*~,/?#-]+[ \t]+){2}[\w*~,/?#-]+)[ \t]+\S"
)
# What a web page or a word processor puts in place of a space, nothing, a hyphen and an asterisk.
_SPACES = str.maketrans("\xa0\u2002\u2003\u2009\u202f", "     ", "\u200b\u2060\ufeff\xad")
_SIGNS = str.maketrans("\u2010\u2011\u2013\u2014\u2212\u2217\uff0a", "-----**")
_TIME_FIELDS = re.compile(r"\s*(?:[\d*\\\u2217\uff0a]\S*(?:\s+\S+){4}\s|@\w+\s|#|\w+\s*=\s*|$)")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


@dataclass(frozen=True, slots=True)
class CronEntry:
    line: int
    times: str  # Five fields with one space between them, or a nickname such as @daily.
    rest: str  # The user, in a system crontab, and the command.
    variables: dict[str, str]
    comments: list[str]  # The lines directly above it, without their #.


@dataclass(slots=True)
class Crontab:
    name: str  # As the report shows it.
    entries: list[CronEntry] = field(default_factory=list)
    bad_lines: list[tuple[int, str, str]] = field(default_factory=list)  # Number, text and reason.
    comments: list[str] = field(default_factory=list)
    ends_in_line_break: bool = True


def is_entry(line: str) -> bool:
    """A stricter test than parsing, for telling crontabs from other files."""
    return _SURELY_AN_ENTRY.match(_as_typed(line)) is not None


def _as_typed(line: str) -> str:
    """The line with pasted look-alikes replaced in its time fields. If any were, the rest gets plain spaces too."""
    start = _TIME_FIELDS.match(plain := line.translate(_SPACES))
    if start is None:
        return line
    rest = line[start.end() :] if line.startswith(start[0]) else plain[start.end() :]
    return start[0].translate(_SIGNS).replace("\\*", "*") + rest


def parse_crontab(name: str, lines: list[str]) -> Crontab:
    crontab = Crontab(name, ends_in_line_break=not lines[-1].strip() or lines[-1].lstrip().startswith("#"))
    variables: dict[str, str] = {}
    comments: list[str] = []
    for number, line in enumerate(lines, 1):
        text = _as_typed(line).lstrip(" \t")
        if text.startswith("#"):
            comments.append(text.strip("# \t"))
            crontab.comments.append(comments[-1])
            continue
        try:
            if _NOT_TEXT.search(text):
                raise ValueError("it is not UTF-8 text; save the file as UTF-8.")
            if assignment := _ASSIGNMENT.fullmatch(text):
                variables = variables | {assignment[1].strip("\"'"): _value(assignment[2])}
                if len(variables) > MOST_VARIABLES:
                    variables.popitem()
                    raise ValueError(f"the crontab is over the limit of {MOST_VARIABLES:,} variables.")
            elif entry := _ENTRY.fullmatch(text):
                times = " ".join(entry[1].split())
                crontab.entries.append(CronEntry(number, times, entry[2] or "", variables, comments))
            elif text.strip():
                raise ValueError(_advice(text))
        except ValueError as error:
            crontab.bad_lines.append((number, text, str(error)))
        comments = []
    return crontab


def _value(text: str) -> str:
    """Matching quotes around the whole value are removed. Nothing else is special: cron is not a shell."""
    text = text.strip(" \t")
    if quoted := _QUOTED.fullmatch(text):
        return quoted[quoted.lastindex or 1]
    if text.startswith(("\u2018", "\u201c", "\u201e")):
        raise ValueError("its value is in curly quotes; type straight ones.")
    if text.startswith(('"', "'")):
        raise ValueError("its value begins with a quote but does not end at the matching one.")
    return text


def _advice(text: str) -> str:
    if text.startswith("export "):
        return "cron does not know `export`; write NAME=value."
    if re.match(r"[\d/]", text) and "*" not in text:
        return "it has fewer than five time fields; a web page may have dropped its asterisks."
    return "it is neither NAME=value nor five time fields and a command."


def split_command(text: str) -> tuple[str, str]:
    """The line for the shell, and its standard input.

    The first % ends the command, and each further one ends a line of the input. `\\%` is a plain %.
    """
    parts = [""]
    for piece in re.findall(r"\\.|%|[^\\%]+|\\", text, re.DOTALL):
        if piece == "%":
            parts.append("")
        else:
            parts[-1] += "%" if piece == r"\%" else piece
    standard_input = "\n".join(parts[1:])
    if standard_input and not standard_input.endswith("\n"):
        standard_input += "\n"
    return parts[0], standard_input
