"""Text that YAML reads without an error, though not as its writer is likely to have meant it.

Any item may hold such text, so a slip is only noted here. It is a problem in a command, a schedule or a config.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from tasktree.content.formats.literals import literal
from tasktree.content.formats.record import Place, Slip
from tasktree.content.names import field_key
from tasktree.errors import Severity

# Each choice begins with a literal byte, which lets `re` pass quickly over all the others.
MAY_SLIP = re.compile(rb"#(?<=[ \t]#)|&(?<=[ \t]&)|\$[A-Z]|\\|\0|\xe2\x80[\x98\x9c\x9e]")
"""A file that does not match can have a slip only in a value of several lines. A file in UTF-16 matches by its NULs."""

# The keys of the fields that are checked. In the others a # always begins a comment, as in `Timeout: #5m`.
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
_SURELY_A_COMMAND = re.compile(
    r"cd|echo|export|set|source|exit|if|for|while|do|then|fi|done|rm|cp|mv|\[\[?|\S+\.sh|(?:\S*/)?s?bin/\S+"
)
_MAY_BE_A_COMMAND = re.compile(r"[a-z][\w+-]*(?:\.\d+)?|\.|\./[\w-]+|\S*/\S+\.(?:py|pl|rb|php)")
_LONGEST_CHECKED = 5000  # Judging a line break reads all the text before it, so the cost is quadratic.
_MARGIN = 80  # YAML libraries and formatters wrap a long value here.


def slips_in(event: Any, place: Place, lines: Sequence[str]) -> Iterator[Slip]:
    """The slips in one scalar. `lines` are the file's. No message quotes the value, which may be a secret."""
    for message, severity in _findings(event, place, lines):
        yield Slip(place, event.start_mark.line + 1, message, severity)


def cut_by_comma(name: Any, place: Place, lines: Sequence[str]) -> Iterator[Slip]:
    """For a name in braces that has no value: in `{hosts: a,b}`, YAML takes b for a further name."""
    end = name.end_mark
    has_colon = ":" in name.value or lines[end.line][end.column : end.column + 200].lstrip().startswith(":")
    if not has_colon and any(field_key(part) in MAPS for part in place if isinstance(part, str)):
        message = "within { }, YAML ends a value at a comma; put the value in quotes."
        yield Slip(place, end.line + 1, message, "error")


def _findings(event: Any, place: Place, lines: Sequence[str]) -> Iterator[tuple[str, Severity]]:
    start, end, value = event.start_mark, event.end_mark, event.value
    # Look at every key on the way, since a config has its `parameters` and `password` further down.
    keys = [field_key(part) for part in place if isinstance(part, str)]
    field = next((key for key in keys if key in (*MAPS, *TEXTS, *LISTS)), None)
    is_shell = keys == ["shell"]
    typed = list(lines[start.line : end.line + 1])
    if event.style == "|" or not typed or not field or (field in MAPS and field_key(str(place[-1])) == field):
        return
    # What follows the value. It is cut short, because one line may hold thousands of values.
    rest = typed[-1][end.column : end.column + 200] if event.style != ">" else ""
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
    if is_shell and (folds := list(_folding_slips(event, typed))):
        yield min(folds, key=lambda each: each[1] != "error")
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
    """How sure it is that a `#` cut the value short. People write `# a note`, but `#ops`, `#fff` and `issue #42`."""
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


def _folding_slips(event: Any, typed: list[str]) -> Iterator[tuple[str, Severity]]:
    """Line breaks in a `Shell` that YAML may read otherwise than they were meant. No machine's PATH is asked."""
    is_block = event.style == ">"
    starts_beside_name = not is_block and bool(typed[0][: event.start_mark.column].strip())
    lines = typed[1:] if is_block else typed
    margin = min(map(_indent, filter(str.strip, lines)), default=0)
    advice = "write `Shell: |` above them, and end with \\ each line whose command goes on in the next."
    so_far = ""
    for before, after in itertools.pairwise(lines):
        so_far += _unescaped(before if so_far or is_block else _first_line(event, before), event.style)
        if len(so_far) > _LONGEST_CHECKED:
            return
        if not (before.strip() and after.strip()):
            continue  # An empty line is kept as a line break.
        goes_on = before.rstrip().endswith("\\")
        is_in_quotes = re.search(r"""['"]""", SHELL_QUOTED.sub("", so_far))
        if is_block and max(_indent(before), _indent(after)) > margin:
            if after.lstrip().startswith("-") and not (goes_on or is_in_quotes or "<<" in so_far):
                yield f"YAML does not join lines that are indented further; {advice}", "error"
            continue
        if goes_on:
            # In double quotes, a final backslash is YAML's own way to continue a line.
            severity: Severity | None = None if event.style == '"' else "error"
        elif before.lstrip().startswith("#"):
            severity = "error"  # The next line would become part of the comment.
        elif is_in_quotes or _ENDS_UNFINISHED.search(before.rstrip()) or _STARTS_MIDWAY.match(after.lstrip()):
            severity = None
        elif starts_beside_name and _MARGIN < len(before) <= _MARGIN + 1 + len(before.split()[-1]):
            # A YAML library wrapped this line: they break at the first space after the margin.
            severity = None
        else:
            severity = _second_command(before, after, is_block=is_block)
        if severity:
            yield f"YAML joins these lines into one; {advice}", severity


def _second_command(before: str, after: str, *, is_block: bool) -> Severity | None:
    """How sure it is that `after` is a command of its own, and not further arguments of `before`."""
    word = after.split()[0]
    is_formatted = len(before) <= _MARGIN and _is_wrapped(before, after)
    if _SURELY_A_COMMAND.fullmatch(word) or word in before.split()[:1]:
        return "error"
    if _MAY_BE_A_COMMAND.fullmatch(word):
        return "warning" if is_formatted else "error"
    return None if is_block or _is_wrapped(before, after) else "error"


def _first_line(event: Any, line: str) -> str:
    """A value's first line, without the field's name and the opening quote."""
    return line[event.start_mark.column + bool(event.style) :]


def _unescaped(text: str, style: str) -> str:
    escaped = {"'": "''", '"': '\\"'}.get(style)
    return text.replace(escaped, style) if escaped else text


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))
