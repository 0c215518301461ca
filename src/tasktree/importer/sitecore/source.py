"""Reads the items and config files of a file, a folder or a zip into memory. A zip is never unpacked to disk."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from tasktree.content.formats import HEAD_SIZE, SUFFIXES, format_of, read_record
from tasktree.content.formats.record import SERIALIZED_LIMIT, TOO_LARGE, Record
from tasktree.content.formats.serialized import KNOWN_FIELDS
from tasktree.content.names import full_path, parse_guid
from tasktree.errors import TasktreeError, short_path
from tasktree.importer.report import ImportReport
from tasktree.importer.sitecore.config.model import ConfigFile

_MOST_FILES = 500_000
_MOST_EXPANDED = 2 << 30
_MOST_XML = 8 << 20
_MOST_LEVELS = 64
_MOST_RATIO = 200  # How many times its own size a zip may expand to.
_ALWAYS_ALLOWED = 64 << 20
_UNWANTED_FOLDER = re.compile(r"\.(?!\.?$).*|node_modules|__MACOSX")
_XML_START = re.compile(
    rb"\W{0,3}?(?:This XML file[^<]*)?\s*(?:<\?xml[^>]*>\s*|<!--(?:(?!-->).)*-->\s*)*<sitecore[\s>]",
    re.DOTALL,
)
_CONFIG_NAME = re.compile(r"\.config(\.\w+)?$|(^|/)app_config/.*\.xml$", re.IGNORECASE)
_READ_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)
_PACKAGED = re.compile(r"/([^/]+)/(sitecore(?:/.+)?)/\{[0-9a-f-]{36}\}/([^/]+)/(\d{1,9})/xml$", re.IGNORECASE)
_PACKAGE_METADATA = re.compile(r"/properties/(items/[^/]+/sitecore|files)/", re.IGNORECASE)
_ABOUT_TASKS = re.compile(rb"<(scheduling|agent|sitecronJob|layers)\b|:define\b")
_ITEMS_FOLDER = re.compile(r"/items(?=/[^/]+/sitecore/)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class SourceFile:
    """`name` has forward slashes. Opening and reading may raise any of _READ_ERRORS."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]

    def start(self, size: int) -> bytes:
        """Its first bytes, without the zero bytes that UTF-16 has between ASCII letters."""
        with self.open() as stream:
            return stream.read(size).replace(b"\0", b"")

    def is_config(self) -> bool:
        """By its name; or by its content, since a showconfig dump may have any name."""
        return bool(_CONFIG_NAME.search(self.name) or _XML_START.match(self.start(4096)))

    def xml(self) -> Element:
        """Raises TasktreeError for XML that is broken, too large or deep, or declares entities."""
        if self.size > _MOST_XML:
            raise TasktreeError(f"it is over the limit of {_MOST_XML >> 20} MiB for an XML file.")
        try:
            with self.open() as stream:
                root: Element = ElementTree.fromstring(stream.read(_MOST_XML))
        except DefusedXmlException:
            raise TasktreeError("it declares XML entities, which are refused; write them out.") from None
        except (ParseError, LookupError) as error:
            raise TasktreeError(f"it is not well-formed XML ({error}); mend it.") from None
        level = [root]
        for _ in range(_MOST_LEVELS):
            level = [child for element in level for child in element]
        if level:
            raise TasktreeError(f"it is over the limit of {_MOST_LEVELS} levels of nesting.")
        return root


def _files_of(source: Path, report: ImportReport) -> Iterator[SourceFile]:
    """In order of name. Each can be read only until the next is asked for."""
    if not source.is_dir():
        if source.suffix.lower() == ".zip" or zipfile.is_zipfile(source):
            yield from _archive(source)
        else:
            yield _on_disk(source)
        return

    def unreadable(error: OSError) -> None:
        report.skip("file", str(error.filename), f"it cannot be read ({error.strerror}).")

    seen = set()
    for folder, folders, names in os.walk(source, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _UNWANTED_FOLDER.fullmatch(name))
        for file in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            if not file.is_file():
                continue
            if file.name.lower() == "package.zip":
                yield from _archive(file)
            elif file.suffix.lower() == ".zip":
                if _is_package(file):
                    report.skip("file", short_path(file), "it is a package; import it by itself.")
            else:
                yield _on_disk(file)


