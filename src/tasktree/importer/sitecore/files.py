"""Lists and opens the files of a source: a file, a folder or a zip. A zip is never unpacked to disk."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from tasktree.content.formats import SUFFIXES
from tasktree.errors import TasktreeError, short_path
from tasktree.importer.report import ImportReport

MOST_FILES = 500_000
MOST_EXPANDED = 2 << 30
MOST_XML = 8 << 20
MOST_LEVELS = 64
_MOST_RATIO = 200  # How many times its own size a zip may expand to.
_ALWAYS_ALLOWED = 64 << 20
_UNWANTED_FOLDER = re.compile(r"\.(?!\.?$).*|node_modules|__MACOSX")
_XML_START = re.compile(
    rb"\W{0,3}?(?:This XML file[^<]*)?\s*(?:<\?xml[^>]*>\s*|<!--(?:(?!-->).)*-->\s*)*<sitecore[\s>]",
    re.DOTALL,
)
_CONFIG_NAME = re.compile(r"\.config(\.\w+)?$|(^|/)app_config/.*\.xml$", re.IGNORECASE)
READ_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True, slots=True)
class SourceFile:
    """`name` has forward slashes. Opening and reading may raise any of READ_ERRORS."""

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
        if self.size > MOST_XML:
            raise TasktreeError(f"it is over the limit of {MOST_XML >> 20} MiB for an XML file.")
        try:
            with self.open() as stream:
                root: Element = ElementTree.fromstring(stream.read(MOST_XML))
        except DefusedXmlException:
            raise TasktreeError("it declares XML entities, which are refused; write them out.") from None
        except (ParseError, LookupError) as error:
            raise TasktreeError(f"it is not well-formed XML ({error}); mend it.") from None
        level = [root]
        for _ in range(MOST_LEVELS):
            level = [child for element in level for child in element]
        if level:
            raise TasktreeError(f"it is over the limit of {MOST_LEVELS} levels of nesting.")
        return root


def files_of(source: Path, report: ImportReport) -> Iterator[SourceFile]:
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
    except READ_ERRORS:
        return False


def _is_wanted(name: str) -> bool:
    """In a zip, only these count towards the limit of its expanded size and are looked at."""
    by_suffix = name.lower().endswith((*SUFFIXES, ".xml", ".txt", ".aspx", "/xml"))
    return by_suffix or _CONFIG_NAME.search(name) is not None


def _on_disk(file: Path) -> SourceFile:
    return SourceFile(str(file.absolute()), file.stat().st_size, lambda: file.open("rb"))


def _archive(file: Path) -> Iterator[SourceFile]:
    label = str(file.absolute())
    allowed = min(MOST_EXPANDED, max(_ALWAYS_ALLOWED, _MOST_RATIO * file.stat().st_size))
    try:
        with contextlib.ExitStack() as stack:
            archives = [stack.enter_context(zipfile.ZipFile(file))]
            left = allowed
            for archive in archives:
                if len(archive.filelist) > MOST_FILES:
                    raise TasktreeError(f"{short_path(file)} is over the limit of {MOST_FILES:,} files.")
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
                        yield SourceFile(
                            f"{label}/{name}", info.file_size, functools.partial(archive.open, info)
                        )
    except READ_ERRORS as error:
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
