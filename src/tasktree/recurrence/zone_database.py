"""Finds time zones: by the name that a person gave, by a stored key, or as the machine's own.

A zone's *key* is its IANA name. A machine's zone may have none; its key is then the path of its file, or
the rule in `$TZ`, such as `CET-1CEST,M3.5.0,M10.5.0/3`.
"""

from __future__ import annotations

import contextlib
import difflib
import io
import os
import re
import struct
import zoneinfo
from collections.abc import Callable
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

import tzdata  # type: ignore[import-untyped]

from tasktree.recurrence.text import RecurrenceError, clean

_MACHINE_FILE = "/etc/localtime"
_LARGEST_FILE = 1 << 20
_USE_A_NAME = "use an IANA name such as Europe/Copenhagen or UTC."
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?(\d\d))?", re.ASCII | re.IGNORECASE)
_TZ_RULE = re.compile(r"(?:[A-Za-z]{3,}|<[\w+-]+>)[+-]?\d[\w<>+:,./-]*", re.ASCII)
# An abbreviation names an offset, often of several zones, so these are suggested but never accepted.
_ABBREVIATIONS = {
    "Europe/Berlin": "CEST MEZ MESZ",
    "Europe/Athens": "EEST",
    "Europe/Lisbon": "WEST",
    "Europe/London": "BST",
    "Europe/Moscow": "MSK",
    "America/New_York": "EDT ET EASTERN",
    "America/Chicago": "CST CDT CT CENTRAL",
    "America/Denver": "MDT MT MOUNTAIN",
    "America/Los_Angeles": "PST PDT PT PACIFIC",
    "Asia/Kolkata": "IST",
    "Asia/Tokyo": "JST",
    "Australia/Sydney": "AEST AEDT",
    "Pacific/Auckland": "NZST NZDT",
}

_in_use: dict[str, tuple[ZoneInfo, bytes | None]] = {}  # By key, with the rules that each was made from.


class _UnnamedZone(ZoneInfo):
    """A zone made from a file or a `$TZ` rule. ZoneInfo itself refuses to copy or pickle those."""

    def __reduce__(self) -> tuple[Callable[[str], ZoneInfo], tuple[str]]:
        return load_zone, (self.key,)


def parse_zone(text: str) -> ZoneInfo:
    """The zone with this IANA or Windows name, in any letter case."""
    name = clean(text)
    folded = name.lower().replace(" ", "_")
    # The system's database may have a newer zone than the tzdata package, but is far slower to list.
    key = _packaged_names().get(folded) or _windows_names().get(folded) or _iana_names().get(folded)
    if key is None:
        raise RecurrenceError(f"{name!r} is not a time zone; {_remedy(name, folded)}")
    return load_zone(key)


def load_zone(key: str) -> ZoneInfo:
    """The zone whose `key` this is. It is the same object until `zone_rules_changed` finds new rules."""
    if key not in _in_use:
        rules = _read_rules(key)
        try:
            if key.startswith("/") or (rules is None and _TZ_RULE.fullmatch(key)):
                data = rules or (b"" if key.startswith("/") else _file_for_rule(key))
                zone: ZoneInfo = _UnnamedZone.from_file(io.BytesIO(data), key=key)
            else:
                zone = ZoneInfo(key)
        except (LookupError, ValueError, OSError, struct.error):
            raise RecurrenceError(f"{key!r} is not a time zone; {_USE_A_NAME}") from None
        _in_use[key] = zone, rules
    return _in_use[key][0]


def machine_zone() -> ZoneInfo:
    """The zone that `date` uses: `$TZ` as a name, a file or a rule, else /etc/localtime, else UTC."""
    given = os.environ.get("TZ", _MACHINE_FILE).removeprefix(":")
    if not given or (given == _MACHINE_FILE and not os.path.exists(given)):
        return load_zone("UTC")
    return load_zone(_name_of_file(given) if given.startswith("/") else given)


def zone_rules_changed() -> bool:
    """Whether the rules of a zone in use have changed on disk. It reads one small file for each zone.

    After True, zones are loaded afresh. Settings and schedules that were read before still hold the old
    rules, and must be read and planned again.
    """
    changed = [key for key, (_, rules) in list(_in_use.items()) if _read_rules(key) not in (rules, None)]
    for key in changed:
        _in_use.pop(key, None)
    if changed:
        ZoneInfo.clear_cache(only_keys=changed)
        _iana_names.cache_clear()
    return bool(changed)


def _read_rules(key: str) -> bytes | None:
    """The file that ZoneInfo would read for this key. None if there is none, or it is only partly written."""
    for folder in (*zoneinfo.TZPATH, os.path.join(tzdata.__path__[0], "zoneinfo")):
        path = os.path.join(folder, key)
        if os.path.isfile(path):
            with contextlib.suppress(OSError), open(path, "rb") as file:
                data = file.read(_LARGEST_FILE)
                if data.startswith(b"TZif") and (data[4:5] == b"\0" or data.endswith(b"\n")):
                    return data
            break
    return None


def _file_for_rule(rule: str) -> bytes:
    """A zone file (RFC 8536) for a `$TZ` rule. It has no past changes, so that the rule holds at all times."""
    block = b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 0, 1, 1) + bytes(7)
    return block + block + f"\n{rule}\n".encode()


def _name_of_file(path: str) -> str:
    """The IANA name of a zone file, from /etc/timezone or from where it links to; else the path itself."""
    names = []
    with contextlib.suppress(OSError, ValueError):
        names += Path("/etc/timezone").read_text().split()[:1]
    parts = Path(os.path.realpath(path)).parts
    names += ["/".join(parts[start:]) for start in range(1, len(parts))]
    rules = _read_rules(path)
    # A name counts only if it has the same rules: /etc/timezone is often out of date in a container.
    return next(
        (name for name in names if rules and name != "localtime" and _read_rules(name) == rules), path
    )


@cache
def _packaged_names() -> dict[str, str]:
    return {name.lower(): name for name in Path(tzdata.__path__[0], "zones").read_text().split()}


@cache
def _iana_names() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones()}


@cache
def _windows_names() -> dict[str, str]:
    from tzlocal.windows_tz import win_tz

    return {name.lower().replace(" ", "_"): key for name, key in win_tz.items()}


def _remedy(name: str, folded: str) -> str:
    if offset := _OFFSET.fullmatch(name):
        sign, hours = offset[1], int(offset[2])
        fixed = f"Etc/GMT{'-' if sign == '+' else '+'}{hours}"
        if int(offset[3] or 0) or fixed.lower() not in _iana_names():
            return _USE_A_NAME
        return (
            f"name a place, such as Europe/Copenhagen, to follow its daylight saving. For UTC{sign}{hours} "
            f"all year, write {fixed} (such names have the opposite sign)."
        )
    for key, abbreviations in _ABBREVIATIONS.items():
        if name.upper() in abbreviations.split():
            return f"an abbreviation does not say when daylight saving applies. Name a place, such as {key}."
    # Only places are suggested. Among offsets and abbreviations, a similar name is a different time.
    places = {low: key for low, key in sorted(_iana_names().items()) if "/" in key and key[:4] != "Etc/"}
    cities = {low.rpartition("/")[2]: key for low, key in places.items()}
    known = places | cities | {low: key for low, key in _windows_names().items() if "standard" in low}
    close = difflib.get_close_matches(folded.replace("_daylight_", "_standard_"), known, n=1, cutoff=0.85)
    return f"did you mean {known[close[0]]}?" if close else _USE_A_NAME
