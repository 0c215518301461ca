"""Shapes describe a YAML document once; from that it is both read and given a JSON Schema."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from tasktree.content.formats.literals import with_literals
from tasktree.content.formats.record import HANDWRITTEN_LIMIT, Place, Value
from tasktree.content.names import field_key
from tasktree.errors import Problem, ProblemsError, TasktreeError
from tasktree.settings.kinds import Schema, ValueKind, any_spelling, suggestion, text_of

WITH_VARIABLE: Schema = {"type": "string", "pattern": r"\$\{"}
_VARIABLE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_]*)(?::-([^{}]*))?\})?")
# A syntax error quotes its line. Only lines that begin with one of these keys surely hold no secret.
_HARMLESS_LINE = re.compile(
    r"YAML cannot read (?:[a-z -]+; write it as: |.)[\s-]*(?:scheduling|frequency|agents|databases?|name"
    r"|schedule.?root|log.?activity|types?|method|interval|time.?zone|language|code|workers|server)\s*:"
    r"(?!.*(?:://|parameters))",
    re.IGNORECASE,
)


class DocumentReader:
    """One document, and the problems found in it so far."""

    def __init__(self, file: Path) -> None:
        from tasktree.content.formats.handwritten import read_document

        try:
            with file.open("rb") as stream:
                document = read_document(stream.read(HANDWRITTEN_LIMIT + 1), file)
        except OSError as error:
            raise ProblemsError([Problem(file, None, f"cannot be read: {error.strerror}.")]) from None
        except ProblemsError as error:
            raise ProblemsError(map(_without_secret, error.problems)) from None
        self.file = file
        self.value: dict[str, Value] = document.value
        self.problems: list[Problem] = []
        self.variables: dict[str, str] = {}
        self.stand_ins: Mapping[str, str] = {}
        """For some top-level keys, the text to use in place of a variable that is not set."""
        self.quoted, self.nulls = document.quoted, document.nulls
        self._lines = document.lines
        for slip in document.slips:
            if slip.severity == "error":
                self.report(slip.place, slip.message, slip.line)

    def line(self, at: Place) -> int | None:
        while at and at not in self._lines:
            at = at[:-1]
        return self._lines.get(at)

    def report(self, at: Place, message: str, line: int | None = None) -> None:
        # A secret typed in the wrong place can become a key, so a key is cut at its first odd character.
        names = [re.sub(r"(?<!job)[^\w .+`-].*", "...", key[:80]) for key in at if isinstance(key, str)]
        self.problems.append(Problem(self.file, line or self.line(at), f"{'.'.join(names)}: {message}"))

    def expand(self, value: Value, at: Place) -> Any:
        """The value with the environment filled in. A text becomes None if that fails, which is reported."""
        if isinstance(value, dict):
            return {key: self.expand(each, (*at, key)) for key, each in value.items()}
        if isinstance(value, list):
            return [self.expand(each, (*at, index)) for index, each in enumerate(value)]

        def replace(match: re.Match[str]) -> str:
            name, default = match.groups()
            if match[0] == "$${":
                return "${"
            if name is None:
                self.report(at, "a ${ is not followed by NAME}; write $${ for a literal ${.")
            elif default is not None and not os.environ.get(name):
                return default
            elif name in os.environ:
                return self.variables.setdefault(name, os.environ[name])
            elif at and (stand_in := self.stand_ins.get(field_key(str(at[0])))):
                return stand_in
            else:
                self.report(
                    at,
                    f"the environment variable {name} is not set; set it, give a default as "
                    f"${{{name}:-default}}, or write $${{{name}}} for the text itself.",
                )
            return ""

        before = len(self.problems)
        expanded = _VARIABLE.sub(replace, value)
        return expanded if len(self.problems) == before else None

    def finish(self) -> None:
        if self.problems:
            raise ProblemsError(sorted(self.problems, key=lambda problem: problem.line or 0))


def _without_secret(problem: Problem) -> Problem:
    if not problem.message.startswith("YAML cannot read") or _HARMLESS_LINE.match(problem.message):
        return problem
    if cause := re.match("YAML cannot read (a tab|a no-break space);", problem.message):
        return Problem(problem.file, problem.line, f"{cause[0]} type plain spaces in its place.")
    message = (
        "YAML cannot read this line, which is not shown as it may hold a secret; "
        "indent with spaces, write `key: value`, and put the value in single quotes."
    )
    return Problem(problem.file, problem.line, message)


class Shape(Protocol):
    def read(self, value: Value, at: Place, reader: DocumentReader) -> Any:
        """The value as Python, or None if it is empty or was reported."""

    def schema(self) -> Schema: ...


class One(Struct):
    kind: ValueKind
    strip: bool = True

    def read(self, value: Value, at: Place, reader: DocumentReader) -> Any:
        kind = self.kind
        try:
            text = reader.expand(value := text_of(value, kind.wanted), at)
        except ValueError as error:
            return reader.report(at, str(error))
        if not text or not text.strip():
            return None
        try:
            return kind.parse(text.strip() if self.strip else text)
        except (ValueError, TasktreeError) as error:
            if text != value:  # What the environment holds may be secret.
                names = " and ".join(f"${name}" for name, _ in _VARIABLE.findall(value) if name)
                source = f" that comes from {names}" if names else ""
                return reader.report(at, f"cannot use the value{source}; write {kind.wanted}.")
            if kind.secret or "://" in text:
                return reader.report(at, f"cannot use the value; write {kind.wanted}.")
            return reader.report(at, str(error))

    def schema(self) -> Schema:
        if "string" in self.kind.schema.get("type", ()) and "pattern" not in self.kind.schema:
            return self.kind.schema
        return {"anyOf": [self.kind.schema, WITH_VARIABLE]}


class ArgumentsShape:
    """A map of a method's arguments, in which an unquoted true, false, null or plain number keeps that meaning."""

    def read(self, value: Value, at: Place, reader: DocumentReader) -> Any:
        if not isinstance(value, dict):
            return reader.report(at, "must be a map, such as {days_to_keep: 30}.") if value else None
        return with_literals(reader.expand(value, at), at, reader.quoted, reader.nulls)

    def schema(self) -> Schema:
        return {"type": ["object", "null"]}


