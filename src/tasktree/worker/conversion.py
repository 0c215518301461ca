"""Converts a value from `Parameters` to the type that the method's annotation or default asks for."""

from __future__ import annotations

import builtins
import collections.abc
import datetime
import enum
import functools
import inspect
import pathlib
import re
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any

from tasktree.content.formats.literals import AsTyped, Word, as_typed
from tasktree.content.names import field_key, parse_switch
from tasktree.errors import TasktreeError

_SEQUENCES = (list, tuple, set, frozenset)


class MismatchError(ValueError):
    """Its text says what the value should have been."""


class AmbiguityError(Exception):
    """A value that can be read in two ways. Its text says how to write each."""


def convert(value: Any, parameter: inspect.Parameter, namespace: Mapping[str, Any]) -> Any:
    """`namespace` is the method's globals, in which annotations that are text are looked up."""
    has_default = parameter.default is not parameter.empty
    if _is_null(value) and parameter.default is None:
        return None
    if parameter.annotation is not parameter.empty:
        return _convert(value, parameter.annotation, namespace)
    if has_default and parameter.default is not None:
        # Allow `null` for a parameter whose default is not text, since the default does not rule None out.
        if _is_null(value) and not isinstance(parameter.default, str):
            return None
        return _convert(value, type(parameter.default), namespace)
    return _convert(value, Any, namespace)


def _convert(value: Any, hint: Any, namespace: Mapping[str, Any]) -> Any:
    hint = _resolved(hint, namespace)
    if hint is AsTyped:
        return value
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind is typing.Annotated:
        return _convert(value, parts[0], namespace)
    if kind in (typing.Union, types.UnionType):
        return _one_of(value, [_resolved(part, namespace) for part in parts], namespace)
    if kind is typing.Literal:
        return _choice(value, [(as_typed(part), part) for part in parts])
    if isinstance(kind, type):
        if issubclass(kind, enum.Enum):
            names = [(each.name, each) for each in kind]
            return _choice(value, [(as_typed(each.value), each) for each in kind], names)
        if kind is dict or kind in (collections.abc.Mapping, collections.abc.MutableMapping):
            return _map(value, parts if len(parts) == 2 else (str, Any), namespace)
        if kind in _SEQUENCES or (kind.__module__ == "collections.abc" and issubclass(list, kind)):
            return _sequence(value, kind if kind in _SEQUENCES else list, parts, namespace)
        if parser := _parser(kind):
            return _scalar(value, *parser)
    # Copied, so that a method that changes a list does not change it for the next call.
    if isinstance(value, dict):
        return _map(value, (str, Any), namespace)
    if isinstance(value, Word) and value.is_ambiguous:
        raise AmbiguityError(
            f"{as_typed(value.meaning)} for a switch, or {as_typed(value)!r} in quotes for text"
        )
    return _sequence(value, list, (), namespace) if isinstance(value, list) else _meant(value)


def _meant(value: Any) -> Any:
    return value.meaning if isinstance(value, Word) else value


def _is_null(value: Any) -> bool:
    return _meant(value) is None


def _one_of(value: Any, hints: list[Any], namespace: Mapping[str, Any]) -> Any:
    if type(None) in hints and (_is_null(value) or (value == "" and str not in hints)):
        return None
    hints = [hint for hint in hints if hint is not type(None)]
    wanted = []
    # The type that the value already has is tried first, and text, which fits any single value, after the rest.
    own = type(_meant(value))
    for hint in sorted(hints, key=lambda hint: (hint is not own, hint is not float, hint is str)):
        try:
            return _convert(value, hint, namespace)
        except MismatchError as error:
            wanted.append(str(error))
    raise MismatchError(" or ".join(dict.fromkeys(wanted)))


def _choice(value: Any, options: list[tuple[str, Any]], names: list[tuple[str, Any]] | None = None) -> Any:
    text, every = as_typed(value), [*options, *(names or ())]
    for spell in (str, field_key):
        for name, option in every:
            if spell(name) == spell(text):
                return option
    raise MismatchError("one of " + ", ".join(name for name, _ in options))


