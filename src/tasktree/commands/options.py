"""What the built-in commands share: how they are called, and where their options come from."""

from __future__ import annotations

import difflib
import functools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

from tasktree import Item, ScheduleItem, TasktreeError, current_job
from tasktree.api.current import hide_secret
from tasktree.content import internals
from tasktree.content.formats.literals import (
    AsTyped,
    WithVariables,
    Word,
    as_typed,
    with_literals,
    with_texts,
)
from tasktree.content.names import field_key, parse_switch
from tasktree.text.secrets import Secrets, UnsetVariableError, expand_variables

if TYPE_CHECKING:
    from tasktree.settings import Settings

_HANDWRITTEN_ONLY = ("runas", "input")
_Parsed = TypeVar("_Parsed")

# What a fault lies in: the files, this machine, or something that may well differ by the time of the run.
FaultCause = Literal["files", "machine", "changeable"]


class OptionError(TasktreeError):
    def __init__(self, place: str, option: str, message: str, cause: FaultCause) -> None:
        super().__init__(f"{place}: {option}: {message}")
        self.option, self.message, self.cause = option, message, cause


class _Verbatim(str):
    """Text in which ${NAME} is not read: it came from code or `--with`, or has been filled in already."""

    def strip(self, chars: str | None = None, /) -> _Verbatim:
        return _Verbatim(super().strip(chars))


class Options:
    """A command's options. `options[name]` is the checked value, as the command's reader for it gives it.

    Each comes from the first source in which it is not empty, but the maps of `pairs` are merged.
    """

    def __init__(
        self,
        readers: Mapping[str, Callable[[Options], Any]],
        sources: Sequence[Mapping[str, Any]],
        place: str,
        settings: Settings | None = None,
    ) -> None:
        """Without `settings`, the options are those of the running job, and their secrets are hidden in its log."""
        self._readers = readers
        self._place = place
        self.schedule: ScheduleItem | None = None
        """The schedule that the command runs for, if there is one."""
        self._settings = settings
        self.only_checking = settings is not None
        self._given: dict[str, list[Any]] = {name: [] for name in readers}
        self._read: dict[str, Any] = {}
        self.doubts: list[OptionError] = []
        self._secrets: set[str] = set()
        for source in sources:
            for typed, value in source.items():
                name, exact = _option_for(typed, tuple(readers))
                if name and not exact:  # A mistyped `Dry run` must not delete files.
                    raise self.refusal(typed, f"is not a known field. Did you mean {name}?")
                if name:
                    self._given[name].append(value)

    def __getitem__(self, name: str) -> Any:
        if name not in self._read:
            self._read[name] = self._readers[name](self)
        return self._read[name]

    @property
    def settings(self) -> Settings:
        return self._settings or current_job().settings

    def refusal(self, name: str, message: str, cause: FaultCause = "files") -> OptionError:
        return OptionError(self._place, name, message, cause)

    def unknown(self, parameters: Mapping[str, Any]) -> Iterator[OptionError]:
        """An item may have fields of its own, but parameters are meant for the command."""
        for name in parameters:
            if _option_for(name, tuple(self._readers))[0] is None:
                message = f"{name!r:.80} is no option of this command; it has {', '.join(self._readers)}."
                yield self.refusal("Parameters", message)

    def doubt(self, name: str, message: str) -> None:
        """Have `validate` warn of something that does not stop a run."""
        self.doubts.append(self.refusal(name, message, "changeable"))

    def get(self, name: str) -> Any:
        """The value as given; None if it is empty."""
        return next((value for value in self._given[name] if not _is_empty(value)), None)

    def text(self, name: str, default: str | None = None) -> str:
        """Without a default, it is required."""
        value = self.get(name)
        if value is None and default is None:
            raise self.refusal(name, "is missing; add it to the command or the schedule.")
        return self._single(name, default if value is None else value).strip()

    def exact_text(self, name: str) -> str:
        """With its spaces and line breaks."""
        return self._single(name, next((each for each in self._given[name] if each not in ("", None)), ""))

    def parsed(self, name: str, parse: Callable[[str], _Parsed], default: str | None = None) -> _Parsed:
        text = self.text(name, default)
        try:
            return parse(text)
        except (ValueError, TasktreeError) as error:
            raise self.refusal(name, str(error)) from None

    def duration(self, name: str, default: str | None = None) -> int:
        from tasktree.recurrence import parse_duration  # Slow to import, and a Shell has no use for it.

        return self.parsed(name, parse_duration, default)

    def switch(self, name: str, *, default: bool) -> bool:
        return bool(self.parsed(name, parse_switch, str(default)))

    def texts(self, name: str) -> list[str]:
        """A required list, or one text."""
        value = self.get(name)
        if not isinstance(value, list | tuple):
            return [self.text(name)]
        self._check_flat(name, value)
        return [self._single(name, each) for each in value]

    def pairs(self, name: str, key: Callable[[str], str] = str) -> dict[str, str]:
        """The maps of all sources as one, with the environment filled in. Equal `key`s are one name."""
        merged: dict[str, tuple[str, object]] = {}
        for value in reversed(self._given[name]):
            if isinstance(value, Mapping):
                self._check_flat(name, value.values())
                merged |= {key(each): (each, text) for each, text in value.items()}
            elif not _is_empty(value):
                raise self.refusal(
                    name, "must be a map; put each `name: value` on an indented line of its own."
                )
        return {each: self.expand(name, text, under=each) for each, text in merged.values()}

    def folder(self, name: str, default: str | None = None, home: str | None = None) -> Path:
        """Absolute, with links resolved. A relative one starts at the site's folder, and `~` is `home`."""
        text = self.expand(name, self.text(name, default))
        if home and text.partition("/")[0] == "~":
            text = home + text[1:]
        return (self.settings.folder / os.path.expanduser(text)).resolve()

    def existing_folder(self, name: str, default: str | None = None, home: str | None = None) -> Path:
        folder = self.folder(name, default, home)
        if not os.path.isdir(folder):
            raise self.refusal(name, f"{folder} is not a folder; create it, or name another.", "changeable")
        return folder

    def expand(self, name: str, value: object, under: str = "") -> str:
        """The value as text, with each `${NAME}` read from the environment if it comes from a file."""
        if isinstance(value, _Verbatim):
            return value
        try:
            return _Verbatim(expand_variables(as_typed(value), under, self._keep_secret))
        except UnsetVariableError as error:
            raise self.refusal(name, str(error), "changeable") from None

    def _keep_secret(self, value: str) -> None:
        if value not in self._secrets:
            self._secrets.add(value)
            hide_secret(value)

    def hide(self, text: str) -> str:
        """The text without the secrets that were read from the environment."""
        return Secrets(self._secrets).hide(text)

    def _single(self, name: str, value: object) -> str:
        if isinstance(value, list | tuple | Mapping):
            raise self.refusal(name, "must be text; put it in quotes if it begins with [ or {.")
        # In a Shell text, ${NAME} is for the shell to read.
        if isinstance(value, WithVariables) and name != "Shell":
            return self.expand(name, value)
        return value if isinstance(value, _Verbatim) else as_typed(value)

    def _check_flat(self, name: str, values: Iterable[object]) -> None:
        if any(isinstance(each, list | tuple | Mapping) for each in values):
            raise self.refusal(name, "every entry must be text; put one that holds `: `, [ or { in quotes.")


