"""From the text of a Type and a Method to something that can be called."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import re
import sys
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from tasktree.api.decorated import undecorated
from tasktree.content.names import field_key
from tasktree.errors import TasktreeError
from tasktree.protocol.specs import Enqueued
from tasktree.worker import event_loop
from tasktree.worker.binding import Arguments, Call, bind, parameters_of

_ASSEMBLY = re.compile(r",[^\]]*$")


class MissingMethodError(TasktreeError):
    """A Type that lacks the method."""


class Target(NamedTuple):
    owner: Any
    """A class, a module or a function."""
    attribute: str

    def bind(self) -> Callable[..., Any]:
        """The method, of a new instance if it is a class's."""
        owner = self.owner() if isinstance(self.owner, type) else self.owner
        method: Callable[..., Any] = getattr(owner, self.attribute) if self.attribute else owner
        return method


Finder = Callable[[str, str | None, str], Target]
"""Gives the Target for a Type, a Method and the default method."""


@dataclass(frozen=True, slots=True)
class PreparedCall:
    """A method with its arguments. A consumer calls the same one for each work item."""

    function: Callable[..., Any]
    arguments: Arguments

    def __call__(self, **offered: Any) -> Any:
        """Give at least the values in `arguments.wants`. An `async` method's coroutine is returned unawaited."""
        return self.arguments.apply(self.function, offered)


def prepare(call: Call, find: Finder) -> PreparedCall:
    """Import the Type, make an instance if it is a class, and fit the parameters to the method."""
    function = find(call.type, call.method, call.default_method).bind()
    unbound = getattr(function, "__func__", function)
    if call.enqueued:
        function = _as_django_task(call.enqueued, function)
    if call.kind == "job":
        return PreparedCall(function, bind(call, function, ()))
    if not inspect.isfunction(unbound):
        return PreparedCall(function, bind(call, function, parameters_of(function)))
    # Reading a signature and binding to it take longer than a short job, so both are cached.
    is_method = unbound is not function
    if call.parameters or call.from_code:
        return PreparedCall(function, bind(call, function, _kept_parameters(unbound, is_method=is_method)))
    return PreparedCall(function, _kept_arguments(call._replace(parameters=()), unbound, is_method=is_method))


def _as_django_task(enqueued: Enqueued, function: Callable[..., Any]) -> Callable[..., Any]:
    from tasktree.worker import django_tasks

    # Drop the bound context: the task gets that of its own result.
    if isinstance(function, functools.partial):
        function = function.func
    return functools.partial(django_tasks.attempt, enqueued, function, call)


@functools.lru_cache(maxsize=1024)
def _kept_arguments(call: Call, function: Callable[..., Any], *, is_method: bool) -> Arguments:
    return bind(call, function, _kept_parameters(function, is_method=is_method))


@functools.lru_cache(maxsize=1024)
def _kept_parameters(function: Callable[..., Any], *, is_method: bool) -> list[inspect.Parameter]:
    return parameters_of(types.MethodType(function, object) if is_method else function)


def mapped_type(text: str, mapped: Mapping[str, str]) -> str:
    """The Python name that a Type stands for, by the config's `types`."""
    typed = _without_assembly(text)
    names = (new for old, new in mapped.items() if _without_assembly(old).casefold() == typed.casefold())
    return _without_assembly(next(names, typed))


def find_type(text: str, mapped: Mapping[str, str]) -> object:
    typed, name = _without_assembly(text), mapped_type(text, mapped)
    try:
        return _import(name)
    except BaseException as error:
        stands_for = f" (`types` maps it to {name})" if name != typed else ""
        advice = "Check the name and the config's `code` folders"
        if name.endswith(".py"):
            advice = f"Name a function, as {name[:-3]}.main, or run the file with `Shell: python {name}`"
        elif not stands_for and (name != text.strip() or name[:1].isupper()):
            advice += "; a .NET name needs an entry under `types` that names the Python standing for it"
        raise TasktreeError(
            f"Type {typed}{stands_for} cannot be imported: {type(error).__name__}: {error}. {advice}."
        ) from error


def _without_assembly(text: str) -> str:
    return _ASSEMBLY.sub("", text).strip()


def _import(name: str) -> object:
    """All before a colon is the module, even if its package has a function of the same name."""
    module, colon, rest = name.partition(":")
    parts = [part.strip() for part in ([module, *rest.split(".")] if colon else name.split("."))]
    found: object = _module(parts[0])
    owner = None
    for part in parts[1:]:
        owner = found
        if hasattr(found, "__path__") and inspect.ismodule(found) and not hasattr(found, part):
            found = _module(f"{found.__name__}.{part}")
        else:
            found = getattr(found, part)
    if isinstance(owner, type) and inspect.isfunction(inspect.getattr_static(owner, parts[-1], None)):
        return Target(owner, parts[-1])  # As `pkg.Class.method`, which needs an instance.
    return found


def _module(name: str) -> types.ModuleType:
    # Python's listing of a folder may be older than a new file. Listing all folders again is too slow to do always.
    if name not in sys.modules and importlib.util.find_spec(name) is None:
        importlib.invalidate_caches()
    return importlib.import_module(name)


def _attribute_of(owner: Any, wanted: str) -> str | None:
    names = [wanted, *(name for name in dir(owner) if field_key(name) == field_key(wanted))]
    return next((name for name in names if callable(undecorated(getattr(owner, name, None)))), None)


def find_method(owner: object, type_name: str, method: str | None, default: str) -> Target:
    """`Execute` also finds `execute`, and `SendAll` finds `send_all`."""
    if isinstance(owner, Target):
        return owner
    if task := _task_of_another_queue(owner):
        return task
    if attribute := _attribute_of(owner, method or default):
        return _task_of_another_queue(getattr(owner, attribute)) or Target(owner, attribute)
    # A decorator such as Celery's `task` or `functools.cache` makes a callable object of a function.
    if inspect.isroutine(owner) or (callable(owner) and not isinstance(owner, type) and not method):
        return Target(owner, "")
    offered = [
        name for name, value in inspect.getmembers(owner, inspect.isfunction) if not name.startswith("_")
    ]
    remedy = f"set Method to one of {', '.join(offered[:10])}" if offered else "add it"
    raise MissingMethodError(
        f"Type {_without_assembly(type_name)} has no method {method or default}; {remedy}."
    )


def _task_of_another_queue(found: Any) -> Target | None:
    if (function := undecorated(found)) is found:
        return None
    if getattr(found, "takes_context", False):
        from tasktree.worker import django_tasks

        function = functools.partial(function, django_tasks.context_for(found))
    return Target(function, "")


def call(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Call a plain or `async` function to its end."""
    result = function(*arguments, **keywords)
    if inspect.iscoroutine(result):
        return event_loop.run(result)
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise TasktreeError(
            f"{result.__qualname__} is a generator, so its body did not run; use return, not yield."
        )
    return result


def leading(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """As many of the arguments as the function takes."""
    unbound = getattr(function, "__func__", function)
    count = _positional_count(unbound)
    return arguments if count is None else arguments[: max(count - (unbound is not function), 0)]


@functools.lru_cache(maxsize=1024)
def _positional_count(function: Callable[..., Any]) -> int | None:
    kinds = [parameter.kind for parameter in parameters_of(function)]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return None
    return sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)
