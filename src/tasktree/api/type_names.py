"""From a function, class or method to the name by which a worker imports it."""

from __future__ import annotations

import inspect
import sys

from tasktree.api.arguments import UsageError, checked_name
from tasktree.api.decorated import undecorated

_SCRIPTS = "__main__", "__mp_main__"
_USE_PARAMETERS = "Give a function from the top level of a module, and pass its values as `parameters`."


def type_name(target: object, what: str = "type") -> str:
    """The name to import. Text is not checked, since its module may exist only where the agent runs."""
    if isinstance(target, str) or target is None:
        return checked_name(what, target)
    if inspect.ismodule(target):
        return _module(target.__name__, "the running script")
    if inspect.ismethod(target):
        if not isinstance(target.__self__, type):
            owner = type(target.__self__).__name__
            raise UsageError(
                f"type is a method of one {owner} object, which cannot be sent to the job's process. "
                f"Give {owner}.{target.__name__}, and the job makes an object of its own; pass values as `parameters`."
            )
        return f"{type_name(target.__self__)}.{target.__name__}"
    # A decorator such as Celery's `task` makes an object, which stands in its module under the function's name.
    target = undecorated(target)
    is_plain = inspect.isfunction(target) or inspect.isclass(target)
    named = target if is_plain else getattr(target, "__wrapped__", target)
    module = getattr(named, "__module__", None)
    name = getattr(named, "__qualname__", None) or getattr(named, "__name__", None)
    if not (callable(target) and isinstance(module, str) and isinstance(name, str)):
        raise UsageError(f"type is {target!r:.80}, which a worker cannot import. {_USE_PARAMETERS}")
    if "<" in name:
        what = "a lambda" if name.endswith("<lambda>") else f"{name}, defined inside a function"
        raise UsageError(f"type is {what}, which a worker cannot import. {_USE_PARAMETERS}")
    full_name = f"{_module(module, f'{name} from the running script')}:{name}"
    found = _attribute(module, name)
    if undecorated(found) is not target and found != target:
        raise UsageError(f"type is {name}, but importing {full_name} does not give that. {_USE_PARAMETERS}")
    return full_name


def check_not_inherited(task: object) -> None:
    """Raise for an inherited method: `Sub.method` is `Base.method`, so its job would run on the base class."""
    if not (inspect.isfunction(task) and "." in task.__qualname__):
        return
    path, _, name = task.__qualname__.rpartition(".")
    owner = _attribute(task.__module__, path)
    if isinstance(owner, type) and vars(owner).get(name) is task:
        heirs: list[type] = owner.__subclasses__()
        for heir in heirs:
            if getattr(heir, name, None) is task:
                raise UsageError(
                    f"task is {owner.__name__}.{name}, which {heir.__name__} inherits, and Python does not tell which "
                    "class you named. Make it a classmethod, or start a function that calls it."
                )


def _attribute(module: str, dotted_name: str) -> object:
    found: object = sys.modules.get(module)
    for part in dotted_name.split("."):
        found = getattr(found, part, None)
    return found


def _module(name: str, what: str) -> str:
    if name in _SCRIPTS:
        raise UsageError(
            f"type is {what} (__main__), which a worker cannot import. "
            "Move it to a module in one of the config's `code` folders, and import it from there."
        )
    return name
