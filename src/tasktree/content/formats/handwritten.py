"""YAML as people type it: every scalar is text, and limits apply before anything large is built."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from yaml.cyaml import CParser  # type: ignore[attr-defined]

from tasktree.content.formats import slips, yaml_errors
from tasktree.content.formats.literals import literal
from tasktree.content.formats.record import (
    HANDWRITTEN_LIMIT,
    TOO_LARGE_BY_HAND,
    Place,
    Record,
    Slip,
    Value,
    layout,
    record_of,
    shared,
)
from tasktree.content.names import field_key, parse_guid
from tasktree.errors import Problem, ProblemsError

MAX_DEPTH = 64
MAX_NODES = 100_000
MAX_TEXT = 16 << 20  # A few aliases of one long text can make gigabytes.

_TOO_DEEP = f"over the limit of {MAX_DEPTH} levels of nesting; flatten the value."
_NULLS = frozenset({"~", "null"})
_INDENTED_BLOCK = re.compile(r"(?:^|\s)([|>][+-]?\d[+-]?)")
_LOGIN_URL = re.compile(r"\b((?!http)[a-z][a-z0-9+]*://|https?://(?=\S*@))[^\s'\"]+", re.IGNORECASE)


class _Null(str):
    """A bare `null` or `~`. Values that this module returns have plain `str` in its place."""


class _Quoted(str):
    """Text in quotes that could otherwise be taken for a number, true, false or null."""


class Document(NamedTuple):
    """A file's map, and the line of each key and list entry by its place, such as ("agents", 0, "name")."""

    value: dict[str, Value]
    lines: dict[Place, int]
    # The places of quoted text that would otherwise be a number, true, false or null.
    quoted: frozenset[Place] = frozenset()
    nulls: frozenset[Place] = frozenset()
    slips: tuple[Slip, ...] = ()


def read_document(data: bytes, file: Path) -> Document:
    """Read a config. An empty file is an empty map, a bare `null` or `~` empty text. Raises ProblemsError."""
    document = _parse(data, file)
    return Document(
        {name: _plain(value, keep=False) for name, value in document.value.items()},
        document.lines,
        frozenset(_places(document.value, _Quoted)),
        frozenset(_places(document.value, _Null)),
        document.slips,
    )


def _parse(data: bytes, file: Path | str) -> Document:
    if len(data) > HANDWRITTEN_LIMIT:
        raise ProblemsError([Problem(Path(file), None, TOO_LARGE_BY_HAND)])
    try:
        return _Builder(data, file).document()
    except yaml.YAMLError as error:
        # Newer versions of libyaml look ahead along a line, and may meet a limit of their own first.
        if isinstance(error, yaml.MarkedYAMLError) and error.problem == "exceeded maximum nesting depth":
            line = error.problem_mark.line + 1 if error.problem_mark else None
            raise ProblemsError([Problem(Path(file), line, _TOO_DEEP)]) from None
        raise ProblemsError(yaml_errors.explain(error, data, Path(file))) from None


def read_handwritten(data: bytes, file: Path | str) -> Record:
    """Read an item. Of a broken file it keeps the `Name: value` lines, to tell whether the item is a schedule."""
    try:
        document = _parse(data, file)
    except ProblemsError as error:
        record = record_of(*yaml_errors.salvage(data), file)
        record.readable = False
        # A message quotes its line, and goes to the log. A URL in Notify may hold a token.
        record.problems = tuple(
            Problem(Path(file), each.line, _LOGIN_URL.sub(r"\1...", each.message)) for each in error.problems
        )
        return record
    fields, nulls = document.value, []
    quoted: list[Place] = []
    for name, value in fields.items():
        if type(value) is not str:
            fields[name] = _plain(value, keep=True)
            nulls += [name] if type(value) is _Null else []
            quoted += [] if isinstance(value, str) else _places(value, _Quoted, (name,))
    lines = tuple([document.lines[name,] for name in fields])
    record = record_of(fields, layout(tuple(fields), lines), file, tuple(nulls))
    record.slips, record.quoted = document.slips, tuple(quoted)
    return record


def _places(value: Value, kind: type[str], at: Place = ()) -> Iterator[Place]:
    """Where the value has scalars of this class."""
    if type(value) is kind:
        yield at
    elif not isinstance(value, str):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _places(part, kind, (*at, key))


