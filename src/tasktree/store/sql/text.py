"""Making any text fit to be stored. One value that the database refuses would fail the commit of many jobs."""

from __future__ import annotations

import hashlib

_LONGEST_KEY = 1500
"""Bytes. An entry in a PostgreSQL index holds about 2,700, for all of its columns."""


def is_storable(value: str) -> bool:
    """A quick test that passes the usual text."""
    return value.isascii() and "\0" not in value


def storable(value: str) -> str:
    """The text with NULs, which PostgreSQL refuses, and lone surrogates, which are not UTF-8, written as escapes."""
    return value.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def storable_key(value: str) -> str:
    """Text of any length as a key that fits in an index and is read back unchanged. A long one ends in a digest."""
    if len(value) <= _LONGEST_KEY and is_storable(value):
        return value
    data = storable(value).encode()
    if len(data) <= _LONGEST_KEY:
        return data.decode()
    return f"{data[: _LONGEST_KEY - 100].decode(errors='ignore')}#{hashlib.sha256(data).hexdigest()}"
