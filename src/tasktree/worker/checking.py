"""For `validate`: imports a Type and fits parameters to its method, without calling anything."""

from __future__ import annotations

import inspect
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tasktree.errors import TasktreeError
from tasktree.tasks.foreign import BUILT_IN, NO_PARAMETERS
from tasktree.worker.binding import Arguments, Call, ParameterError, bind, parameters_of
from tasktree.worker.conversion import MismatchError, convert
from tasktree.worker.failures import exception_named
from tasktree.worker.loading import Finder, MissingMethodError, Target

_OUR_NAMES = ("items", "command", "schedule")
CheckFinding = tuple[str, str, str]  # The field at fault, the message and the severity.


def check(question: Mapping[str, Any], find: Finder) -> list[list[CheckFinding]]:
    """The findings for each entry of the question's `parameters`, each tried as the parameters of its `call`.

    `question` also has `type`, `method` and the `default` method. Without `call`, only those are checked. With
    `runs_here`, the environment variables that parameters name must be set. `saved` is given for a saved schedule, and
    says whether it has parameters of its own.
    """
    each_given = question["parameters"]
    try:
        target = find(question["type"], question["method"], question["default"])
        if not question.get("call"):
            return [[] for _ in each_given]
        call, function = Call(**question["call"]), _without_instance(target, question["type"])
        if question.get("saved") and _runs_its_parameters(target, function):
            raise ParameterError(NO_PARAMETERS)
        parameters = parameters_of(function)
    except TasktreeError as error:
        return [[_finding(error)] for _ in each_given]
    return [
        _findings(question, call._replace(parameters=given), function, parameters) for given in each_given
    ]


def _finding(error: TasktreeError) -> CheckFinding:
    if isinstance(error, MissingMethodError):
        return "Method", str(error), "error"
    return "Parameters" if isinstance(error, ParameterError) else "Type", str(error), "error"


def _findings(
    question: Mapping[str, Any], call: Call, function: Callable[..., Any], parameters: list[inspect.Parameter]
) -> list[CheckFinding]:
    unset: list[str] = []
    try:
        arguments = bind(call, function, parameters, unset)
    except TasktreeError as error:
        return [_finding(error)]
    try:
        for name in question.get("retry_on", ()):
            exception_named(name)
    except TasktreeError as error:
        return [("Retry on", str(error), "error")]
    if name := _gets_items_by_mistake(call, function, parameters):
        message = f"Parameters: {call.type} needs a value for {name}; add it to Parameters."
        return [("Parameters", message, "error" if "saved" in question else "warning")]
    doubts = [*_none_as_text(parameters, arguments), *_list_fills_our_names(call, parameters)]
    doubts += unset if question.get("runs_here") else []
    return [("Parameters", message, "warning") for message in doubts]


def _runs_its_parameters(target: Target, function: Callable[..., Any]) -> bool:
    """Whether parameters could choose what runs, as for a built-in command, `call_command` or `subprocess.run`."""
    module = getattr(function, "__module__", None) or ""
    return (
        module.partition(".")[0] in sys.stdlib_module_names
        or module == "django.core.management"
        or any(each.__module__.startswith(BUILT_IN) for each in getattr(target.owner, "__mro__", ()))
    )


def _without_instance(target: Target, type_name: str) -> Callable[..., Any]:
    """The method as a job would call it. No instance is made, as that could have side effects."""
    owner, attribute = target
    function: Callable[..., Any] = getattr(owner, attribute) if attribute else owner
    if isinstance(owner, type):
        if required := [each.name for each in parameters_of(owner) if _is_required(each)]:
            raise TasktreeError(
                f"Type {type_name} needs {', '.join(required)} to be created, but a class is created without "
                "arguments; give them defaults, or move them to the method."
            )
        static = inspect.getattr_static(owner, attribute, None)
        if hasattr(static, "__get__") and not isinstance(static, staticmethod | classmethod):
            return types.MethodType(function, owner)  # So that `self` is left out.
    return function


def _is_required(parameter: inspect.Parameter) -> bool:
    variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not variadic


def _is_untyped(parameter: inspect.Parameter) -> bool:
    no_default = parameter.default is parameter.empty or parameter.default is None
    return parameter.annotation is parameter.empty and no_default


def _none_as_text(parameters: list[inspect.Parameter], arguments: Arguments) -> Iterator[str]:
    """Warnings for a value written `None`, which YAML reads as text."""
    by_name = {each.name: each for each in parameters}
    rest = next((each for each in parameters if each.kind == each.VAR_KEYWORD), None)
    for name, value in (dict(zip(by_name, arguments.positional, strict=False)) | arguments.named).items():
        parameter = by_name.get(name, rest)
        if _holds_none(value) and parameter and _is_untyped(parameter):
            yield f"Parameters: {name}: the method gets None as text; write null, or annotate {name} with its type."


def _gets_items_by_mistake(
    call: Call, function: Callable[..., Any], parameters: list[inspect.Parameter]
) -> str | None:
    """The name of a first parameter, such as `tenant: int`, that would wrongly get the list of items."""
    if call.kind == "schedule" and call.by_position and not (call.parameters or call.may_lack_values):
        for first in filter(_is_required, parameters[:1]):
            try:
                convert([], first, getattr(inspect.unwrap(function), "__globals__", {}))
            except MismatchError:
                return None if first.name in _OUR_NAMES else first.name
    return None


def _list_fills_our_names(call: Call, parameters: list[inspect.Parameter]) -> Iterator[str]:
    """A warning if a list fills a parameter such as `schedule`, and leaves a later one without a value."""
    length = max((len(layer) for layer in call.parameters if isinstance(layer, list)), default=0)
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    if call.kind == "consumer":
        names = [name for name in names if name != "work_item"] if "work_item" in names else names[1:]
    filled = [name for name in names[:length] if name in _OUR_NAMES]
    left = [name for name in names[length:] if name not in _OUR_NAMES]
    if filled and left:
        yield (
            f"Parameters: the list gives a value to {filled[0]}, and none to {left[0]}; "
            f"to say which you mean, write a map, such as {{{left[0]}: VALUE}}."
        )


def _holds_none(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_none, value.values() if isinstance(value, dict) else value))
    return value == "None"
