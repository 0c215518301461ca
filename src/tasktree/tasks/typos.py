"""Tells a mistyped field name from a field of the user's own."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable

from tasktree.content.item import Item
from tasktree.content.names import field_key

# Words that happen to lie one or two letters from a field's name.
_OWN_WORDS = re.compile(
    r"(b|c|f)lock|(d|m|r|s)ock|l(ack|oc|ook|uck)|rsync|tile|titled|stems|mute[ds]|overlay|served?|tape"
    r"|hype|tyre|typed|templates|scheduler|retried|timeoff|[cftw]ool|poll|poor|spool"
    r"|alter|[dr]after|aster|concurrent|shel[fv]e?|s[mpw]?ell|runs|shall|hell|programme|perimeters?"
)
_SWITCH = re.compile(r"true|false|yes|no|on|off|0|1", re.IGNORECASE)
_ITEM_REFERENCE = re.compile(r"/|query:|fast:|\{?[0-9a-f]{8}-", re.IGNORECASE)

# Ordinary words that are mistakes only if the real field is absent and the value would fit it.
_DOUBTFUL: dict[str, tuple[str, Callable[[str], object]]] = {
    "item": ("Items", _ITEM_REFERENCE.match),
    "sync": ("Async", _SWITCH.fullmatch),
    "disable": ("Enabled", _SWITCH.fullmatch),
    "disabled": ("Enabled", _SWITCH.fullmatch),
    "retry": ("Retries", str.isdigit),
    "retrys": ("Retries", str.isdigit),
}


def meant(name: str, known: tuple[str, ...], item: Item) -> str | None:
    """The known field that the item's field of this name was meant to be, if it is a near miss."""
    key = field_key(name)
    if key not in _DOUBTFUL:
        return _near(key, known)
    field, fits = _DOUBTFUL[key]
    value = item[name]
    first = value[0] if isinstance(value, list) and value else value
    fitting = isinstance(first, str) and fits(first.strip())
    return field if fitting and field in known and field not in item else None


@functools.lru_cache(maxsize=4096)
def _near(key: str, known: tuple[str, ...]) -> str | None:
    keys = {field_key(name): name for name in known}
    if key in keys or _OWN_WORDS.fullmatch(key) or key.startswith("_") or len(key) < 3:
        return None
    for edits in (1, 2):
        for other, name in keys.items():
            if len(other) < (4 if edits == 1 else 7) or _extends(key, other):
                continue
            # The known name within one typo of `key`, or within two if it is long or they only swap or double letters.
            if edits == 2 and (key[0] != other[0] or (len(other) < 8 and set(key) != set(other))):
                continue
            if _within(key, other, edits):
                return name
    return None


def seem_one_word(a: str, b: str) -> bool:
    """Whether two names probably mean the same, as `prod` and `production` do, and `test1` and `test2` do not."""
    a, b = (each.rstrip(".,;") for each in (a, b))
    short, long = sorted((a, b), key=len)
    if not (short + long).isalpha():
        return False
    return (len(short) >= 3 and long.startswith(short)) or (len(short) >= 6 and _within(a, b, 1))


def _extends(key: str, other: str) -> bool:
    """Whether `key` is `other` with a suffix, as in `Server 2` and `Schedule ID`."""
    rest = key.removeprefix(other)
    return rest != key and (rest.isdigit() or len(rest) > 1)


def _within(a: str, b: str, edits: int) -> bool:
    """Whether so many letters added, dropped, changed or swapped with the next turn one into the other."""
    if abs(len(a) - len(b)) > edits:
        return False
    while a and b and a[0] == b[0]:
        a, b = a[1:], b[1:]
    if not (a and b and edits):
        return max(len(a), len(b)) <= edits
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])]
    if a[:2] == b[:2][::-1]:
        rests.append((a[2:], b[2:]))
    return any(_within(*rest, edits - 1) for rest in rests)
