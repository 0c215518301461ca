"""Everything that an import will add to the site. Nothing is written until all of it is known."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from tasktree.content.edit import rendering, safe_files, writing
from tasktree.content.edit.splice.outline import Outline
from tasktree.content.formats.handwritten import read_document
from tasktree.content.formats.literals import with_texts
from tasktree.content.item import Value
from tasktree.content.names import field_key, path_key
from tasktree.errors import Problem, ProblemsError, TasktreeError, short_path
from tasktree.importer.report import ImportReport, ReportEntry
from tasktree.settings import Settings
from tasktree.store.state_folder import make_state


@dataclass(slots=True)
class SiteChanges:
    settings: Settings
    report: ImportReport
    items: list[tuple[ReportEntry, bytes]] = field(default_factory=list)  # Each with its file's content.
    agents: list[dict[str, Value]] = field(default_factory=list)  # For `scheduling.agents` in the config.
    types: dict[str, str] = field(default_factory=dict)
    code: dict[Path, bytes] = field(default_factory=dict)
    state: dict[str, bytes] = field(default_factory=dict)  # Files in .tasktree, for a later import.
    _new_roots: list[tuple[str, str]] = field(default_factory=list)

    def has_agent_for(self, database: str, path: str) -> bool:
        """Whether a schedule at this path will be below a schedule root."""
        roots = [(agent.database, agent.schedule_root) for agent in self.settings.database_agents]
        return any(name == database and is_below(path, root) for name, root in roots + self._new_roots)

    def add_database_agent(self, database: str, root: str, *, log_activity: bool = True) -> None:
        self._new_roots.append((database, root))
        entry: dict[str, Value] = {"database": database, "schedule_root": root}
        self.agents.append(entry if log_activity else entry | {"log_activity": "false"})

    def require_root(self, database: str, root: str) -> None:
        """Add a database agent that the source does not have, because a schedule needs it."""
        self.add_database_agent(database, root)
        notes = ["the site had no agent for this schedule root."]
        self.report.add(ReportEntry("agent", f"{database}:{root}", "imported", self.settings.file, notes))

    def write(self) -> None:
        """Write the files, unless this is a dry run, and add the items to the report."""
        if self.agents or self.types:
            self._write_config_and_code()
        for name, data in () if self.report.dry_run else self.state.items():
            try:
                (make_state(self.settings.state_folder, self.settings.group) / name).write_bytes(data)
            except OSError as error:
                self.report.skip("file", f".tasktree/{name}", f"it cannot be written ({error}).")
        for item, data in self.items:
            assert item.file
            try:
                self._create(item.file, data)
                self.report.add(item)
            except OSError as error:
                reason = f"{short_path(item.file)} cannot be written ({error.strerror})."
                self.report.skip(item.kind, item.name, reason, source=item.source)

    def _write_config_and_code(self) -> None:
        def change(config: bytes) -> bytes:
            return with_additions(config, self.settings, self.agents, self.types)

        try:
            change(self.settings.file.read_bytes())  # Fail before any write if the config cannot be edited.
            for file, data in self.code.items():
                self._create(file, data)
            if not self.report.dry_run:
                writing.rewrite(self.settings.file, change)
        except OSError as error:
            raise TasktreeError(
                f"The import into {short_path(self.settings.folder)} was stopped: {error}."
            ) from error

    def _create(self, file: Path, data: bytes) -> None:
        if not self.report.dry_run:
            file.parent.mkdir(parents=True, exist_ok=True)
            safe_files.create_file(file, data)


def is_below(path: str, root: str) -> bool:
    return (path_key(path) + "/").startswith(path_key(root) + "/")


def as_comment(notes: Iterable[str]) -> str:
    """Notes as the comment lines at the top of an item's file."""
    return "".join(f"# {note[0].upper()}{note[1:]}\n" for note in notes if note and note.isprintable())


def problem_notes(problems: Iterable[Problem]) -> list[str]:
    return [
        f"it is invalid until this is mended: {each.message}" if each.severity == "error" else each.message
        for each in problems
    ]


def with_additions(
    data: bytes, settings: Settings, agents: Sequence[Value], types: Mapping[str, str]
) -> bytes:
    """The config with agents and types added. It is read back to check that nothing else has changed."""
    document = read_document(data, settings.file).value
    expected: dict[str, Any] = copy.deepcopy(document)
    outline = Outline(data)
    added: list[object] = [escape_variables(agent) for agent in agents]
    if added:
        scheduling = _section(expected, "scheduling")
        key = _spelled(scheduling, "agents")
        present = scheduling.get(key, "")
        if not present and present != []:  # A list of agents replaces the default one, so write that too.
            default = settings.database_agents[:1]
            added[:0] = [{"database": each.database, "schedule_root": each.schedule_root} for each in default]
        scheduling[key] = [*([present] if present and isinstance(present, dict) else present), *added]
        parent = outline.root.child("scheduling")
        if parent is None or parent.kind != "map":
            outline.fill(outline.root, _spelled(expected, "scheduling"), scheduling)
        elif (listed := parent.child(key)) and listed.kind == "list":
            outline.extend(listed, added)
        elif listed and listed.kind == "map" and listed.style != "flow":
            outline.make_list(listed)
            if (parent := outline.root.child("scheduling")) and (listed := parent.child(key)):
                outline.extend(listed, added)
        else:
            outline.fill(parent, key, scheduling[key])
    if types:
        _section(expected, "types").update(types)
        if (mapped := outline.root.child("types")) and mapped.kind == "map":
            outline.extend(mapped, types)
        else:
            outline.fill(outline.root, "types", _section(expected, "types"))
    try:
        unchanged = read_document(outline.data, settings.file).value == expected
    except ProblemsError:
        unchanged = False
    if not unchanged:
        wanted = rendering.block({"scheduling": {"agents": added}, "types": dict(types)})[:2000]
        raise TasktreeError(
            f"Nothing was imported, since {short_path(settings.file)} cannot take the new entries without a change "
            f"to others, or would be over its size limit. Write `agents` and `types` without aliases.\n{wanted}"
        )
    return outline.data


def _spelled(section: Mapping[str, object], name: str) -> str:
    return next((key for key in section if field_key(key) == name), name)


def _section(document: dict[str, Any], name: str) -> dict[str, Any]:
    key = _spelled(document, name)
    section: dict[str, Any] = document.get(key) or {}
    document[key] = section
    return section


def escape_variables(value: Value) -> Value:
    """Escape each ${NAME}, which we would otherwise fill in from the environment."""
    return cast(Value, with_texts(value, lambda text, _: text.replace("${", "$${")))
