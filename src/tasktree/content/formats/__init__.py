"""The three formats of item files: which one a file is in, and reading any of them."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import IO, Literal

from tasktree.content.formats.record import HANDWRITTEN_LIMIT, ReadLater, Record

Format = Literal["handwritten", "yml", "item"]

SUFFIXES = (".yaml", ".yml", ".item")
HEAD_SIZE = 4096

_GAP = r"(?:\s|#[^\r\n]*+)*+"  # Blank lines, and comments that people have added.
_START = _GAP + r"---(?=\s)" + _GAP
_NEXT_LINE = r"[^\r\n]*+" + _GAP
_SERIALIZED = re.compile(_START + _NEXT_LINE.join(["ID:", "Parent:", "Template:", "Path:"]))
# Sitecore's tools keep roles and users beside the items. Their names are always domain\name.
_ACCOUNT = re.compile(_START + r"(?:Role|User[Nn]ame):[\s|]*[^\\\n]+\\")


def format_of(head: bytes, file: Path | str) -> Format | None:
    """The format that a file's name and first HEAD_SIZE bytes tell of; None if it holds no item."""
    name = str(file).lower()
    if not name.endswith(SUFFIXES):
        return None
    text = head[:HEAD_SIZE].decode(json.detect_encoding(head), "replace")
    if name.endswith(".item"):
        return "item" if text.lstrip().startswith("----item----") else None
    if _SERIALIZED.match(text):
        return "yml"
    return None if name.endswith(".yml") and _ACCOUNT.match(text) else "handwritten"


@functools.cache
def _handwritten_reader() -> Callable[[bytes, Path | str], Record]:
    """The reader of hand-written files. It is imported at first use, since PyYAML is slow to import."""
    from tasktree.content.formats.handwritten import read_handwritten

    return read_handwritten


def read_record(
    stream: IO[bytes], file: Path | str, language: str = "en", later: ReadLater | None = None
) -> Record | None:
    """Read an item from a seekable stream, such as a member of a zip file; None if it holds no item.

    `file` is only a name. Whatever is wrong with the content is in the record's problems. With `later`, the long
    values of a file that Sitecore wrote are left for that function to read.
    """
    kind = format_of(stream.read(HEAD_SIZE), file)
    stream.seek(0)
    if kind == "handwritten":
        return _handwritten_reader()(stream.read(HANDWRITTEN_LIMIT + 1), file)
    if kind is None:
        return None
    from tasktree.content.formats import dot_item, serialized, yml

    reader = serialized.SerializedReader(stream, Path(file), language, later)
    return reader.run(yml.parse if kind == "yml" else dot_item.parse)
