"""Reads a source's items and config files into memory."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tasktree.content.formats import HEAD_SIZE, SUFFIXES, format_of, read_record
from tasktree.content.formats.record import SERIALIZED_LIMIT, TOO_LARGE, Record
from tasktree.content.formats.serialized import KNOWN_FIELDS
from tasktree.content.names import full_path, parse_guid
from tasktree.content.tree import Tree
from tasktree.errors import TasktreeError, short_path
from tasktree.importer.report import ImportReport
from tasktree.importer.sitecore.config.model import ConfigFile
from tasktree.importer.sitecore.files import MOST_XML, READ_ERRORS, SourceFile, files_of

_PACKAGED = re.compile(r"/([^/]+)/(sitecore(?:/.+)?)/\{[0-9a-f-]{36}\}/([^/]+)/(\d{1,9})/xml$", re.IGNORECASE)
_PACKAGE_METADATA = re.compile(r"/properties/(items/[^/]+/sitecore|files)/", re.IGNORECASE)
_ABOUT_TASKS = re.compile(rb"<(scheduling|agent|sitecronJob|layers)\b|:define\b")
_ITEMS_FOLDER = re.compile(r"/items(?=/[^/]+/sitecore/)", re.IGNORECASE)


class SourceTree(Tree):
    """Items held in memory, so that `Items` and standard values can be resolved as they will be in the site."""

    def __init__(self, database: str, records: Iterable[tuple[str, Record]]) -> None:
        super().__init__(database, Path("/"))
        self.add_records(records)


@dataclass(slots=True)
class SitecoreSource:
    # By database in lower case, then by file.
    records: dict[str, dict[str, Record]] = field(default_factory=dict)
    configs: list[ConfigFile] = field(default_factory=list)
    unrelated: list[str] = field(default_factory=list)  # What is wrong with files that hold no tasks.


def read_source(path: Path, language: str, report: ImportReport) -> SitecoreSource:
    """A file that cannot be read goes into the report if it may hold a task."""
    source = SitecoreSource()
    records: dict[str, Record] = {}
    versions: dict[tuple[str | None, str | None], tuple[tuple[bool, int], str, Record]] = {}
    for file in files_of(path, report):
        is_item = file.name.lower().endswith((*SUFFIXES, "/xml"))
        try:
            if _PACKAGE_METADATA.search(file.name):
                continue
            if not is_item:
                _read_config(file, source, named=Path(file.name) == path.absolute())
            elif file.name.endswith("/xml"):
                found = _packaged(file, language)
                key = found[2].database, found[2].id
                versions[key] = max(versions.get(key, found), found, key=lambda version: version[0])
            elif record := _serialized(file, language):
                records[str(Path(file.name))] = record
        except TasktreeError as error:
            report.skip("file", short_path(Path(file.name)), str(error))
        except READ_ERRORS as error:
            if is_item or file.name.lower().endswith(".config"):
                report.skip("file", short_path(Path(file.name)), f"it cannot be read ({error}).")
    records |= {name: record for _, name, record in versions.values()}
    for name, record in records.items():
        source.records.setdefault((record.database or "master").lower(), {})[name] = record
    return source


def _read_config(file: SourceFile, source: SitecoreSource, *, named: bool) -> None:
    if not file.is_config() and not (named and b"<sitecore" in file.start(MOST_XML)):
        return
    name = short_path(Path(file.name))
    try:
        source.configs.append(ConfigFile(name, file.xml(), named))
    except TasktreeError as error:
        if file.size > MOST_XML or _ABOUT_TASKS.search(file.start(MOST_XML)):
            raise
        source.unrelated.append(f"{name}: {error}")


def _serialized(file: SourceFile, language: str) -> Record | None:
    """None for other tools' YAML."""
    path = Path(file.name)
    with file.open() as stream:
        if format_of(stream.read(HEAD_SIZE), path) not in ("yml", "item"):
            return None
        if file.size > SERIALIZED_LIMIT:
            raise TasktreeError(TOO_LARGE)
        stream.seek(0)
        record = read_record(stream, path, language)
    if record is None:
        return None
    if not record.readable:
        raise TasktreeError(f"line {record.problems[0].line}: {record.problems[0].message}")
    return _checked(record)


def _packaged(file: SourceFile, language: str) -> tuple[tuple[bool, int], str, Record]:
    """One version of an item: its rank, file and record. The highest version in our language ranks first."""
    inside = _ITEMS_FOLDER.split(file.name)[-1]
    place = _PACKAGED.search(inside)
    if place is None:
        raise TasktreeError(
            "it does not lie at items/<database>/sitecore/<path>/{ID}/<language>/<version>/xml."
        )
    root = file.xml()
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
    return (place[3].lower() == language.lower(), int(place[4])), str(Path(file.name)), _checked(record)


def _checked(record: Record) -> Record:
    if {".", ".."} & set(re.split(r"[/\\]", str(record.path))):
        raise TasktreeError(f"its path, {record.path:.200}, would lead out of the tree.")
    return record
