"""From the text of a Type and a Method to something that can be called."""

from __future__ import annotations

import functools
import importlib
import inspect
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tasktree.content.names import field_key, parse_switch
from tasktree.errors import TasktreeError

_ASSEMBLY = re.compile(r",[^\]]*$")
_CONVERSIONS: dict[str, Callable[[str], object]] = {
    "int": int,
    "float": float,
    "bool": parse_switch,
    "Path": Path,
}


class Target(NamedTuple):
    owner: Any
    """A class, a module or a function."""
    attribute: str

    def bind(self) -> Callable[..., Any]:
        """The method, of a new instance if it is a class's."""
        owner = self.owner() if isinstance(self.owner, type) else self.owner
        method: Callable[..., Any] = getattr(owner, self.attribute) if self.attribute else owner
        return method


def find_type(text: str, types: Mapping[str, str]) -> object:
    typed = _without_assembly(text)
    name = next(
        (new for old, new in types.items() if _without_assembly(old).casefold() == typed.casefold()), typed
    )
    importlib.invalidate_caches()
    try:
        return _import(_without_assembly(name))
    except BaseException as error:
        stands_for = f" (`types` maps it to {name})" if name != typed else ""
        raise TasktreeError(
            f"Type {typed}{stands_for} cannot be imported: {type(error).__name__}: {error}. Check the name and the "
            "config's `code` folders; a .NET name needs an entry under `types` that names the Python standing for it."
        ) from error


def _without_assembly(text: str) -> str:
    return _ASSEMBLY.sub("", text).strip()


def _import(name: str) -> object:
    parts = [part.strip() for part in name.replace(":", ".").split(".")]
    found: object = importlib.import_module(parts[0])
    for part in parts[1:]:
        if hasattr(found, "__path__") and inspect.ismodule(found) and not hasattr(found, part):
            found = importlib.import_module(f"{found.__name__}.{part}")
        else:
            found = getattr(found, part)
    return found


@functools.lru_cache(maxsize=1024)
def _attribute_of(owner: Any, wanted: str) -> str | None:
    names = [wanted, *(name for name in dir(owner) if field_key(name) == field_key(wanted))]
    return next((name for name in names if callable(getattr(owner, name, None))), None)


def find_method(owner: object, type_name: str, method: str | None, default: str) -> Target:
    """`Execute` also finds `execute`, and `SendAll` finds `send_all`."""
    if attribute := _attribute_of(owner, method or default):
        return Target(owner, attribute)
    if inspect.isfunction(owner):
        return Target(owner, "")
    offered = [
        name for name, value in inspect.getmembers(owner, inspect.isfunction) if not name.startswith("_")
    ]
    remedy = f"set Method to one of {', '.join(offered[:10])}" if offered else "add it"
    raise TasktreeError(f"Type {_without_assembly(type_name)} has no method {method or default}; {remedy}.")


def call(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Call a plain or `async` function to its end."""
    result = function(*arguments, **keywords)
    if inspect.iscoroutine(result):
        import asyncio

        return asyncio.run(result)
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise TasktreeError(
            f"{function.__qualname__} is a generator, so its body did not run; use return, not yield."
        )
    return result


def leading(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """As many of the arguments as the function takes."""
    unbound = getattr(function, "__func__", function)
    count = _positional_count(unbound)
    return arguments if count is None else arguments[: max(count - (unbound is not function), 0)]


@functools.lru_cache(maxsize=1024)
def _positional_count(function: Callable[..., Any]) -> int | None:
    kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return None
    return sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)


def keywords_for(function: Callable[..., Any], texts: Mapping[str, Any]) -> dict[str, Any]:
    """A plain agent's parameters, named as the function names them.

    Text becomes an int, float, bool or Path where the parameter's annotation or default says so.
    """
    parameters = {field_key(name): each for name, each in inspect.signature(function).parameters.items()}
    keywords = {}
    for name, value in texts.items():
        if (parameter := parameters.get(field_key(name))) is None:
            keywords[name] = value
        else:
            keywords[parameter.name] = _converted(parameter, value) if isinstance(value, str) else value
    return keywords


def _converted(parameter: inspect.Parameter, text: str) -> object:
    hint = type(parameter.default) if parameter.annotation is parameter.empty else parameter.annotation
    words = re.findall(r"(\w+)(?![\w.])", hint.__name__ if isinstance(hint, type) else str(hint))
    kinds = {word.removeprefix("Posix") for word in words} - {"Optional", "Union", "None"}
    kind = "float" if kinds == {"int", "float"} else kinds.pop() if len(kinds) == 1 else ""
    if kind not in _CONVERSIONS:
        return text
    try:
        return None if not text and "None" in words else _CONVERSIONS[kind](text)
    except ValueError:
        raise TasktreeError(
            f"The parameter {parameter.name} is not a valid {kind}; correct it in the config."
        ) from None
