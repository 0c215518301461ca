"""What the built-in commands share: how they are called, and where their options come from."""

from __future__ import annotations

import difflib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from tasktree import Item, ScheduleItem, TasktreeError, current_job
from tasktree.content.names import field_key, parse_switch

_VARIABLE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)\}")
_Parsed = TypeVar("_Parsed")


class Options:
    """The values of some names, each from the first source in which it is not empty."""

    def __init__(self, names: Sequence[str], sources: Sequence[Mapping[str, Any]], place: str) -> None:
        self._place = place
        self._values: dict[str, Any] = {}
        self._secrets: set[str] = set()
        known = {field_key(name): name for name in names}
        for source in sources:
            for typed, value in source.items():
                key = field_key(typed)
                if key in known:
                    if not _is_empty(value):
                        self._values.setdefault(known[key], value)
                elif close := difflib.get_close_matches(key, known, n=1, cutoff=0.83):
                    # A mistyped `Dry run` must not delete files.
                    raise self.refusal(typed, f"is not a known field. Did you mean {known[close[0]]}?")

    def refusal(self, name: str, message: str) -> TasktreeError:
        return TasktreeError(f"{self._place}: {name}: {message}")

    def get(self, name: str) -> Any:
        """The value as given; None if it is empty."""
        return self._values.get(name)

    def text(self, name: str, default: str | None = None) -> str:
        """Without a default, it is required."""
        value = self._values.get(name, default)
        if value is None:
            raise self.refusal(name, "is missing; add it to the command or the schedule.")
        if isinstance(value, list | tuple | Mapping):
            raise self.refusal(name, "must be text; put it in quotes if it begins with [ or {.")
        return str(value).strip()

    def parsed(self, name: str, parse: Callable[[str], _Parsed], default: str | None = None) -> _Parsed:
        text = self.text(name, default)
        try:
            return parse(text)
        except (ValueError, TasktreeError) as error:
            raise self.refusal(name, str(error)) from None

    def switch(self, name: str, *, default: bool) -> bool:
        return bool(self.parsed(name, parse_switch, str(default)))

    def texts(self, name: str) -> list[str]:
        """A required list, or one text."""
        value = self.get(name)
        return self._flat(name, value) if isinstance(value, list | tuple) else [self.text(name)]

    def pairs(self, name: str) -> dict[str, str]:
        """A map of texts, with the environment filled in."""
        value = self.get(name) or {}
        if not isinstance(value, Mapping):
            raise self.refusal(name, "must be a map; put each `name: value` on an indented line of its own.")
        texts = self._flat(name, list(value.values()))
        return {key: self.expand(name, text) for key, text in zip(value, texts, strict=True)}

    def folder(self, name: str, default: str | None = None) -> Path:
        """Absolute, with links resolved. A relative one starts at the site's folder."""
        typed = Path(self.expand(name, self.text(name, default))).expanduser()
        return (current_job().settings.folder / typed).resolve()

    def expand(self, name: str, text: str) -> str:
        """The text with each `${NAME}` read from the environment. An empty one would turn ${A}/logs into /logs."""

        def value_of(match: re.Match[str]) -> str:
            if match[1] is None:
                return "${"
            if not (value := os.environ.get(match[1], "")).strip():
                raise self.refusal(
                    name, f"the environment variable {match[1]} is empty or not set; set it for the agent."
                )
            self._secrets.add(value.strip())
            return value

        return _VARIABLE.sub(value_of, text)

    def hide(self, text: str) -> str:
        """The text without what was read from the environment, bar values too short to be secrets."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "[secret]") if len(secret) > 3 else text
        return text

    def _flat(self, name: str, values: Sequence[object]) -> list[str]:
        if any(isinstance(each, list | tuple | Mapping) for each in values):
            raise self.refusal(name, "every entry must be text; put one that holds `: `, [ or { in quotes.")
        return [str(each) for each in values]


def _is_empty(value: object) -> bool:
    return value.strip() in ("", "~", "null") if isinstance(value, str) else value in (None, [], {})


class BuiltIn(ABC):
    """Runs for a schedule, or with keyword parameters as a one-off job, a plain agent or a call from code."""

    fields: ClassVar[tuple[str, ...]]

    def execute(
        self,
        items: Sequence[Item] = (),
        command: Item | None = None,
        schedule: ScheduleItem | None = None,
        /,
        **parameters: Any,
    ) -> Any:
        sources = [parameters]
        if schedule is not None:
            sources += [schedule.fields, schedule.properties]
        if command is not None:
            sources.append(command.fields)
        place = type(self).__name__ if schedule is None else schedule.path
        return self.perform(Options(self.fields, sources, place), items)

    run = execute  # A plain agent's default method.

    @abstractmethod
    def perform(self, options: Options, items: Sequence[Item]) -> Any: ...
