"""The `Items` field: paths, GUIDs and Sitecore queries, separated by `|` or given as a list."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from tasktree.content.item import Item, Value
from tasktree.content.names import ROOT, parse_guid
from tasktree.errors import TasktreeError

if TYPE_CHECKING:
    from tasktree.content.tree import Tree

_PREFIX = re.compile(r"\s*(?:query|fast):", re.IGNORECASE)
_QUERY = re.compile(r"[*\[]|//|::|(?:^|/)\s*(?:#|\.\.?\s*(?:/|$))|^\{[^/]*\}\s*/")


def check_items(value: Value) -> None:
    """Raise TasktreeError if the value could select nothing in any tree."""
    for part in _parts(value):
        if _is_query(part):
            from tasktree.content.query.syntax import parse_query

            parse_query(part)
        elif part.startswith("{") and not parse_guid(part):
            raise TasktreeError(
                f"{part[:80]!r} is not a GUID; check its digits, and put | between two of them."
            )


def select(
    tree: Tree, value: Value, context: Item | None, shortcut: Callable[[str], Item | None] | None = None
) -> list[Item]:
    """The items in the order named, each once; those of a query in tree order.

    Raises TasktreeError for a named item that is missing, and for any whose file cannot be read: a command
    must not act on half an item. `shortcut` is asked for a named item before the tree is.
    """
    items: dict[Item, None] = {}
    by_shortcut: dict[Item, None] = {}  # Asking for their standard values would read the whole tree.
    for part in _parts(value):
        if _is_query(part):
            # A file may have brackets in its name.
            named = tree.get(part) if part.endswith("]") and "*" not in part else None
            items.update(dict.fromkeys([named] if named else tree.query(part, context)))
        elif shortcut and (item := shortcut(part)):
            items[item] = by_shortcut[item] = None
        elif item := tree.get(part):
            items[item] = None
        else:
            raise TasktreeError(f"Items: {_missing_message(tree, part)}")
    for item in items:
        record = item._own if item in by_shortcut else item._record
        if not record.readable:
            raise TasktreeError(f"Items: {item.path} cannot be read. {record.problems[0]}")
    return list(items)


def locate(tree: Tree, value: Value) -> dict[str, str]:
    """Where the named items are now: a file, or a folder with a final slash. Runs no query.

    An item that inherits fields is left out, since its file alone does not tell what it holds.
    """
    places = {}
    for part in _parts(value):
        if not _is_query(part) and (item := tree.get(part)) and item._record is item._own:
            places[part] = str(item.file or f"{tree.folder}{item.path.removeprefix(ROOT)}/")
    return places


def absences(tree: Tree, value: Value) -> list[str]:
    """A message for each named item that is missing. Runs no query."""
    return [
        _missing_message(tree, part) for part in _parts(value) if not _is_query(part) and not tree.get(part)
    ]


def _missing_message(tree: Tree, name: str) -> str:
    return f"there is no item {name} in {tree.database}; {_remedy(tree, name)}"


def _is_query(part: str) -> bool:
    return bool(_PREFIX.match(part) or _QUERY.search(part))


def _parts(value: Value) -> Iterator[str]:
    for entry in value if isinstance(value, list) else [value]:
        if not isinstance(entry, str):
            raise TasktreeError(
                f"{entry!r:.80} is not a path, a GUID or a query; list those, in quotes if they hold a colon."
            )
        parts = list(filter(None, map(str.strip, _split(entry))))
        if _PREFIX.match(entry) and not all(map(_PREFIX.match, parts)):
            parts = [entry.strip()]  # The one prefix covers the whole union.
        elif len(parts) > 1 and all(_QUERY.search(part) and not _PREFIX.match(part) for part in parts):
            parts = [" | ".join(parts)]  # One union, so in tree order.
        yield from parts


def _split(text: str) -> Iterator[str]:
    """Cut at each `|` and line end that is outside a query's brackets."""
    start = depth = 0
    quote = None
    for match in re.finditer(r"[\[\]'\"|\n]", text):
        mark = match[0]
        if quote:
            quote = None if mark == quote else quote
        elif mark in "'\"":
            quote = mark if depth else None
        elif mark in "[]":
            depth = depth + 1 if mark == "[" else max(depth - 1, 0)
        elif not depth:
            yield text[start : match.start()]
            start = match.end()
    yield text[start:]


def _remedy(tree: Tree, name: str) -> str:
    from difflib import get_close_matches

    above, _, last = name.rstrip("/").rpartition("/")
    parent = tree.get(above)
    siblings = {child.name: child.path for child in parent.children} if parent else {}
    if close := get_close_matches(last, siblings, 1):
        return f"did you mean {siblings[close[0]]}?"
    if re.search(r"[,;\s]\s*[/{]", name):
        return "put | between two items."
    return "create it, or take it out of Items."
