"""A source read whole: its items as a tree for each database, and its config files."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

from tasktree.content.formats import HEAD_SIZE, format_of, read_record
from tasktree.content.formats.record import SERIALIZED_LIMIT, TOO_LARGE, Record
from tasktree.content.formats.serialized import KNOWN_FIELDS
from tasktree.content.item import Item
from tasktree.content.names import full_path, parse_guid
from tasktree.content.tree import Tree
from tasktree.errors import TasktreeError, short_path
from tasktree.importer.members import DAMAGE, Member, members_of
from tasktree.importer.report import Report

_PACKAGED = re.compile(r"/([^/]+)/(sitecore(?:/.+)?)/\{[0-9a-f-]{36}\}/([^/]+)/(\d{1,9})/xml$", re.IGNORECASE)
_ITEMS_FOLDER = re.compile(r"/items(?=/[^/]+/sitecore/)", re.IGNORECASE)


class SourceTree(Tree):
    """Items held in memory, so that `Items` can be resolved as it will be in the site."""

    def __init__(self, database: str, records: Iterable[tuple[str, Record]]) -> None:
        super().__init__(database, Path("/"))
        for name, record in records:
            self._index.put(name, Item(self, database, str(record.path), record, Path(name)), 0)
            if record.template and record.template_name:
                self._template_names.setdefault(record.template, record.template_name)


@dataclass(slots=True)
class Source:
    trees: dict[str, SourceTree] = field(default_factory=dict)  # By database, in lower case.
    configs: list[tuple[str, Element]] = field(default_factory=list)


def read_source(path: Path, language: str, report: Report) -> Source:
    """Files that cannot be used go into the report. Raises TasktreeError if none can."""
    source = Source()
    records: dict[str, Record] = {}
    versions: dict[tuple[str | None, str | None], tuple[tuple[bool, int], str, Record]] = {}
    for member in members_of(path, report):
        try:
            if member.name.lower().endswith(".config"):
                source.configs.append((short_path(Path(member.name)), member.xml()))
            elif member.name.endswith("/xml"):
                if found := _packaged(member, language):
                    key = found[2].database, found[2].id
                    versions[key] = max(versions.get(key, found), found, key=lambda version: version[0])
            elif record := _serialized(member, language):
                records[str(Path(member.name))] = record
        except TasktreeError as error:
            report.skip("file", short_path(Path(member.name)), str(error))
        except DAMAGE as error:
            report.skip("file", short_path(Path(member.name)), f"it cannot be read ({error}).")
    records |= {name: record for _, name, record in versions.values()}
    if not records and not source.configs:
        reasons = "".join(f"\n{entry.name}: {entry.notes[0]}" for entry in report.entries[:20])
        raise TasktreeError(
            f"{short_path(path)} holds nothing to import; "
            f"name a serialization folder, a package's zip, or .config files.{reasons}"
        )
    by_database: dict[str, list[tuple[str, Record]]] = {}
    for name, record in records.items():
        by_database.setdefault((record.database or "master").lower(), []).append((name, record))
    source.trees = {database: SourceTree(database, found) for database, found in by_database.items()}
    return source


def _serialized(member: Member, language: str) -> Record | None:
    """None for YAML that is not Sitecore's, of which a repository has plenty."""
    file = Path(member.name)
    with member.open() as stream:
        if format_of(stream.read(HEAD_SIZE), file) not in ("yml", "item"):
            return None
        if member.size > SERIALIZED_LIMIT:
            raise TasktreeError(TOO_LARGE)
        stream.seek(0)
        record = read_record(stream, file, language)
    if record is None:
        return None
    if not record.readable:
        raise TasktreeError(f"line {record.problems[0].line}: {record.problems[0].message}")
    return _placed(record)


def _packaged(member: Member, language: str) -> tuple[tuple[bool, int], str, Record] | None:
    """One version of an item, after its rank: the language's highest is best, but any has the shared fields."""
    inside = _ITEMS_FOLDER.split(member.name)[-1]
    place = _PACKAGED.search(inside)
    if "/properties/items/" in member.name.lower():
        return None
    if place is None:
        raise TasktreeError(
            "it does not lie at items/<database>/sitecore/<path>/{ID}/<language>/<version>/xml."
        )
    root = member.xml()
    record = Record(
        id=parse_guid(root.get("id", "")),
        template=parse_guid(root.get("tid", "")),
        template_name=root.get("template"),
        parent_id=parse_guid(root.get("parentid", "")),
        path=full_path(place[2]),
        database=place[1],
        serialized=True,
    )
    if root.tag != "item" or record.id is None:
        raise TasktreeError("it is not an <item> with an ID.")
    for element in root.iterfind("fields/field"):
        guid = parse_guid(element.get("tfid", "")) or ""
        name = KNOWN_FIELDS.get(guid) or element.get("key") or guid
        if name and name.lower() != "blob" and not record.fields.get(name):
            record.fields[name] = element.findtext("content") or ""
    return (place[3].lower() == language.lower(), int(place[4])), str(Path(member.name)), _placed(record)


def _placed(record: Record) -> Record:
    if {".", ".."} & set(re.split(r"[/\\]", str(record.path))):
        raise TasktreeError(f"its path, {record.path:.200}, would lead out of the tree.")
    return record
