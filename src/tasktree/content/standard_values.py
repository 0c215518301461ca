"""Standard values: the fields that an item inherits from its template and that template's base templates."""

from __future__ import annotations

import copy
import dataclasses
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tasktree.content.formats.record import Origin, Record, Value
from tasktree.content.item import Item
from tasktree.content.names import ending_key, field_key, fold, parse_guid, path_key
from tasktree.errors import Problem

_BASE_TEMPLATES = "__Base template"
_STANDARD_VALUES = "__Standard values"  # The name of the item, and of the template's field that links to it.
_DEFINING_KEYS = frozenset(map(field_key, (_BASE_TEMPLATES, _STANDARD_VALUES)))
# These describe the standard values item itself.
_NOT_INHERITED = _DEFINING_KEYS | {
    *("id", "template", "__created", "__createdby", "__updated", "__updatedby"),
    *("__revision", "__owner", "__lock", "__originator"),
}


def is_standard_values(item: Item) -> bool:
    return item.path[-len(_STANDARD_VALUES) - 1 :].lower() == "/__standard values"


@dataclass(slots=True)
class _Inheritance:
    """What all items of one template inherit. `fault` says why that cannot be told."""

    fields: dict[str, tuple[str, Value, Origin]] = field(default_factory=dict)  # By the field's key.
    nulls: set[str] = field(default_factory=set)
    quoted: tuple[tuple[str | int, ...], ...] = ()
    problems: tuple[Problem, ...] = ()  # Those of files that cannot be read.
    fault: str | None = None


@dataclass(slots=True)
class _Definitions:
    """The items that define templates. Paths and names are folded."""

    templates: dict[str, Item] = field(default_factory=dict)  # By path.
    values: dict[str, Item] = field(default_factory=dict)  # By the template's path.
    paths_by_id: dict[str, str] = field(default_factory=dict)
    paths_by_name: dict[str, dict[str, str]] = field(default_factory=dict)  # To each path as spelled.


