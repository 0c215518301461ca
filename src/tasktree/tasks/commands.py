"""Items read as commands, and the search for the one that a schedule names."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from tasktree.content import internals
from tasktree.content.item import Item
from tasktree.content.names import full_path, parse_guid, path_key
from tasktree.content.standard_values import is_standard_values
from tasktree.content.tree import Tree
from tasktree.errors import Problem, short_path
from tasktree.settings.kinds import shown, suggestion
from tasktree.tasks.fields import COMMAND, has_template, problem_at
from tasktree.tasks.foreign import foreign_fields
from tasktree.tasks.layout import layout_problems
from tasktree.tasks.parameters import Parameters, parameters_of

COMMANDS = "/sitecore/system/Tasks/Commands"
BELOW_COMMANDS = COMMANDS.casefold() + "/"
_TEMPLATE = "{58119A3E-560E-4DA6-97C6-1ACE8A5B1219}"
_BUILT_IN_FOR = {"Program": "tasktree.commands.RunProgram", "Shell": "tasktree.commands.RunShell"}
# With more references times commands than this, suggesting a name would take seconds.
_SUGGESTION_BUDGET = 50_000

# Something that a search looked at: a GUID, a path's or a name's key, or a file.
_Clue = str | None


@dataclass(frozen=True, slots=True)
class Command:
    item: Item
    type: str
    method: str | None
    parameters: tuple[Parameters, ...]  # Its own, if it has any.
    run_as: str | None
    problems: tuple[Problem, ...]


def read_command(item: Item) -> Command:
    problems = list(internals.record(item).problems)
    values = COMMAND.read(item, problems) if internals.record(item).readable else {}
    settle_type(item, values, problems)
    problems += layout_problems(item)
    if "type" in values:
        problems += foreign_fields(item, values["type"])
    elif not problems:
        problems.append(problem_at(item, "Type", "is missing; name the code to run, as pkg.mod.Class."))
    parameters = (parameters_of(item),) if "parameters" in values else ()
    return Command(
        item, values.get("type", ""), values.get("method"), parameters, values.get("run_as"), tuple(problems)
    )


def settle_type(item: Item, values: dict[str, Any], problems: list[Problem]) -> None:
    """Replace `program` or `shell` among the item's values by the Type of the built-in command for it."""
    named = [name for name in _BUILT_IN_FOR if values.pop(name.lower(), None)]
    if len(named) > 1:
        problems.append(problem_at(item, "Shell", "cannot be used beside Program; remove one of the two."))
    elif named and "type" not in values:
        values["type"] = _BUILT_IN_FOR[named[0]]
    elif named == ["Shell"] and not values["type"].endswith("RunShell"):
        problems.append(problem_at(item, "Shell", "cannot be used beside Type; remove one of the two."))


def says_what_runs(item: Item) -> bool:
    """Whether a hand-written item has a Type, a Program or a Shell, even an empty or a mistyped one."""
    if internals.is_serialized(item) or is_standard_values(item):
        return False
    names = ("Type", "Shell", "Program")
    return any(name in item for name in names) or COMMAND.misses(item, *names)


@dataclass(slots=True)
class Reference:
    """What one text in a Command field leads to. `fault` says why its schedules cannot run."""

    command: Command | None = None
    fault: str | None = None
    clues: set[_Clue] = field(default_factory=set)
    users: set[str] = field(default_factory=set)