def _map(value: Any, parts: tuple[Any, ...], namespace: Mapping[str, Any]) -> dict[Any, Any]:
    if not isinstance(value, dict):
        raise MismatchError("a map, such as {a: 1}")
    try:
        return {
            _convert(key, parts[0], namespace): _convert(each, parts[1], namespace)
            for key, each in value.items()
        }
    except MismatchError as error:
        raise MismatchError(f"a map that holds {error}") from None


def _sequence(value: Any, kind: type, parts: tuple[Any, ...], namespace: Mapping[str, Any]) -> Any:
    if _is_null(value) or isinstance(value, dict):
        raise MismatchError("a list, such as [a, b]")
    entries = value if isinstance(value, list) else [] if value == "" else [value]
    if kind is not tuple or not parts or parts[-1] is ...:
        parts = (parts[0] if parts else Any,) * len(entries)
    if len(parts) != len(entries):
        raise MismatchError(f"a list of {len(parts)} entries")
    try:
        return kind([_convert(each, part, namespace) for each, part in zip(entries, parts, strict=True)])
    except MismatchError as error:
        raise MismatchError(f"a list in which each entry is {error}") from None
    except TypeError:
        raise MismatchError("a list of single values") from None


def _scalar(value: Any, parse: Callable[[str], Any], wanted: str) -> Any:
    try:
        if not isinstance(value, list | dict) and (parsed := parse(as_typed(value))) is not None:
            return parsed
    except (ValueError, ArithmeticError, LookupError, TasktreeError):
        pass
    raise MismatchError(wanted)


def _number(kind: type[int | float], text: str) -> int | float:
    """To a shell, C and older YAML, 0644 is octal. 07 and 09 have only one reading."""
    if re.fullmatch(r"\s*[+-]?0+[1-7][0-7]+\s*", text):
        raise AmbiguityError(
            "it without the first 0, or with 0o in its place for an octal number, as in 0o644"
        )
    return kind(int(text, 0) if re.match(r"\s*[+-]?0[box]", text) else text)


def _duration(text: str) -> datetime.timedelta:
    from tasktree.recurrence import parse_duration

    return datetime.timedelta(seconds=parse_duration(text))


_PARSERS: dict[type, tuple[Callable[[str], Any], str]] = {
    str: (str, "text"),
    int: (functools.partial(_number, int), "a whole number"),
    float: (functools.partial(_number, float), "a number"),
    bool: (parse_switch, "true or false"),
    bytes: (str.encode, "text"),
    datetime.date: (datetime.date.fromisoformat, "a date, such as 2027-01-31"),
    datetime.datetime: (datetime.datetime.fromisoformat, "a time, such as 2027-01-31T02:00:00Z"),
    datetime.time: (datetime.time.fromisoformat, "a time of day, such as 02:00"),
    datetime.timedelta: (_duration, "a duration, such as 90s or 7d"),
}
# By name, so that a worker imports none of these modules for a method that does not use them.
_MADE_FROM_TEXT = {"decimal.Decimal": "a number", "uuid.UUID": "a UUID", "zoneinfo.ZoneInfo": "a time zone"}


def _parser(kind: type) -> tuple[Callable[[str], Any], str] | None:
    if issubclass(kind, pathlib.PurePath):
        return kind, "a path"
    if wanted := _MADE_FROM_TEXT.get(f"{kind.__module__}.{kind.__name__}"):
        return kind, wanted
    return _PARSERS.get(kind)


class _Names(dict[str, Any]):
    """A method's globals. Common names that it imports only under TYPE_CHECKING are found too."""

    def __missing__(self, name: str) -> Any:
        import decimal
        import uuid

        if name == "pathlib":
            return pathlib
        for module in (builtins, typing, pathlib, datetime, decimal, uuid):
            if name in getattr(module, "__all__", dir(module)):
                return getattr(module, name)
        return Any


def _resolved(hint: Any, namespace: Mapping[str, Any]) -> Any:
    """The type that an annotation stands for, or Any if that cannot be told."""
    for _ in range(8):  # An alias may name itself.
        if isinstance(hint, str | typing.ForwardRef):
            try:
                hint = eval(hint if isinstance(hint, str) else hint.__forward_arg__, {}, _Names(namespace))
            except Exception:
                return Any
        elif isinstance(hint, typing.NewType):
            hint = hint.__supertype__
        elif type(hint).__name__ == "TypeAliasType":
            hint = hint.__value__
        else:
            return hint
    return Any
