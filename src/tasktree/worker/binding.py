"""Decides what each of a method's parameters gets."""

from __future__ import annotations

import dis
import inspect
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from typing import Any, Literal, NamedTuple

from tasktree.api import payloads
from tasktree.api.current import hide_secret
from tasktree.content.formats.literals import (
    WithVariables,
    Word,
    as_typed,
    literal,
    packed,
    unpacked,
    with_texts,
)
from tasktree.content.names import field_key
from tasktree.errors import TasktreeError
from tasktree.protocol.specs import AgentSpec, CallerValues, ConsumerSpec, Enqueued, OneOffSpec, Spec
from tasktree.text.secrets import UnsetVariableError, expand_variables

CallKind = Literal["schedule", "consumer", "agent", "job"]

_DEFAULT_METHODS = {"schedule": "Execute", "consumer": "ProcessWorkItem", "agent": "Run", "job": "Execute"}
# The values that tasktree can pass to a method. The first three are also given by position.
_OFFERS = {
    "schedule": ("items", "command", "schedule"),
    "consumer": ("work_item", "command", "schedule", "items"),
}
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class ParameterError(TasktreeError):
    """Parameters that do not fit the method."""


class Call(NamedTuple):
    """What to call and with what. It is JSON data."""

    type: str
    method: str | None = None
    kind: CallKind = "schedule"
    parameters: Sequence[Any] = ()
    """Maps and lists, each laid over those before it: the command's, the schedule's, and `--with`."""
    by_position: bool = False
    """Whether required parameters of other names get the items, the command and the schedule."""
    own_fields: Sequence[str] = ()
    """The names of the fields in its files that tasktree does not read."""
    from_code: Sequence[Any] = ()
    """A list and a map that code gave. They go over `parameters`, and arrive as they are."""
    may_lack_values: bool = False
    """For checking a file that has no Schedule: whoever starts it may give the values that it lacks."""
    enqueued: Enqueued | None = None
    """Set if it came through `django.tasks`. It then gets exactly the arguments that it was enqueued with."""

    @classmethod
    def from_spec(
        cls, spec: Spec, agents: Mapping[str, Mapping[str, Any]], overrides: str | None = None
    ) -> Call:
        """The call of a stored job. `agents` has the parameters of the config's plain agents, by name."""
        given = CallerValues.load(overrides)
        from_code = payloads.joined([given.arguments, given.keywords], given.types) if given else ()
        last = [json.loads(overrides)] if overrides and not given else []
        if given and given.enqueued:
            return cls(spec.type, spec.method, "job", from_code, enqueued=Enqueued(*given.enqueued))
        if isinstance(spec, OneOffSpec):
            own = payloads.joined([spec.arguments, spec.keywords], spec.types)
            values = from_code or [*own, *map(unpacked, last)]
            return cls(
                spec.type, spec.method, "job", values, enqueued=spec.enqueued and Enqueued(*spec.enqueued)
            )
        if isinstance(spec, AgentSpec):
            if spec.agent not in agents:
                raise TasktreeError(f"The agent {spec.agent} is no longer in the config.")
            return cls(
                spec.type, spec.method, "agent", [packed(agents[spec.agent]), *last], from_code=from_code
            )
        return cls(
            spec.type,
            spec.method,
            "consumer" if isinstance(spec, ConsumerSpec) else "schedule",
            [*spec.parameters, *last],
            by_position=spec.command is not None and not spec.parameters,
            from_code=from_code,
            own_fields=tuple(spec.own_fields),
        )

    @property
    def default_method(self) -> str:
        return _DEFAULT_METHODS[self.kind]


class _Offer(NamedTuple):
    """Stands for one of tasktree's own values until the call is made."""

    name: str


class _AsGiven(NamedTuple):
    """A value from code, which is not converted."""

    value: Any


class Arguments(NamedTuple):
    positional: list[Any]
    named: dict[str, Any]

    @property
    def wants(self) -> set[str]:
        """Which of `items`, `command`, `schedule` and `work_item` the method gets."""
        return {each.name for each in (*self.positional, *self.named.values()) if type(each) is _Offer}

    def apply(self, function: Callable[..., Any], offered: Mapping[str, Any]) -> Any:
        def filled(value: Any) -> Any:
            return offered[value.name] if type(value) is _Offer else value

        return function(*map(filled, self.positional), **{k: filled(v) for k, v in self.named.items()})


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    name = getattr(function, "__module__", None), getattr(function, "__name__", None)
    if name == ("django.core.management", "call_command"):
        # A management command parses its words itself, so they must reach it as they were typed.
        return [
            Parameter("command_name", Parameter.POSITIONAL_OR_KEYWORD, annotation=str),
            Parameter("args", Parameter.VAR_POSITIONAL, annotation=str | list[str]),
            Parameter("options", Parameter.VAR_KEYWORD),
        ]
    try:
        if sys.version_info >= (3, 14):
            from annotationlib import Format

            # By default, an annotation that is imported only under TYPE_CHECKING raises NameError.
            signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        else:
            signature = inspect.signature(function)
    except ValueError:  # Some functions written in C do not tell.
        return [Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)]
    return list(signature.parameters.values())