class Many(Struct):
    """A list, or its only entry alone."""

    each: Shape

    def read(self, value: Value, at: Place, reader: DocumentReader) -> Any:
        if isinstance(value, list):
            found = [self.each.read(each, (*at, index), reader) for index, each in enumerate(value)]
            return tuple(each for each in found if each is not None)
        only = self.each.read(value, at, reader) if value else None
        return None if only is None else (only,)

    def schema(self) -> Schema:
        return {"anyOf": [{"type": "array", "items": self.each.schema()}, self.each.schema()]}


class Named(Struct):
    """A map whose keys the user chooses. They keep their spelling."""

    each: Shape
    example: str
    ignore_case: bool = False

    def read(self, value: Value, at: Place, reader: DocumentReader) -> Any:
        if not isinstance(value, dict):
            return reader.report(at, f"must be a map, such as {self.example}.") if value else None
        found, seen = {}, set()
        for key, each in value.items():
            before = len(reader.problems)
            found[key] = self.each.read(each, (*at, key), reader)
            if found[key] is None and len(reader.problems) == before:
                reader.report((*at, key), f"has no value; write it as in {self.example}, or remove it.")
            elif self.ignore_case and key.casefold() in seen:
                reader.report((*at, key), "is given twice; remove one.")
            seen.add(key.casefold())
        return found

    def schema(self) -> Schema:
        return {"type": ["object", "null"], "additionalProperties": self.each.schema()}


class SectionValues(dict[str, Any]):
    """A section's values by their keys' proper names. Empty and bad values are left out."""

    def __init__(self, at: Place) -> None:
        self.at = at
        self.places: dict[str, Place] = {}

    def pick(self, *names: str) -> dict[str, Any]:
        return {name: self[name] for name in names if name in self}


class Key(Struct):
    shape: Shape
    help: str
    required: bool = False
    aliases: tuple[str, ...] = ()


class Section(Struct):
    """A map of known keys in any spelling. `short` names the key that text in its place stands for."""

    keys: Mapping[str, Key]
    short: str | None = None
    hints: Mapping[str, str] = {}  # For keys that belong elsewhere.
    # Whether messages must not quote its keys, since a stray word may be part of a password.
    secret: bool = False

    def read(self, value: Value, at: Place, reader: DocumentReader) -> Any:
        if value and isinstance(value, str) and self.short:
            value = {self.short: value}
        if not isinstance(value, dict):
            return (
                reader.report(at, f"must be a map with the keys {', '.join(self.keys)}.") if value else None
            )
        names = {field_key(each): name for name, key in self.keys.items() for each in (name, *key.aliases)}
        found, reported = SectionValues(at), set()
        for typed, each in value.items():
            name, before = names.get(field_key(typed)), len(reader.problems)
            if name is None and self.secret and not each:
                message = "holds a stray word; write `key: value`, with the value in single quotes."
                reader.report(at, message, line=reader.line((*at, typed)))
            elif name is None:
                reader.report((*at, typed), f"unknown key.{self._advice(typed)}")
            elif name in found.places:
                reader.report((*at, typed), f"is given twice, also as {found.places[name][-1]}; remove one.")
            else:
                found.places[name] = (*at, typed)
                result = self.keys[name].shape.read(each, (*at, typed), reader)
                if len(reader.problems) > before:
                    reported.add(name)
                if result is not None:
                    found[name] = result
        for name, key in self.keys.items():
            if key.required and name not in found and name not in reported:
                reader.report(found.places.get(name, (*at, name)), f"is missing; add it. {key.help}")
        return found

    def _advice(self, typed: str) -> str:
        if hint := self.hints.get(field_key(typed)):
            return f" {hint}"
        return suggestion(typed, self.keys) or f" The keys here are {', '.join(self.keys)}."

    def schema(self) -> Schema:
        shapes = {name: {"description": key.help, **key.shape.schema()} for name, key in self.keys.items()}
        return {
            "type": ["object", "null", *(["string"] if self.short else [])],
            "properties": shapes,
            "patternProperties": {
                any_spelling(name, *key.aliases): shapes[name] for name, key in self.keys.items()
            },
            "additionalProperties": False,
        }


class Either(Struct):
    """The first shape where the test passes, else the second."""

    test: Callable[[Value], bool]
    first: Shape
    second: Shape

    def read(self, value: Value, at: Place, reader: DocumentReader) -> Any:
        return (self.first if self.test(value) else self.second).read(value, at, reader)

    def schema(self) -> Schema:
        return {"anyOf": [self.first.schema(), self.second.schema()]}