class Commands:
    """One tree's commands. It remembers which items each search looked at, to tell which schedules an edit affects."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._items: dict[str, Item] = {}
        self._by_name: defaultdict[str, dict[str, Item]] = defaultdict(dict)
        self._references: dict[str, Reference] = {}
        self._resting_on: defaultdict[_Clue, set[str]] = defaultdict(set)
        self._used_by: dict[str, str] = {}

    def all(self) -> list[Command]:
        """The commands below the Commands folder, and those elsewhere that a schedule names."""
        found = {file: read_command(item) for file, item in self._items.items()}
        for reference in self._references.values():
            if reference.command and reference.command.item.file:
                found[internals.file_name(reference.command.item)] = reference.command
        return list(found.values())

    def notice(self, item: Item, key: str, *, present: bool) -> set[str]:
        """Take in a changed or removed item and its path's key. Returns the schedule files to read anew."""
        file = internals.file_name(item)
        clues: list[_Clue] = [item.id, key, file] if self._references else []
        if (old := self._items.pop(file, None)) is not None:
            name = _name_key(old.name)
            clues.append(name)
            del self._by_name[name][file]
            if not self._by_name[name]:
                del self._by_name[name]
        if present and file and key.startswith(BELOW_COMMANDS) and _is_command(item):
            self._items[file] = self._by_name[_name_key(item.name)][file] = item
            clues.append(_name_key(item.name))
        touched: set[str] = set()
        for clue in clues:
            for text in tuple(self._resting_on.get(clue, ())):
                touched |= self._forget(text).users
        return touched

    def resolve(self, text: str, user: str) -> Reference:
        """The command that a schedule's file names. Call `release` first if it may have named another."""
        reference = self._references.get(text)
        if reference is None:
            reference = self._references[text] = self._search(text)
            for clue in reference.clues:
                self._resting_on[clue].add(text)
        reference.users.add(user)
        self._used_by[user] = text
        return reference

    def release(self, user: str) -> None:
        text = self._used_by.pop(user, "")
        if reference := self._references.get(text):
            reference.users.discard(user)
            if not reference.users:
                self._forget(text)

    def _forget(self, text: str) -> Reference:
        reference = self._references.pop(text)
        for clue in reference.clues:
            self._resting_on[clue].discard(text)
            if not self._resting_on[clue]:
                del self._resting_on[clue]
        return reference

    def _search(self, text: str) -> Reference:
        reference = Reference()
        items = self._candidates(text, reference.clues)
        if not items:
            reference.fault = self._missing(text)
        elif len(items) > 1:
            paths = " and ".join(sorted(item.path for item in items)[:5])
            reference.fault = f"{shown(text)} is the name of {paths}; give the path of the one you mean."
        elif not (_is_command(items[0]) or internals.record(items[0]).fields):
            reference.fault = (
                f"{items[0].path} is a folder or an empty item; name a command, which has a Type."
            )
        else:
            reference.command = read_command(items[0])
            reference.fault = self._fault(reference.command, reference.clues)
        for item in items:
            reference.clues |= {internals.file_name(item) or None, item.id, path_key(item.path)}
        reference.clues.discard(None)
        return reference

    def _candidates(self, text: str, clues: set[_Clue]) -> list[Item]:
        if guid := parse_guid(text):
            places = [guid]
        else:
            text = text.replace("\\", "/")
            places = [full_path(text)] if text.startswith("/") else [f"{COMMANDS}/{text}"]
            if "/" in text.strip("/") and not text.startswith("/"):
                places.append(full_path(text))
        clues.update([guid] if guid else map(path_key, places))
        found = [item for item in map(self._tree.get, places) if item is not None][:1]
        if guid or "/" in text or (found and _is_command(found[0])):
            return found
        clues.add(_name_key(text))
        named = self._by_name.get(_name_key(text), {}).values()
        return list({path_key(item.path): item for item in named}.values()) or found

    def _missing(self, text: str) -> str:
        if guid := parse_guid(text):
            return f"no item has the ID {guid}; add the command's file to the tree, or name another command."
        close = ""
        if len(self._references) * len(self._items) < _SUGGESTION_BUDGET:
            paths = {item.name: item.path for item in self._items.values()}
            close = suggestion(text.rstrip("/").rpartition("/")[2], paths, label=paths.__getitem__)
        if not close and re.search(r"\.(py|sh)\b| -|[|>&]|^(\./|/usr/|/bin/|python)", text):
            close = " For a command line, name the field Shell."
        return f"there is no command {shown(text)}; create it below {COMMANDS}, or name another.{close}"

    def _fault(self, command: Command, clues: set[_Clue]) -> str | None:
        item = command.item
        for problem in command.problems:
            if problem.severity == "error":
                return f"{item.path} is invalid: {problem}"
        others = self._tree.duplicates(item)
        clues.update(map(internals.file_name, others))
        for other in others:
            if item.file and other.file and internals.digest(other) != internals.digest(item):
                files = " and ".join(sorted(map(short_path, (item.file, other.file))))
                return f"both {files} claim to be this command; remove one, or give it its own ID and name."
        return None


def _name_key(name: str) -> str:
    return "name:" + path_key(f"/{name}")


def _is_command(item: Item) -> bool:
    return (
        "Type" in item
        or "Method" in item
        or says_what_runs(item)
        or not internals.record(item).readable
        or has_template(item, _TEMPLATE, "command")
        or COMMAND.misses(item, "Type", "Method")
    )
