"""How field names, paths, GUIDs and switches may be spelled, and the one form in which each is compared."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

ROOT = "/sitecore"

_SEPARATORS = re.compile(r"[\s_\u200b\u2060\ufeff-]+")  # Pasted text may hold spaces that have no width.
_DIGITS = r"([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})"
_GUID = re.compile(rf"\{{\s*{_DIGITS}\s*\}}|{_DIGITS}", re.IGNORECASE)
_TIDY_PATH = re.compile(rf"{ROOT}(?:/[!-.0-~]++)*+")  # Names of visible ASCII.
_SWITCHES = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


def fold(text: str) -> str:
    """The text without regard to case, to how its accents are composed, or to no-break spaces."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold()).replace("\xa0", " ")


@lru_cache(maxsize=4096)
def field_key(name: str) -> str:
    """A field name without case, spaces, `_` and `-`. Leading underscores count."""
    name = name.strip()
    rest = name.lstrip("_")
    return name[: len(name) - len(rest)] + _SEPARATORS.sub("", fold(rest))


def parse_guid(text: str) -> str | None:
    """The GUID in braces and upper case, or None if the text is something else."""
    match = _GUID.fullmatch(text.strip())
    return "{" + "-".join(filter(None, match.groups())).upper() + "}" if match else None


def full_path(text: str) -> str:
    """The path from /sitecore on, without stray spaces and slashes."""
    if _TIDY_PATH.fullmatch(text):
        return text
    if (
        _TIDY_PATH.fullmatch(whole := ROOT + text)
        and text.startswith("/")
        and text[1:9].lower() != "sitecore"
    ):
        return whole
    names = list(filter(None, map(str.strip, text.split("/"))))
    if names and names[0].lower() == "sitecore":
        del names[0]
    return "/".join([ROOT, *names])


def path_key(text: str) -> str:
    """Equal for all spellings of one path."""
    return fold(full_path(text))


def ending_key(text: str) -> str:
    """The ending that these names give a path's key, as "/reports/daily" for "Reports/Daily"."""
    return path_key(f"{ROOT}/x/{text}").removeprefix(f"{ROOT}/x")


def parse_switch(text: str) -> bool | None:
    """On or off; None if the text is empty. Raises ValueError for anything else."""
    word = text.strip().lower()
    if word and word not in _SWITCHES:
        raise ValueError(f"{text.strip()!r} is not a switch; use true or false (or yes/no, on/off, 1/0).")
    return _SWITCHES.get(word)