def _is_package(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return any(name.lower().startswith(("package.zip", "items/")) for name in archive.namelist())
    except _READ_ERRORS:
        return False


def _is_wanted(name: str) -> bool:
    """In a zip, only these count towards the limit of its expanded size and are looked at."""
    by_suffix = name.lower().endswith((*SUFFIXES, ".xml", ".txt", ".aspx", "/xml"))
    return by_suffix or _CONFIG_NAME.search(name) is not None


def _on_disk(file: Path) -> SourceFile:
    return SourceFile(str(file.absolute()), file.stat().st_size, lambda: file.open("rb"))


def _archive(file: Path) -> Iterator[SourceFile]:
    label = str(file.absolute())
    allowed = min(_MOST_EXPANDED, max(_ALWAYS_ALLOWED, _MOST_RATIO * file.stat().st_size))
    try:
        with contextlib.ExitStack() as stack:
            archives = [stack.enter_context(zipfile.ZipFile(file))]
            left = allowed
            for archive in archives:
                if len(archive.filelist) > _MOST_FILES:
                    raise TasktreeError(f"{short_path(file)} is over the limit of {_MOST_FILES:,} files.")
                wanted = _wanted_in(archive, nested=archive is not archives[0])
                left -= sum(info.file_size for info, _ in wanted)
                if left < 0:
                    raise TasktreeError(
                        f"{short_path(file)} expands past the limit of {allowed >> 20:,} MiB for an archive of "
                        "its size; if you trust it, unpack it and import the folder."
                    )
                for info, name in wanted:
                    # With other methods, zipfile may expand more than the size that the archive declares.
                    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                        raise zipfile.BadZipFile(f"{name} is compressed in an unusual way")
                    if name.lower().endswith(".zip"):
                        inner = stack.enter_context(tempfile.TemporaryFile())
                        with archive.open(info) as stream:
                            shutil.copyfileobj(stream, inner)
                        archives.append(stack.enter_context(zipfile.ZipFile(inner)))
                    else:
                        yield SourceFile(f"{label}/{name}", info.file_size, partial(archive.open, info))
    except _READ_ERRORS as error:
        raise TasktreeError(
            f"{short_path(file)} cannot be read as a zip ({error}); unpack it and import the folder."
        ) from error


def _wanted_in(archive: zipfile.ZipFile, *, nested: bool) -> list[tuple[zipfile.ZipInfo, str]]:
    wanted = []
    for info in archive.infolist():
        *folders, last = (name := info.filename.replace("\\", "/")).split("/")
        is_package = not nested and last.lower() == "package.zip" and len(folders) < 2
        if (is_package or _is_wanted(name)) and not any(map(_UNWANTED_FOLDER.fullmatch, [*folders, last])):
            wanted.append((info, name))
    return sorted(wanted, key=lambda pair: pair[1])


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
    for file in _files_of(path, report):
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
        except _READ_ERRORS as error:
            if is_item or file.name.lower().endswith(".config"):
                report.skip("file", short_path(Path(file.name)), f"it cannot be read ({error}).")
    records |= {name: record for _, name, record in versions.values()}
    for name, record in records.items():
        source.records.setdefault((record.database or "master").lower(), {})[name] = record
    return source


def _read_config(file: SourceFile, source: SitecoreSource, *, named: bool) -> None:
    if not file.is_config() and not (named and b"<sitecore" in file.start(_MOST_XML)):
        return
    name = short_path(Path(file.name))
    try:
        source.configs.append(ConfigFile(name, file.xml(), named))
    except TasktreeError as error:
        if file.size > _MOST_XML or _ABOUT_TASKS.search(file.start(_MOST_XML)):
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
    if record and not record.readable:
        raise TasktreeError(f"line {record.problems[0].line}: {record.problems[0].message}")
    return record and _checked(record)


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
