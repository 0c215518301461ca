"""A file's text, such that encoding it again gives the very same bytes."""

from __future__ import annotations

import codecs
import json


def encoding_of(data: bytes) -> tuple[bytes, str]:
    """The byte order mark, if any, and the codec of what follows it."""
    for mark, codec in (
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ):
        if data.startswith(mark):
            return mark, codec
    return b"", json.detect_encoding(data)