def _plain(value: Value, *, keep: bool) -> Value:
    """The value with each bare null as the text typed, or as empty text."""
    if isinstance(value, dict):
        return {name: _plain(part, keep=keep) for name, part in value.items()}
    if isinstance(value, list):
        return [_plain(part, keep=keep) for part in value]
    return str(value) if keep or type(value) is not _Null else ""


class _Builder:
    """Builds values from the parser's events. Recursion is bounded by MAX_DEPTH."""

    def __init__(self, data: bytes, file: Path | str) -> None:
        self._next: Any = CParser(data).get_event
        self._data = data
        self._file = file
        self._lines: dict[Place, int] = {}
        self._anchors: dict[str, Value] = {}
        self._problems: list[Problem] = []
        self._slips: list[Slip] = []
        self._may_slip = slips.MAY_SLIP.search(data) is not None
        self._nodes = 0
        self._text = 0

    @functools.cached_property
    def _source(self) -> list[str]:
        return yaml_errors.lines_of(self._data)

    def document(self) -> Document:
        self._next()
        fields: dict[str, Value] = {}
        while type(self._next()) is yaml.DocumentStartEvent:
            event = self._next()
            value = self._value(event, ())
            if type(value) is _Null:
                value = ""
            if value and fields:
                raise self._error(_line(event), "a file holds one map; remove the `---` above this line.")
            if isinstance(value, dict):
                fields = value or fields
            elif value:
                raise _yaml_error(event, "expected fields, each on a line of its own as `Name: value`")
            self._next()
        if self._problems:
            raise ProblemsError(self._problems)
        return Document(fields, self._lines, slips=tuple(self._slips))

    def _value(self, event: Any, place: Place, *, is_entry: bool = False) -> Value:
        """`is_entry` is for the value of a field or of a list's entry, which is checked for slips."""
        kind = type(event)
        value: Value
        if kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise _yaml_error(event, f"*{event.anchor:.60} names no anchor that ends before it")
            return self._copy(self._anchors[event.anchor], place, _line(event))
        if event.tag:
            _check_tag(event)
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise self._too_many(_line(event))
        if kind is yaml.ScalarEvent:
            if is_entry and (self._may_slip or event.start_mark.line != event.end_mark.line):
                self._slips += slips.slips_in(event, place, self._source)
            value = shared(event.value)
            if event.implicit[0]:  # Neither in quotes nor a block.
                if value in _NULLS:
                    value = _Null(value)
            elif event.style in ("|", ">") and not value.strip():
                self._check_empty_block(event)
            # A field's own value is always text, so quotes matter only below it, or where an alias may put it.
            elif (len(place) > 1 or event.anchor) and ("${" in value or literal(value) is not value):
                value = _Quoted(value)
        elif len(place) >= MAX_DEPTH:
            raise self._error(_line(event), _TOO_DEEP)
        else:
            value = self._map(event, place) if kind is yaml.MappingStartEvent else self._list(place)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _check_empty_block(self, event: Any) -> None:
        """Raise for a value such as `>5`, which YAML reads as an empty block indented by five."""
        header = self._source[event.start_mark.line][event.start_mark.column :].partition(" #")[0]
        if typed := _INDENTED_BLOCK.search(header):
            message = f'YAML reads {typed[1]} as an empty block; write it in quotes, as "{typed[1]}".'
            self._problems.append(Problem(Path(self._file), _line(event), message))

    def _list(self, place: Place) -> Value:
        entries: list[Value] = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            inner = (*place, len(entries))
            self._lines[inner] = _line(event)
            entries.append(self._value(event, inner, is_entry=True))
        return entries

    def _map(self, start: Any, place: Place) -> Value:
        fields: dict[str, Value] = {}
        seen: dict[str, int] = {}
        merges: list[tuple[Value, int]] = []
        # Only the top level holds field names. Below it are users' own keys, where a_b is not ab.
        key_of = str if place else field_key
        next_event, lines, in_braces = self._next, self._lines, start.flow_style
        while type(event := next_event()) is not yaml.MappingEndEvent:
            line = event.start_mark.line + 1
            # Nearly every name is one of a few simple texts, for which `_name` has nothing to check.
            name = type(event) is yaml.ScalarEvent and _simple_name(event.value)
            if name and not (event.tag or event.anchor or event.style or self._nodes >= MAX_NODES):
                self._nodes += 1
            elif (name := self._name(event, place)) is None:
                merges.append((self._merged(place), line))
                continue
            key = key_of(name)
            if key in seen:
                message = f"{name:.80} is given twice, here and on line {seen[key]}; remove one."
                self._problems.append(Problem(Path(self._file), line, message))
            inner = (*place, name)
            seen[key] = lines[inner] = line
            fields[name] = self._value(next_event(), inner, is_entry=True)
            if in_braces and fields[name] == "" and len(fields) > 1:
                self._slips += slips.cut_by_comma(event, place, self._source)
        for merged, line in merges:
            for source in merged if isinstance(merged, list) else [merged]:
                if not isinstance(source, dict):
                    raise self._error(line, "<< takes a map or a list of maps, as in `<<: *defaults`.")
                for name, value in source.items():
                    if key_of(name) not in seen:
                        seen[key_of(name)] = line
                        fields[name] = value
                        self._note_lines(value, (*place, name), line)
        if in_braces and place and len(fields) == 1:
            [(name, value)] = fields.items()
            if value == "" and parse_guid(name):  # To YAML, a bare {GUID} is a map with one key.
                self._lines.pop((*place, name))
                return f"{{{name}}}"
        return fields

    def _name(self, event: Any, place: Place) -> str | None:
        """A name in a map. None for `<<`, which merges other maps into it."""
        name = self._value(event, place)
        if not isinstance(name, str):
            raise _yaml_error(event, "a name must be text, not a list or a map")
        if name.startswith("\xa0"):  # Pasted from a web page: it looks indented and is not.
            raise _yaml_error(event, "no-break spaces do not indent")
        is_merge = name == "<<" and type(event) is yaml.ScalarEvent and event.implicit[0]
        return None if is_merge else str(name).strip()

    def _merged(self, place: Place) -> Value:
        lines, self._lines = self._lines, {}
        value = self._value(self._next(), (*place, "<<"))
        self._lines = lines
        return value

    def _note_lines(self, value: Value, place: Place, line: int) -> None:
        self._lines[place] = line
        if not isinstance(value, str):
            for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
                self._note_lines(inner, (*place, key), line)

    def _copy(self, value: Value, place: Place, line: int) -> Value:
        """Expand an alias, counting what it adds."""
        self._lines.setdefault(place, line)
        self._nodes += 1 + (len(value) if isinstance(value, dict) else 0)
        self._text += (
            0 if isinstance(value, list) else len(value if isinstance(value, str) else "".join(value))
        )
        if self._nodes > MAX_NODES:
            raise self._too_many(line)
        if self._text > MAX_TEXT:
            raise self._error(line, "aliases expand past the limit of 16 MiB of text; use fewer.")
        if isinstance(value, str):
            return value
        if len(place) >= MAX_DEPTH:
            raise self._error(line, _TOO_DEEP)
        if isinstance(value, list):
            return [self._copy(entry, (*place, index), line) for index, entry in enumerate(value)]
        return {name: self._copy(entry, (*place, name), line) for name, entry in value.items()}

    def _too_many(self, line: int) -> ProblemsError:
        message = (
            f"over the limit of {MAX_NODES:,} nodes once aliases are expanded; keep large data elsewhere."
        )
        return self._error(line, message)

    def _error(self, line: int, message: str) -> ProblemsError:
        return ProblemsError([*self._problems, Problem(Path(self._file), line, message)])


@functools.lru_cache(maxsize=1024)
def _simple_name(text: str) -> str | None:
    return text if text == text.strip() and text != "<<" else None


def _check_tag(event: Any) -> None:
    if not event.tag.startswith("tag:yaml.org,2002:"):
        raise _yaml_error(event, "a value that starts with ! is a tag to YAML")
    if "python/" in event.tag:
        raise _yaml_error(event, "Python tags are not read")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _yaml_error(event: Any, reason: str) -> yaml.YAMLError:
    """An error that is explained like the parser's own, with the line as it should be typed."""
    return yaml.MarkedYAMLError(problem=reason, problem_mark=event.start_mark)
