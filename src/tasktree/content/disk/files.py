"""Reading one item file: without blocking, in pieces if it is large, and not while it is being written."""

from __future__ import annotations

import errno
import hashlib
import io
import os
import stat
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tasktree.content.formats import read_record
from tasktree.content.formats.record import (
    HANDWRITTEN_LIMIT,
    SERIALIZED_LIMIT,
    TOO_LARGE,
    TOO_LARGE_BY_HAND,
    Record,
    Value,
)
from tasktree.errors import Problem, ProblemsError
from tasktree.host import clock, system

Stamp = int

_SAVE_TIME = 0.1  # Seconds between the writes of one save.
_SAVE_TIME_IF_EMPTY = 1.0  # An empty file is most often one that was truncated to be saved.
_LONGEST_SAVE = 10.0  # A file left open for writing is read once it has been quiet this long.
_LEASE_WAIT = 1.0
_HEADER_SIZE = 8192


class Unsettled(Exception):
    """The file is being written."""


class ParsedFile(NamedTuple):
    """A file as it was read.

    `stamp` is None if the file is so new that another write might leave the same stamp. `fingerprint` is a hash of
    the content, and `same` says that it is the known one. `record` is None if `same`, or if the file holds no item.
    """

    stamp: Stamp | None
    fingerprint: bytes | None
    record: Record | None
    same: bool


def stamp_of(status: os.stat_result) -> Stamp:
    """A number that differs after any change to a file. It includes ctime, which a writer cannot preserve.

    It is a hash because that takes a fifth of the memory of the four numbers.
    """
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))


def load(file: Path | str, language: str, known: bytes | None = None, *, settle: bool = False) -> ParsedFile:
    """Read a file; parse it unless its fingerprint is `known`. Raises OSError, with `settle` Unsettled."""
    fd = _open(file, wait=not settle)
    try:
        status = _regular(fd)
        age = abs(clock.now() - status.st_ctime)
        if settle and age < _LONGEST_SAVE:
            with system.lease(fd, write=False) as lease:
                status = os.fstat(fd)
                age = abs(clock.now() - status.st_ctime)
                if lease is system.Lease.BUSY or age < (
                    _SAVE_TIME if status.st_size else _SAVE_TIME_IF_EMPTY
                ):
                    raise Unsettled
                data, fingerprint = _content(fd, status)
        else:
            data, fingerprint = _content(fd, status)
        # Two writes within one tick of the file system's clock leave the same stamp.
        tick = 0.02 if status.st_ctime_ns % 1_000_000_000 else 2.0
        stamp = stamp_of(status) if age > tick else None
        if fingerprint == known:
            return ParsedFile(stamp, fingerprint, None, True)
        if data is not None:
            record = read_record(io.BytesIO(data), file, language)
        elif status.st_size > SERIALIZED_LIMIT:
            record = read_record(io.BytesIO(os.read(fd, _HEADER_SIZE)), file, language)
            if record:
                limit = TOO_LARGE if record.serialized else TOO_LARGE_BY_HAND
                record.readable, record.problems = False, (Problem(Path(file), None, limit),)
        else:
            with open(fd, "rb", closefd=False) as stream:
                record = read_record(stream, file, language, partial(_read_field, Path(file), language))
        return ParsedFile(stamp, fingerprint, record, False)
    finally:
        os.close(fd)


def _read_field(file: Path, language: str, name: str) -> Value:
    """A value that `load` left in a large file, as the file has it now."""
    try:
        with open(_open(file, wait=True), "rb") as stream:
            record = read_record(stream, file, language) or Record()
    except OSError as error:
        raise ProblemsError([Problem(file, None, f"{name} cannot be read ({error.strerror}).")]) from None
    if not record.readable:
        raise ProblemsError(record.problems)
    return record.fields.get(name, "")


def fingerprint_of(file: Path) -> bytes | None:
    """What `load` would give as the fingerprint now; None if the file cannot be read."""
    try:
        fd = _open(file, wait=False)
        try:
            return _content(fd, _regular(fd))[1]
        finally:
            os.close(fd)
    except (OSError, Unsettled):
        return None


def _open(file: Path | str, *, wait: bool) -> int:
    deadline = None
    while True:
        try:
            return os.open(file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        except BlockingIOError:  # Another process holds a lease, as an agent does to write `Last run`.
            if not wait:
                raise Unsettled from None
            deadline = deadline or clock.monotonic() + _LEASE_WAIT
            if clock.monotonic() > deadline:
                raise
            time.sleep(0.002)


def _regular(fd: int) -> os.stat_result:
    status = os.fstat(fd)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file")
    return status


def _content(fd: int, status: os.stat_result) -> tuple[bytes | None, bytes]:
    """The bytes of a small file, and the fingerprint of any."""
    if status.st_size > HANDWRITTEN_LIMIT:
        return None, b"%d" % stamp_of(status)
    data = os.read(fd, status.st_size + 1)
    while len(data) != status.st_size and len(data) <= HANDWRITTEN_LIMIT and (more := os.read(fd, 1 << 16)):
        data += more
    return data, hashlib.blake2b(data, digest_size=16).digest()