class StandardValues:
    """One tree's standard values, worked out once for each template that is asked for."""

    def __init__(self, of_file: Callable[[str], Item | None], with_id: Callable[[str], Item | None]) -> None:
        self._of_file = of_file
        self._with_id = with_id
        # The files of standard values, and of templates that link to some or have bases.
        self._files: set[str] = set()
        self._ids_looked_up: set[str] = set()
        self._definitions: _Definitions | None = None
        self._by_template: dict[str, _Inheritance] = {}
        self._outdated = False

    def notice(self, file: str, old: Item | None, new: Item | None) -> None:
        """Take note that a file's item was replaced."""
        defines = new is not None and (
            is_standard_values(new) or not _DEFINING_KEYS.isdisjoint(new._own.names())
        )
        if defines or file in self._files:
            (self._files.add if defines else self._files.discard)(file)
            self._outdated = True
        elif self._ids_looked_up and any(item and item.id in self._ids_looked_up for item in (old, new)):
            self._outdated = True

    def take_changed(self) -> set[str]:
        """The templates, as items name them, whose standard values have changed since they were asked for."""
        if not self._outdated:
            return set()
        before, self._by_template = self._by_template, {}
        self._definitions, self._ids_looked_up, self._outdated = None, set(), False
        return {template for template, old in before.items() if self._inheritance(template) != old}

    def applied_to(self, item: Item) -> Record:
        """The item's record with the fields that it inherits. It is unreadable if those cannot be told."""
        own = item._own
        found = self._inheritance(own.template or "")
        inherited = [entry for key, entry in found.fields.items() if key not in own.names()]
        problems = tuple(each for each in found.problems if each not in own.problems)
        if found.fault:
            line = own.lines.get(own.names().get("template", ""))
            problems += (Problem(item.file, line, f"Template: {found.fault}"),)
        if not inherited and not problems:
            return own
        fields = copy.copy(own.fields)
        fields.update((name, value) for name, value, _ in inherited)
        return dataclasses.replace(
            own,
            fields=fields,
            inherited={name: origin for name, _, origin in inherited},
            nulls=own.nulls + tuple(name for name, _, _ in inherited if name in found.nulls),
            quoted=own.quoted + tuple(at for at in found.quoted if field_key(str(at[0])) not in own.names()),
            readable=own.readable and not problems,
            problems=own.problems + problems,
        )

    def sources_of(self, item: Item) -> list[Item]:
        """The templates and standard values items that decide what the item inherits, nearest first."""
        try:
            return [each for pair in self._lineage(item.template or "") for each in pair if each]
        except _AmbiguousName:
            return []

    def _inheritance(self, template: str) -> _Inheritance:
        if template not in self._by_template:
            found = self._by_template[template] = _Inheritance()
            try:
                for definition, values in self._lineage(template):
                    for item in definition, values:
                        if item and not item._own.readable:
                            found.problems += item._own.problems
                    if values:
                        _add_missing(found, values)
            except _AmbiguousName as error:
                found.fault = str(error)
        return self._by_template[template]

    def _lineage(self, template: str) -> Iterator[tuple[Item | None, Item | None]]:
        """Each template's item and standard values: depth first, bases in the order listed, each once."""
        known = self._known()
        waiting, seen = [template] if self._files else [], set()
        while waiting:
            path = self._path_of(waiting.pop().strip())
            if path is None or path in seen:
                continue
            seen.add(path)
            definition = known.templates.get(path)
            links = _references(definition, _STANDARD_VALUES)
            linked = self._item_with_id(parse_guid(links[0])) if links else None
            yield definition, linked or known.values.get(path)
            waiting += reversed(_references(definition, _BASE_TEMPLATES))

    def _path_of(self, reference: str) -> str | None:
        """The folded path of the template that a GUID, path or name stands for."""
        known = self._known()
        if guid := parse_guid(reference):
            item = self._item_with_id(guid)
            if item is None:
                return known.paths_by_id.get(guid)
            known.templates.setdefault(path := fold(item.path), item)
            return path
        if reference.startswith("/"):
            return path_key(reference)
        ending = ending_key(reference)
        named = known.paths_by_name.get(ending.rpartition("/")[2], {})
        paths = [path for path in named if path.endswith(ending)]
        if len(paths) > 1:
            listed = " and ".join(sorted(named[path] for path in paths)[:5])
            raise _AmbiguousName(
                f"{reference!r:.80} is the name of {listed}; give the path of the one you mean."
            )
        return paths[0] if paths else None

    def _item_with_id(self, guid: str | None) -> Item | None:
        if guid is None:
            return None
        self._ids_looked_up.add(guid)
        return self._with_id(guid)

    def _known(self) -> _Definitions:
        if self._definitions is None:
            known = self._definitions = _Definitions()
            for item in filter(None, map(self._of_file, sorted(self._files))):
                path = item.path
                if is_standard_values(item):
                    path = path.rpartition("/")[0]
                    known.values.setdefault(fold(path), item)
                    # Standard values are an item of their template, whose own file may be missing.
                    if guid := parse_guid(item.template or ""):
                        known.paths_by_id.setdefault(guid, fold(path))
                else:
                    known.templates.setdefault(fold(path), item)
                known.paths_by_name.setdefault(fold(path.rpartition("/")[2]), {})[fold(path)] = path
        return self._definitions


class _AmbiguousName(Exception):
    """Several templates have the name."""


def _add_missing(found: _Inheritance, values: Item) -> None:
    record = values._own
    for name in record.fields:
        key = field_key(name)
        if key not in _NOT_INHERITED and key not in found.fields:
            origin = Origin(values.path, values.file, record.lines.get(name))
            found.fields[key] = name, record.fields[name], origin
            found.quoted += tuple(at for at in record.quoted if at[0] == name)
            if name in record.nulls:
                found.nulls.add(name)


def _references(template: Item | None, name: str) -> list[str]:
    """The entries of a template's field: a list, or text with | or line ends between them."""
    value = template._own.setting(name) if template else ""
    entries = value if isinstance(value, list) else [value]
    return [part for entry in entries for part in re.split(r"[|\n]", str(entry)) if part.strip()]
