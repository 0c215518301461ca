"""What the two formats that Sitecore writes have in common: streamed lines, and shared and versioned fields."""

from __future__ import annotations

import io
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, cast

from tasktree.content.formats import record
from tasktree.content.formats.record import (
    SERIALIZED_LIMIT,
    TOO_LARGE,
    PartlyReadFields,
    ReadLater,
    Record,
    Value,
)
from tasktree.content.names import full_path, parse_guid
from tasktree.errors import Problem, ProblemsError

KNOWN_FIELDS = {
    "{62E64DBB-0A39-4DD7-BA05-7BD08C5404E0}": "Command",
    "{70893EF5-98E6-4721-844A-C364D0D9E48E}": "Items",
    "{50BE51F8-746D-4DC2-9C3B-B14ABC5CE9B7}": "Schedule",
    "{B1E16562-F3F9-4DDD-84CA-6E099950ECC0}": "Last run",
    "{A2C0C7A2-697D-40E2-9516-54E0C2D6028E}": "Async",
    "{470A5C23-5361-4260-96EB-3668E5933303}": "Auto remove",
    "{752579A7-EF2F-45B7-B9D1-9B682308B7A5}": "Type",
    "{4BC75539-D5C4-487B-AF35-FF13D62BD286}": "Method",
    "{BA3F86A2-4A1C-4D78-B63D-91C2779C1B5E}": "__Sortorder",
    "{12C33F3F-86C5-43A5-AEB4-5598CEC45116}": "__Base template",
    "{F7D48A55-2158-4F02-9356-756654404F73}": "__Standard values",
    "{40E50ED9-BA07-4702-992E-A912738D32DC}": "Blob",
}

_CHUNK = 1 << 16
_LONGEST_PATH = 4096
_LONGEST_NAME = 1000
_MOST_FIELDS = 100_000
_UNDECODED = re.compile("[\udc80-\udcff]")


