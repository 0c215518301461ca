"""Text that YAML reads without an error, though not as its writer is likely to have meant it.

Any item may hold such text, so a slip is only noted here. It is a problem in a command, a schedule or a config.
"""

from __future__ import annotations

import itertools
import re
import shutil
from collections.abc import Iterator, Sequence
from typing import Any

from tasktree.content.formats.literals import literal
from tasktree.content.formats.record import Place, Slip
from tasktree.content.names import field_key
from tasktree.errors import Severity

MAY_SLIP = re.compile(rb"[ \t][#&]|\$[A-Z]|[\\\0]|\xe2\x80[\x98\x9c\x9e]")
"""A file without any of these can have a slip only in a value of several lines. A file in UTF-16 has a null."""

# By their keys. In other fields no value holds a #, and `Timeout: #5m` was taken out on purpose.
MAPS = ("parameters", "environment", "properties", "headers")
TEXTS = ("shell", "arguments", "input", "subject", "body", "url", "folder", "password")
LISTS = ("onlyin", "after", "server", "notify", "to", "pattern")

_COMMENT = re.compile(r"([ \t]+)#([^\s#])")
_IN_CURLY_QUOTES = re.compile("[\u2018\u201c\u201e][^\u2018-\u201f]*[\u2018-\u201f]")
_BARE_VARIABLE = re.compile(r"(?:^|[ :=])\$([A-Z][A-Z0-9_]+)(?:$|[:/&])")
_ESCAPED_CONTROL = re.compile(r"[\0\a\b\v\f\x85\xa0\u2028\u2029]")
SHELL_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", re.DOTALL)

_ENDS_UNFINISHED = re.compile(r"(?:[|&;(<>{]|\b(?:do|then|else|in|sudo|xargs|exec|time|nice|nohup))$")
_STARTS_MIDWAY = re.compile(r"[-|&;<>)]|\d>")
_STARTS_A_COMMAND = re.compile(
    r"cd|echo|export|set|source|exit|if|for|while|do|then|fi|done|\.|\[\[?|\S+\.sh"
)
_LONGEST_CHECKED = 5000  # Each line break is judged by all the text before it.
_MARGIN = 80  # YAML libraries and formatters wrap a long value here.


def slips_in(event: Any, place: Place, lines: Sequence[str]) -> Iterator[Slip]:
    """Those of one scalar. `lines` are the file's. No message quotes the value, which may be a secret."""
    for message, severity in _findings(event, place, lines):
        yield Slip(place, event.start_mark.line + 1, message, severity)


def _findings(event: Any, place: Place, lines: Sequence[str]) -> Iterator[tuple[str, Severity]]:
    start, end, value = event.start_mark, event.end_mark, event.value
    # A config has its `parameters` and `password` further down.
    keys = [field_key(part) for part in place if isinstance(part, str)]
    field = next((key for key in keys if key in (*MAPS, *TEXTS, *LISTS)), None)
    is_shell = keys == ["shell"]
    typed = list(lines[start.line : end.line + 1])
    if event.style == "|" or not typed or not field or (field in MAPS and field_key(str(place[-1])) == field):
        return
    rest = (
        typed[-1][end.column : end.column + 200] if event.style != ">" else ""
    )  # One line may hold many values.
    typed[-1] = typed[-1][: end.column] if len(typed) > 1 else typed[-1][start.column : end.column]
    if field in LISTS:
        if field == keys[-1] and isinstance(place[-1], str) and _are_entries(event, typed):
            yield "YAML joins these lines into one entry; begin each with `- `.", "error"
        return
    if event.anchor and not value:
        yield "YAML takes a value that begins with & for an anchor; put it in quotes.", "error"
    if event.style == '"' and set(_ESCAPED_CONTROL.findall(value)) - set("".join(typed)):
        yield (
            "in double quotes YAML reads \\b, \\a, \\f and the like as control characters; use single quotes.",
            "error",
        )
    if is_shell and _is_misfolded(event, typed):
        advice = "write `Shell: |` above them, and end with \\ each line whose command goes on in the next"
        yield f"YAML joins these lines into one; {advice}.", "error"
    elif is_shell and _has_lost_shebang(event, lines):
        yield "YAML takes its #! line for a comment; put the script below `Shell: |`.", "error"
    if event.style:
        return
    if is_shell:
        if rest.lstrip().startswith("#") and re.search(r"""['"\\]""", SHELL_QUOTED.sub("", value)):
            yield (
                "YAML ends a value at ` #`; to keep that, put it on a line of its own below `Shell: |`.",
                "error",
            )
        return
    if field in ("url", "folder") and not value:
        return  # Neither begins with a #, so it was taken out on purpose.
    if severity := _cut_by_comment(value, rest, is_arguments=field == "arguments"):
        advice = "put the value in quotes if it goes on there, or else a space after the #"
        yield f"YAML takes ` #` for the start of a comment; {advice}.", severity
    if field not in ("subject", "body", "input") and _IN_CURLY_QUOTES.fullmatch(value):
        yield (
            "YAML keeps curly quotes as a part of the value; type straight ones, or put those around it.",
            "error",
        )
    if field in ("parameters", "environment", "headers", "url") and (bare := _BARE_VARIABLE.search(value)):
        advice = f"write ${{{bare[1]}}} to read the environment, or put the value in quotes to keep it"
        yield f"a $ without braces stays as it is; {advice}.", "warning"


