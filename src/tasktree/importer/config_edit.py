"""Adds agents and types to the user's config, leaving its comments and entries as they are."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from tasktree.content.edit import rendering
from tasktree.content.edit.splice.outline import Node, Outline
from tasktree.content.formats.handwritten import read_document
from tasktree.content.item import Value
from tasktree.content.names import field_key
from tasktree.errors import ProblemsError, TasktreeError, short_path
from tasktree.settings import Settings


def with_additions(
    data: bytes, settings: Settings, agents: Sequence[Value], types: Mapping[str, str]
) -> bytes:
    """The config's new content. It is read back to check that nothing else has changed."""
    document = read_document(data, settings.file).value
    expected: dict[str, Any] = copy.deepcopy(document)
    outline = Outline(data)
    added: list[object] = [_literal(agent) for agent in agents]
    if added:
        scheduling = _section(expected, "scheduling")
        key = _spelled(scheduling, "agents")
        present = scheduling.get(key, "")
        if not present and present != []:  # A list of agents replaces the default one, so write that too.
            default = settings.database_agents[:1]
            added[:0] = [{"database": each.database, "schedule_root": each.schedule_root} for each in default]
        scheduling[key] = [*([present] if present and isinstance(present, dict) else present), *added]
        parent = _child(outline.root, "scheduling")
        if parent is None or parent.kind != "map":
            outline.fill(outline.root, _spelled(expected, "scheduling"), scheduling)
        elif (listed := _child(parent, key)) and listed.kind == "list":
            outline.extend(listed, added)
        elif listed and listed.kind == "map" and listed.style != "flow":
            outline.make_list(listed)
            if (parent := _child(outline.root, "scheduling")) and (listed := _child(parent, key)):
                outline.extend(listed, added)
        else:
            outline.fill(parent, key, scheduling[key])
    if types:
        _section(expected, "types").update(types)
        if (mapped := _child(outline.root, "types")) and mapped.kind == "map":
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


def _child(parent: Node, name: str) -> Node | None:
    entry = parent.entry(name)
    return entry[1] if entry else None


def _spelled(section: Mapping[str, object], name: str) -> str:
    return next((key for key in section if field_key(key) == name), name)


def _section(document: dict[str, Any], name: str) -> dict[str, Any]:
    key = _spelled(document, name)
    section: dict[str, Any] = document.get(key) or {}
    document[key] = section
    return section


def _literal(value: Value) -> Value:
    """Escape ${NAME}, which the config would otherwise take from the environment."""
    if isinstance(value, dict):
        return {key: _literal(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_literal(part) for part in value]
    return value.replace("${", "$${")
