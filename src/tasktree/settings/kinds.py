"""The kinds of single value that the config and items hold: how each is read, and its JSON Schema."""

from __future__ import annotations

import builtins
import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tasktree.content.item import Value
from tasktree.content.names import field_key, parse_switch
from tasktree.recurrence import parse_duration, parse_zone

Schema = dict[str, Any]

# An editor's YAML parser guesses types, so what is text to us may reach a schema as any scalar.
ANY_SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}

_GAP = r"[\s_-]*"
# Wide enough for .NET's nested and generic names, which `types` may map.
_TYPE = re.compile(r"[\w`+-]+(\.[\w`+-]+)*(:\w+(\.\w+)*)?(\[.*\])?\s*(,.*)?", re.DOTALL)
_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,6})?)\s*([kmgt]i?b?|b|bytes)?", re.IGNORECASE | re.ASCII)
_FEWEST_BYTES_WITHOUT_UNIT = 10_000  # A smaller bare number more likely means megabytes or gigabytes.
_ADDRESS = re.compile(r"[^\s@<>,;:/]+@[^\s@<>,;:/]+")


@dataclass(frozen=True, slots=True, eq=False)
class ValueKind:
    """`parse` gets stripped text that is not empty, and raises ValueError or a TasktreeError."""

    parse: Callable[[str], Any]
    wanted: str
    schema: Schema
    secret: bool = False


def shown(text: str) -> str:
    """A value for a message: quoted, on one line, short, and without what follows a URL's scheme."""
    text = re.sub(r"://.*", "://...", text[:200], flags=re.DOTALL)
    return repr(text if len(text) <= 120 else text[:120] + "...")


def text_of(value: Value, wanted: str) -> str:
    if not isinstance(value, str):
        found = "list" if isinstance(value, list) else "map"
        raise ValueError(f"is a {found}; write {wanted}, in quotes if it begins with [ or {{.")
    return value


def suggestion(text: str, known: Iterable[str], label: Callable[[str], str] = str) -> str:
    """A question that names the closest known name, after a space; empty if none is close."""
    by_key = {field_key(name): name for name in known}
    close = difflib.get_close_matches(field_key(text[:200]), by_key, n=1, cutoff=0.7)
    return f" Did you mean {label(by_key[close[0]])}?" if close else ""


def any_spelling(*names: str) -> str:
    """A pattern, valid in Python and JavaScript, for the names in any case and with any separators."""

    def spell(name: str) -> str:
        return _GAP.join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in field_key(name))

    return rf"^\s*(?:{'|'.join(map(spell, names))}){_GAP}$"


def parse_exception_name(text: str) -> str:
    """A built-in exception's name, or a dotted one. Only a worker can tell whether the latter exists."""
    name = text.strip().removeprefix("builtins.")
    if not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(
            f"{shown(text)} is not an exception's name; write one such as smtplib.SMTPException."
        )
    known = [k for k, v in vars(builtins).items() if isinstance(v, type) and issubclass(v, BaseException)]
    if "." not in name and name not in known:
        raise ValueError(
            f"{shown(text)} is not a built-in exception; write it with its module, as in "
            f"smtplib.SMTPException.{suggestion(name, known)}"
        )
    return name


def is_address(text: str) -> bool:
    return _ADDRESS.fullmatch(text) is not None and not text.endswith(".")


def is_url(text: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]*://", text) is not None


def checked(
    test: Callable[[str], object], wanted: str, schema: Schema = ANY_SCALAR, *, secret: bool = False
) -> ValueKind:
    """Text that is kept as it is if it passes the test."""

    def parse(text: str) -> str:
        if not test(text):
            raise ValueError(f"cannot use {shown(text)}; write {wanted}.")
        return text

    return ValueKind(parse, wanted, schema, secret)


def choice(options: Mapping[str, object], prefix: str | None = None) -> ValueKind:
    """One of the named options. `prefix` is a .NET enum's name, which may stand before it with a dot."""
    spellings = {**options, **{f"{prefix}.{name}": value for name, value in options.items() if prefix}}
    by_key = {field_key(name): value for name, value in spellings.items()}
    wanted = "one of " + ", ".join(options)

    def parse(text: str) -> object:
        if field_key(text) not in by_key:
            raise ValueError(f"cannot use {shown(text)}; write {wanted}.{suggestion(text, options)}")
        return by_key[field_key(text)]

    spelled = {"type": "string", "pattern": any_spelling(*spellings)}
    return ValueKind(parse, wanted, {"anyOf": [{"enum": [*options, "", None]}, spelled]})


def parse_size(text: str) -> int:
    """Bytes, from a text such as 512M, 1.5 GB or 2GiB. A K is 1024 bytes. Raises ValueError."""
    match = _SIZE.fullmatch(text.strip())
    if match is None:
        raise ValueError(f"cannot use {shown(text)}; write a size, such as 512M or 2G.")
    amount, unit = float(match[1]), match[2]
    if not unit and 0 < amount < _FEWEST_BYTES_WITHOUT_UNIT:
        raise ValueError(f"{match[1]} has no unit; write {match[1]}M or {match[1]}G.")
    return int(amount * 1024 ** "bkmgt".index(unit[0].lower() if unit else "b"))


def number(low: int, high: int, *, whole: bool = True) -> ValueKind:
    wanted = f"a {'whole ' if whole else ''}number from {low} to {high}"
    digits = r"\+?[0-9]{1,12}" + ("" if whole else r"(\.[0-9]{1,12})?")

    def parse(text: str) -> float:
        if not (re.fullmatch(digits, text) and low <= float(text) <= high):
            raise ValueError(f"cannot use {shown(text)}; write {wanted}.")
        return int(text) if whole else float(text)

    types = ["integer" if whole else "number", "string", "null"]
    return ValueKind(
        parse, wanted, {"type": types, "minimum": low, "maximum": high, "pattern": rf"^\s*({digits})?\s*$"}
    )


_STRING: Schema = {"type": ["string", "null"]}

TEXT = ValueKind(
    checked(lambda text: "\0" not in text, "text without a null character").parse, "text", ANY_SCALAR
)
NAME = checked(re.compile(r"[^\x00-\x1f\x7f-\x9f]{1,200}").fullmatch, "one line of up to 200 characters")
FOLDED_NAME = ValueKind(lambda text: NAME.parse(text).casefold(), NAME.wanted, NAME.schema)
TYPE = checked(
    _TYPE.fullmatch, "a function, class or module, as pkg.mod.name, pkg.mod:name or pkg.mod", _STRING
)
MODULE = checked(
    lambda text: all(map(str.isidentifier, text.split("."))),
    "a module's name, such as mysite.models",
    _STRING,
)
SIZE = ValueKind(parse_size, "a size, such as 512M or 2G", {"type": ["string", "number", "null"]})
METHOD = checked(str.isidentifier, "the bare name of a method, such as Execute", _STRING)
ZONE = ValueKind(parse_zone, "an IANA time zone, such as Europe/Copenhagen", _STRING)
# YAML 1.1 reads 12:00:00 as a number in base 60.
DURATION = ValueKind(
    parse_duration, "a duration, such as 00:05:00 or 5m", {"type": ["string", "number", "null"]}
)
SWITCH = ValueKind(
    parse_switch,
    "true or false",
    {
        "anyOf": [
            {"enum": [True, False, 1, 0, "", None]},
            {"type": "string", "pattern": any_spelling("true", "false", "yes", "no", "on", "off", "1", "0")},
        ]
    },
)