def _cut_by_comment(value: str, rest: str, *, is_arguments: bool) -> Severity | None:
    """People write `# a note`, but `#ops`, `#fff` and `issue #42`. Nothing follows a number or a switch."""
    comment = _COMMENT.match(rest)
    if not comment or (value and (len(comment[1]) > 1 or literal(value) is not value)):
        return None
    return "error" if not value or is_arguments or comment[2].isdigit() else "warning"


def _has_lost_shebang(event: Any, lines: Sequence[str]) -> bool:
    line = event.start_mark.line
    near = lines[max(line - 1, 0) : line + 1]
    return event.style != ">" and any(re.match(r"(?i:shell *:)?[ \t]+#!", each) for each in near)


def _are_entries(event: Any, typed: list[str]) -> bool:
    """Whether the lines of a plain value were meant as a list."""
    return not event.style and any(
        not before.rstrip().endswith((",", ";", "|")) and not _is_wrapped(before, after)
        for before, after in itertools.pairwise(filter(str.strip, typed))
    )


def _is_wrapped(line: str, following: str) -> bool:
    return len(line) + 1 + len(following.split()[0]) > _MARGIN


def _is_misfolded(event: Any, typed: list[str]) -> bool:
    """Whether a line break that YAML turns into a space may have been meant to end a command."""
    is_block, text = event.style == ">", ""
    for number, (before, after) in enumerate(itertools.pairwise(typed[is_block:])):
        part = before[event.start_mark.column + bool(event.style) :] if not (number or is_block) else before
        text += (
            part.replace("''", "'")
            if event.style == "'"
            else part.replace('\\"', '"')
            if event.style == '"'
            else part
        )
        if len(text) > _LONGEST_CHECKED:
            break
        if not (before.strip() and after.strip()):
            continue  # An empty line is kept as a line break.
        if before.rstrip().endswith("\\"):
            if event.style == '"':
                continue  # There it is YAML's own way to go on.
            return True
        if before.lstrip().startswith("#"):
            return True  # The next line would become part of the comment.
        in_quotes = re.search(r"""['"]""", SHELL_QUOTED.sub("", text))
        if in_quotes or _ENDS_UNFINISHED.search(before.rstrip()) or _STARTS_MIDWAY.match(after.lstrip()):
            continue
        word = after.split()[0]
        # A library goes on past the margin to the next space, and begins a value beside its name.
        if (
            _MARGIN < len(before) <= _MARGIN + 1 + len(before.split()[-1])
            and typed[0][: event.start_mark.column].strip()
            and not is_block
        ):
            continue
        if (
            _STARTS_A_COMMAND.fullmatch(word)
            or shutil.which(word)
            or not (is_block or _is_wrapped(before, after))
        ):
            return True
    return False