@functools.lru_cache(maxsize=1024)
def _option_for(typed: str, names: tuple[str, ...]) -> tuple[str | None, bool]:
    """The option that a field names, even if misspelt, and whether it is spelled correctly."""
    known, key = {field_key(name): name for name in names}, field_key(typed)
    if key in known:
        return known[key], True
    close = difflib.get_close_matches(key, known, n=1, cutoff=0.83)
    return (known[close[0]] if close else None), False


def _is_empty(value: object) -> bool:
    return value.strip() in ("", "~", "null") if isinstance(value, str) else value in (None, [], {})


def _fields_of(item: Item) -> dict[str, Any]:
    record = internals.record(item)
    unread = _HANDWRITTEN_ONLY if record.serialized else ()
    fields = {name: value for name, value in item.fields.items() if field_key(name) not in unread}
    for name, value in fields.items():
        if isinstance(value, dict | list) and field_key(name) == "body":  # It is sent as JSON.
            fields[name] = with_literals(value, (name,), set(record.quoted))
    return fields


def sources_of(
    parameters: Mapping[str, Any], schedule: Item | None, properties: Mapping[str, Any], command: Item | None
) -> list[Mapping[str, Any]]:
    """Where options are looked for, in order."""
    own, shared = (_fields_of(item) if item is not None else {} for item in (schedule, command))
    given = with_texts(
        dict(parameters), lambda text, _: _Verbatim(text) if type(text) not in (WithVariables, Word) else text
    )
    # Of two spellings of one option among the parameters, the later one was laid over the other.
    return [dict(reversed(given.items())), own, properties, shared]


class BuiltIn(ABC):
    """Runs for a schedule, or with keyword parameters as a one-off job, a plain agent or a call from code."""

    readers: ClassVar[Mapping[str, Callable[[Options], Any]]]
    """For each option, a function that checks it and gives its value.

    It must change nothing, since `validate` calls it.
    """

    def execute(
        self,
        items: Sequence[Item] = (),
        command: Item | None = None,
        schedule: ScheduleItem | None = None,
        /,
        **parameters: AsTyped,
    ) -> Any:
        properties = {} if schedule is None else schedule.properties
        place = type(self).__name__ if schedule is None else schedule.path
        options = Options(self.readers, sources_of(parameters, schedule, properties, command), place)
        options.schedule = schedule
        if schedule is not None and (unknown := next(options.unknown(parameters), None)):
            raise unknown
        for name in self.readers:
            options[name]
        return self.perform(options, items)

    run = execute  # A plain agent's default method.

    @classmethod
    def faults(cls, sources: Sequence[Mapping[str, Any]], settings: Settings) -> Iterator[OptionError]:
        """What would keep it from starting."""
        try:
            options = Options(cls.readers, sources, cls.__name__, settings)
        except OptionError as error:
            yield error
            return
        yield from options.unknown(sources[0])
        for name in cls.readers:
            try:
                options[name]
            except OptionError as error:
                yield error
        yield from options.doubts

    @abstractmethod
    def perform(self, options: Options, items: Sequence[Item]) -> Any: ...
