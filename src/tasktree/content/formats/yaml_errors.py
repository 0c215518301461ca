"""For a file that YAML cannot read: the lines as they should be typed, and the fields that can be saved."""

from __future__ import annotations

import json
import re
from pathlib import Path

import yaml

from tasktree.content.formats.record import Value
from tasktree.errors import Problem

_MOST_PROBLEMS = 20
_MOST_LINES = 500
_LONGEST_LINE = 1000
_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_NAME = r"\w[\w .-]*"
_ENTRY = re.compile(rf"( *(?:- +)?{_NAME}:[ \t]+| *- +)(\S.*)")
_NO_SPACE = re.compile(
    rf"( *+(?:- +)?(?=\D){_NAME})(?::(?![\s/]|(?<=\d:)\d\d)|:(?=/[^/])|= *|\uff1a *|:\xa0)(\S.*)"
)
_FIELD = re.compile(rf"({_NAME}):(.*)")
_COMMENT = re.compile(r"[ \t]#(?:\s.*)?$")
# An unquoted entry of [...] or {...} that holds ${NAME} or begins with # or *.
_NEEDS_QUOTES_IN_FLOW = re.compile(
    r"(?<=[\[ ])(?:[^\s\[\]{},'\"$]*(?:\$\{[^{}]*\}[^\s\[\]{},'\"$]*)+|[#*][^\s\[\]{},]+)"
)
_BLOCK = re.compile(r"[|>][+-]?\d?[+-]?")


def explain(error: yaml.YAMLError, data: bytes, file: Path) -> list[Problem]:
    """The parser's error as problems: the mistake that it met, and any later ones that can be recognized."""
    if isinstance(error, yaml.reader.ReaderError):
        number = len(lines_of(data[: error.position]))
        message = f"this is not plain UTF-8 text ({error.reason}); retype the line or save the file as UTF-8."
        return [Problem(file, number, message)]
    assert isinstance(error, yaml.MarkedYAMLError)
    lines = lines_of(data)
    at = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    began = min(error.context_mark.line, at) if error.context_mark else at
    # An open quote or a missing space is only noticed on a later line.
    suspects = [began, at] if isinstance(error, yaml.scanner.ScannerError) else [at, began]
    first = next((index for index in [*suspects, _before(lines, at)] if _retyped(lines, index)), None)
    if first is None:
        return [Problem(file, suspects[0] + 1, _unexplained(error, lines[suspects[0]]))]
    problems = []
    block_indent = None
    for index in range(first, min(len(lines), first + _MOST_LINES)):
        line = lines[index]
        indent = len(line) - len(line.lstrip(" "))
        if block_indent is not None and (indent > block_indent or not line.strip()):
            continue
        block_indent = indent if _BLOCK.fullmatch(line.rstrip().rpartition(" ")[2]) else None
        if (retyped := _retyped(lines, index)) and (index == first or not _continues(lines, index)):
            cause = "a tab" if "\t" in line and "\t" not in retyped else "this line"
            cause = "a no-break space" if "\xa0" in line and "\xa0" not in retyped else cause
            problems.append(Problem(file, index + 1, f"YAML cannot read {cause}; write it as: {retyped}"))
    return problems[:_MOST_PROBLEMS]


def salvage(data: bytes) -> tuple[dict[str, Value], dict[str, int]]:
    """The unindented `Name: value` lines near the start of a file, and their line numbers."""
    fields: dict[str, Value] = {}
    numbers = {}
    for number, line in enumerate(lines_of(data)[:_MOST_LINES], 1):
        match = _FIELD.match(line[:_LONGEST_LINE].lstrip("\t"))
        if match and (name := match[1].strip()) not in fields:
            value = _COMMENT.sub("", match[2]).strip()
            quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
            fields[name] = value[1:-1] if quoted else value
            numbers[name] = number
    return fields, numbers


def lines_of(data: bytes) -> list[str]:
    return _BREAK.split(data.decode(json.detect_encoding(data), "replace"))


def _before(lines: list[str], index: int) -> int:
    return next((each for each in range(index - 1, -1, -1) if lines[each].strip()), index)


def _continues(lines: list[str], index: int) -> bool:
    """Whether a line may be part of a value of several lines, and so cannot be judged alone."""
    indents = [len(line) - len(line.lstrip(" ")) for line in lines[index : index + 2] if line.strip()]
    is_entry = _ENTRY.fullmatch(lines[index]) or lines[index].startswith("\t")
    return (indents[0] > 0 and not is_entry) or indents[-1] > indents[0]


def _retyped(lines: list[str], index: int) -> str | None:
    """The line put right, or None if nothing is known to be wrong with it alone."""
    typed = lines[index].rstrip()
    if len(typed) > _LONGEST_LINE or typed.lstrip().startswith("#"):
        return None
    line = typed.lstrip(" \t\xa0")
    indent = typed[: len(typed) - len(line)].replace("\xa0", " ")
    if indent:
        above = lines[_before(lines, index)]
        if _ENTRY.fullmatch(above) and above[0] not in " -" and _FIELD.match(line) and _is_whole(above):
            indent = ""  # The field above has its value, so this one cannot be inside it.
    line = indent.replace("\t", "  ") + line.replace("-\t", "- ", line.startswith("-\t"))
    if not _ENTRY.fullmatch(line) and (match := _NO_SPACE.fullmatch(line)):
        line = f"{match[1].rstrip()}: {match[2]}"
    if (match := _ENTRY.fullmatch(line)) and not _is_value(match[2], lines[: min(index, _MOST_LINES)]):
        value = _COMMENT.sub("", match[2]).rstrip()
        mended = (
            _NEEDS_QUOTES_IN_FLOW.sub(lambda entry: _quoted(entry[0]), value) if value[:1] in "[{" else value
        )
        if mended == value or not _is_value(mended, []):
            mended = _quoted(value)
        line = match[1].rstrip() + " " + mended + match[2][len(value) :]
    return line if line != typed else None


def _is_whole(line: str) -> bool:
    value = _COMMENT.sub("", line.partition(":")[2]).strip()
    return bool(value) and value[0] not in "&[{'\"" and not _BLOCK.fullmatch(value)


def _is_value(text: str, above: list[str]) -> bool:
    if text[0] == "*" and not any("&" + text.split()[0][1:] in line for line in above):
        return False
    if text[0] == "!" and not text.startswith("!!"):
        return False
    try:
        return (
            sum(
                isinstance(event, yaml.DocumentEndEvent)
                for event in yaml.parse(f"a: {text}", yaml.CBaseLoader)
            )
            == 1
        )
    except yaml.YAMLError:
        return False


def _quoted(value: str) -> str:
    if value[0] in "'\"" and value.count(value[0]) == 1:
        value = value[1:]  # The closing quote was forgotten.
    elif len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        value = value[1:-1]
    if '"' in value or "\\" in value:
        return "'" + value.replace("'", "''") + "'"
    return f'"{value}"'


def _unexplained(error: yaml.MarkedYAMLError, line: str) -> str:
    if line.startswith("```"):
        return "the ``` lines around an example are no part of the file; remove them."
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "the file has an unresolved merge conflict; keep one side and remove the markers."
    return (
        f"YAML cannot read {line.strip()[:80]!r} ({error.problem}); write `Name: value`, "
        "line up the indentation, and put a value that holds punctuation in quotes."
    )
