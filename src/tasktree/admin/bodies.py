"""Reading a request's arguments from its query and its body."""

from __future__ import annotations

import codecs
import json
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import Request

from tasktree.errors import TasktreeError

_LARGEST_BODY = 64 * 1024

Pairs = list[tuple[str, str]]


class RefusalError(TasktreeError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def decode(encoded: bytes) -> Pairs:
    """A query string or a form."""
    text = encoded.decode(errors="surrogateescape")
    return parse_qsl(text, keep_blank_values=True, errors="surrogateescape")


async def _bytes(http: Request) -> bytes:
    if http.headers.get("content-type", "").lower().startswith("multipart/"):
        raise RefusalError(
            400, "A multipart body (curl -F) is not read; send a form (curl -d) or a JSON object."
        )
    body = b""
    async for part in http.stream():
        if len(body := body + part) > _LARGEST_BODY:
            raise RefusalError(413, f"The request is larger than the limit of {_LARGEST_BODY >> 10} KiB.")
    return body


async def read_json(http: Request, shape: Any) -> Any:
    """The body as one of the types in `shapes`."""
    try:
        return msgspec.json.decode((await _bytes(http)).removeprefix(codecs.BOM_UTF8), type=shape)
    except msgspec.ValidationError as error:
        raise RefusalError(400, f"The body cannot be used: {error!s:.200}. Nothing was changed.") from None
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise RefusalError(400, f"The body is not JSON: {error}") from None


async def read(http: Request) -> Pairs:
    """The body, as a form or as a JSON object."""
    body = await _bytes(http)
    if not body.lstrip().startswith(b"{"):
        return decode(body.strip())
    try:
        given = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise RefusalError(400, f"The body is not JSON: {error}") from None
    for name, value in given.items():
        if isinstance(value, list | dict):
            raise RefusalError(400, f"`{name[:40]}` takes one text or number, not a list or an object.")
    return [(name, "" if value is None else str(value)) for name, value in given.items()]


def check(given: Pairs, known: tuple[str, ...], *, changes: bool) -> None:
    """Refuse unknown, repeated or empty arguments: a call that ignored its filter would change far too much.

    In a call that changes nothing, an empty argument is the same as none.
    """
    seen, outcome = set(), " Nothing was changed." if changes else ""
    for name, value in given:
        if name not in known:
            remedy = f"use {' or '.join(known)}" if known else "it takes none"
            raise RefusalError(400, f"This call has no argument {name[:40]!r}; {remedy}.{outcome}")
        if name in seen or (changes and not value.strip("\0 \t\r\n")):
            raise RefusalError(400, f"`{name}` is empty or repeated; give it one value.{outcome}")
        seen.add(name)