def bind(
    call: Call, function: Callable[..., Any], parameters: Sequence[Parameter], unset: list[str] | None = None
) -> Arguments:
    """The arguments for a function that has these parameters. Raises ParameterError.

    With `unset`, the message for an environment variable that is not set is added there, and is no error.
    """
    if call.kind == "job":  # Arguments from code are passed as they are, without conversion.
        return Arguments(
            [each for layer in call.parameters if isinstance(layer, list) for each in layer],
            {k: v for layer in call.parameters if isinstance(layer, dict) for k, v in layer.items()},
        )
    return _Binding(call, function, parameters, unset).arguments()


def _decorated_by(wrapper: Callable[..., Any]) -> Callable[..., Any] | None:
    """The function inside one or more wrappers, each of which holds one function and makes a call with `*`."""
    function = wrapper
    for _ in range(8):
        try:
            closure = [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
        except ValueError:  # A variable that has no value yet.
            return None
        held = [each for each in closure if inspect.isfunction(each) and each is not function]
        if len(held) != 1 or all(
            each.opname != "CALL_FUNCTION_EX" for each in dis.get_instructions(function)
        ):
            return None
        function = inspect.unwrap(held[0])
        if all(each.kind != Parameter.VAR_POSITIONAL for each in parameters_of(function)):
            break
    return function


def _with_variables_read(text: str, under: str) -> object:
    """Fill in a text's environment variables.

    The result stays text, except for switches: "false" would count as true.
    """
    if not isinstance(text, WithVariables):
        return text
    value = expand_variables(text, under, hide_secret)
    return Word(value) if isinstance(literal(value), Word | bool) else value


class _Binding:
    def __init__(
        self,
        call: Call,
        function: Callable[..., Any],
        parameters: Sequence[Parameter],
        unset: list[str] | None,
    ) -> None:
        self._call = call
        self._unset = unset
        self._function = function
        self._offers = _OFFERS.get(call.kind, ())
        self._field = "parameters" if call.kind == "agent" else "Parameters"
        self._named = {each.name: each for each in parameters if each.kind not in _VARIADIC}
        self._variadic = {each.kind: each for each in parameters if each.kind in _VARIADIC}
        self._positional = [each for each in self._named.values() if each.kind != Parameter.KEYWORD_ONLY]
        self._work_item = None  # The name of the parameter that gets it.
        if call.kind == "consumer":
            self._work_item = "work_item" if "work_item" in self._named else next(iter(self._named), None)
        self._given: dict[str, Any] = {}
        self._more_positional: list[Any] = []
        self._more_named: dict[str, Any] = {}

    def arguments(self) -> Arguments:
        for layer in self._call.parameters:
            if isinstance(layer, Mapping):
                self._take_map(layer)
            else:
                self._take_list(layer)
        if self._call.from_code:
            listed, by_name = self._call.from_code
            self._take_list(list(map(_AsGiven, listed)))
            self._take_map({name: _AsGiven(value) for name, value in by_name.items()})
        self._check_own_fields()
        values = {name: self._value(each, index) for index, (name, each) in enumerate(self._named.items())}
        rest = self._rest()
        # A parameter that keeps its default is left out, so that a decorator can still supply it.
        positional: list[Any] = []
        named = {}
        last = max(
            (i for i, each in enumerate(self._positional) if each.kind == each.POSITIONAL_ONLY), default=-1
        )
        for index, (name, value) in enumerate(values.items()):
            by_position = index < len(self._positional) and (
                bool(rest)
                or index <= last
                or (index == len(positional) and self._suits_position(name, value))
            )
            if by_position:
                positional.append(self._named[name].default if value is Parameter.empty else value)
            elif value is not Parameter.empty:
                named[name] = value
        if more := self._variadic.get(Parameter.VAR_KEYWORD):
            named |= {name: self._converted(name, value, more) for name, value in self._more_named.items()}
        return Arguments(positional + rest, named)

    def _check_own_fields(self) -> None:
        """Raise if a field of the file has a parameter's name.

        It was meant for `Parameters`, unless the method reads it.
        """
        reads_fields = {"command", "schedule"} & (self._named.keys() - self._given.keys())
        required = [each for each in self._positional[1:3] if each.default is each.empty]
        if not self._call.own_fields or reads_fields or (self._call.by_position and required):
            return
        left = self._named.keys() - {*self._given, *self._offers, self._work_item}
        if self._call.by_position:
            left -= {each.name for each in self._positional[:1] if each.default is each.empty}
        for field in self._call.own_fields:
            if field_key(field) in map(field_key, left):
                raise self._error(
                    f"does not get the field {field!r:.80}; indent it below `Parameters:`, "
                    "or begin its name with _ if it is only a note."
                )

    def _suits_position(self, name: str, value: Any) -> bool:
        """Whether to pass a value by position.

        Only what a map gave goes by name, since a decorator may take only `*args`.
        """
        has_map = any(isinstance(each, Mapping) for each in self._call.parameters)
        in_map = name in self._given and (has_map or name in (self._call.from_code or [(), ()])[1])
        return value is not Parameter.empty and not in_map

    def _take_map(self, layer: Mapping[str, Any]) -> None:
        for typed, value in layer.items():
            alike = (name for name in reversed(self._named) if field_key(name) == field_key(typed))
            name = typed if typed in self._named else next(alike, None)
            if name is not None:
                self._given[name] = value
            elif Parameter.VAR_KEYWORD in self._variadic:
                self._more_named[typed] = value
            else:
                raise self._error(f"has no parameter {typed!r:.80}; {self._advice(typed)}")

    def _take_list(self, layer: Sequence[Any]) -> None:
        names = [each.name for each in self._positional if each.name != self._work_item]
        if len(layer) > len(names) and Parameter.VAR_POSITIONAL not in self._variadic:
            raise self._error(f"takes {len(names)} by position, but the list has {len(layer)}; shorten it.")
        self._given.update(zip(names, layer, strict=False))
        more = layer[len(names) :]
        self._more_positional[: len(more)] = more

    def _value(self, parameter: Parameter, index: int) -> Any:
        """`Parameter.empty` if it keeps its default."""
        name = parameter.name
        if name == self._work_item:
            if name in self._given:
                raise self._error(f"gets the work item as {name}; give it a parameter named work_item.")
            return _Offer("work_item")
        if name in self._given:
            return self._converted(name, self._given[name], parameter)
        # A function that code calls may well have an optional `items` or `command` of its own.
        if name in self._offers and not (self._call.from_code and parameter.default is not parameter.empty):
            return _Offer(name)
        if parameter.default is not parameter.empty:
            return Parameter.empty
        if self._call.by_position and index < min(3, len(self._positional)):
            return _Offer(self._offers[index])
        if name == "work_item" and self._call.kind == "schedule":
            raise self._error("takes a work_item; add `Work item type: NAME` to the schedule.")
        if self._call.may_lack_values:
            return Parameter.empty
        raise self._error(f"needs a value for {name}; add it to {self._field}, or give it a default.")

    def _rest(self) -> list[Any]:
        """What `*args` gets."""
        if (parameter := self._variadic.get(Parameter.VAR_POSITIONAL)) is None:
            return []
        offers = self._offers[len(self._positional) : self._offers_taken()] if self._call.by_position else ()
        if self._call.kind == "consumer" and self._work_item is None:
            offers = offers or ("work_item",)
        given = [self._converted(parameter.name, each, parameter) for each in self._more_positional]
        return [*map(_Offer, offers), *given]

    def _offers_taken(self) -> int:
        """How many of `items`, `command` and `schedule` go to `*args`.

        A decorator without `functools.wraps` hides its function's parameters, which must still keep their defaults.
        """
        wrapper = getattr(self._function, "__func__", self._function)
        if not (inspect.isfunction(wrapper) and (hidden := _decorated_by(wrapper))):
            return 3
        for index, each in enumerate(parameters_of(hidden)[wrapper is not self._function :]):
            if each.default is not each.empty and each.name not in self._offers:
                return min(index, 3)
        return 3

    def _converted(self, name: str, value: Any, parameter: Parameter) -> Any:
        from tasktree.worker.conversion import AmbiguityError, MismatchError, convert

        if type(value) is _AsGiven:
            return value.value
        typed = value = unpacked(value)
        try:
            # The built-in commands read variables themselves, since they must leave a Shell text as it is.
            if getattr(self._function, "__module__", None) != "tasktree.commands.options":
                value = with_texts(typed, _with_variables_read, name)
            return convert(value, parameter, getattr(inspect.unwrap(self._function), "__globals__", {}))
        except UnsetVariableError as error:
            if self._unset is None:
                raise ParameterError(f"{self._field}: {name}: {error}") from None
            self._unset.append(f"{self._field}: {name}: {error}")
            return typed
        except (AmbiguityError, MismatchError) as error:
            # What comes from the environment may be a secret, and a plain agent's value is filled in already.
            shown = "its value" if self._call.kind == "agent" else f"{as_typed(typed)!r:.80}"
            if isinstance(error, AmbiguityError):
                raise ParameterError(f"{self._field}: {name}: {shown} is ambiguous; write {error}.") from None
            message = f"{self._field}: {name}: cannot use {shown}; write {error}."
            if parameter.annotation is parameter.empty:
                other = "float" if type(parameter.default) is int else "TYPE"
                message += f" Its default gives it that type; for another, annotate it, as `{name}: {other}`."
            raise ParameterError(message) from None

    def _advice(self, typed: str) -> str:
        import difflib

        names = [name for name in self._named if name not in self._offers and name != self._work_item]
        if close := difflib.get_close_matches(typed[:200], names, n=1):
            return f"did you mean {close[0]}?"
        return f"it takes {', '.join(names)}." if names else "remove it."

    def _error(self, message: str) -> ParameterError:
        name = getattr(self._function, "__qualname__", self._call.type)
        return ParameterError(f"{self._field}: {name}() {message}")