class SerializedReader:
    """One file being read. It keeps the shared fields, the language's and its highest version's, but no blob.

    With `later`, long values are left in the file, and that function reads them when they are asked for.
    """

    def __init__(self, stream: IO[bytes], file: Path, language: str, later: ReadLater | None = None) -> None:
        self.longest_value = record.LONGEST_KEPT if later else SERIALIZED_LIMIT
        """A parser may cut a value short once it is longer than this."""
        self._later = later
        self._kept = 0
        self.number = 0
        self.keep_long_lines = True  # Off inside a value that is not wanted: such lines arrive cut short.
        self._stream = stream
        self._file = file
        self._language = language.lower()
        self._record = Record(serialized=True)
        self._layers: list[dict[str, tuple[str | ReadLater, int]]] = [{}, {}, {}]
        self._layer: int | None = 0
        self._in_language = False
        self._version = -1

    def run(self, parse: Callable[[SerializedReader], None]) -> Record:
        """The record that `parse` fills. If it meets something unreadable, what came before is kept."""
        record = self._record
        try:
            parse(self)
            if record.path is None:
                raise self.error("the item has no path; serialize it again.")
        except ProblemsError as error:
            record.problems = error.problems
            record.readable = False
        if self._later:
            record.fields = cast("dict[str, Value]", PartlyReadFields())
        for layer in self._layers:
            for name, (value, line) in layer.items():
                record.fields[name] = cast(str, value)
                record.lines[name] = line
        return record

    def lines(self) -> Iterator[str]:
        """The lines without their ends. The stream is left open."""
        encoding = json.detect_encoding(self._stream.read(4))
        self._stream.seek(0)
        text = io.TextIOWrapper(self._stream, encoding, "surrogateescape")
        size = 0
        try:
            while line := text.readline(_CHUNK):
                self.number += 1
                size += len(line)
                if line[-1] != "\n":
                    parts = [line]
                    while line[-1] != "\n" and size <= SERIALIZED_LIMIT and (line := text.readline(_CHUNK)):
                        size += len(line)
                        if self.keep_long_lines and not self._later:
                            parts.append(line)
                    line = "".join(parts)
                if size > SERIALIZED_LIMIT:
                    raise self.error(TOO_LARGE)
                yield line.removesuffix("\n")
        except UnicodeError:
            raise self._not_text(self.number + 1) from None
        finally:
            if not text.closed:
                text.detach()

    def header(self, key: str, value: str) -> None:
        """Take one of the item's own properties; `key` is in lower case."""
        record = self._record
        value = self._checked(value.strip(), self.number)
        if key == "id":
            record.id = parse_guid(value)
            if record.id is None:
                raise self.error(f"the ID {value[:80]!r} is not a GUID; serialize the item again.")
        elif key == "parent":
            record.parent_id = parse_guid(value)
        elif key == "template":
            record.template = parse_guid(value)
        elif key in ("branchid", "master"):
            record.branch_id = parse_guid(value)
        elif key == "templatekey":
            record.template_name = value or None
        elif key in ("db", "database"):
            record.database = value or None
        elif key == "path":
            if len(value) > _LONGEST_PATH:
                raise self.error(f"the path is over the limit of {_LONGEST_PATH:,} characters; shorten it.")
            record.path = full_path(value) if value else None

    def enter_shared(self) -> None:
        self._layer = 0

    def enter_language(self, language: str) -> None:
        self._in_language = language.strip().lower() == self._language
        self._layer = 1 if self._in_language else None

    def enter_unversioned(self) -> None:
        self._layer = 1 if self._in_language else None

    def enter_version(self, version: str) -> None:
        if not re.fullmatch(r"[0-9]{1,10}", version.strip()):
            raise self.error(f"the version {version[:80]!r} is not a number; serialize the item again.")
        self._layer = None
        if self._in_language and int(version) >= self._version:
            self._version = int(version)
            self._layer = 2
            self._layers[2] = {}

    def wants(self, name: str) -> bool:
        return self._layer is not None and name.lower() != "blob"

    def add(self, name: str, value: str, line: int, *, cut_short: bool = False) -> None:
        """Keep a field that is wanted. Of two with one name, the first that has a value counts."""
        assert self._layer is not None
        layer = self._layers[self._layer]
        if name in layer and layer[name][0]:
            return
        if len(name) > _LONGEST_NAME:
            raise self.error(f"a field's name is over the limit of {_LONGEST_NAME:,} characters; shorten it.")
        if len(layer) >= _MOST_FIELDS:
            raise self.error(f"the item is over the limit of {_MOST_FIELDS:,} fields; split it.")
        name = sys.intern(self._checked(name, line))
        if self._later and (cut_short or len(value) > self.longest_value):
            layer[name] = self._later, line
            return
        layer[name] = self._checked(value, line), line
        self._kept += len(value)
        if self._later and self._kept > record.MOST_KEPT:
            self.longest_value = record.ALWAYS_KEPT

    def error(self, message: str) -> ProblemsError:
        return ProblemsError([Problem(self._file, self.number, message)])

    def unexpected_line(self, line: str) -> ProblemsError:
        if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
            return self.error("the file has an unresolved merge conflict; keep one side.")
        return self.error(f"{line.strip()[:80]!r} is not `key: value`; mend it or serialize the item again.")

    def _checked(self, text: str, line: int) -> str:
        if not text.isascii() and _UNDECODED.search(text):
            raise self._not_text(line)
        return text

    def _not_text(self, line: int) -> ProblemsError:
        return ProblemsError([Problem(self._file, line, "this is not UTF-8 text; save the file as UTF-8.")])


def field_name(field_id: str, hint: str) -> str:
    """The name that the file gives, else that of a field of Sitecore's own, else the field's GUID."""
    if hint := hint.strip():
        return hint
    guid = parse_guid(field_id) or field_id
    return KNOWN_FIELDS.get(guid, guid)
