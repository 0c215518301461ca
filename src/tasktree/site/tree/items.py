"""Finding items by what a person types."""

from __future__ import annotations

from tasktree.content.item import Item
from tasktree.content.names import ending_key, parse_guid, path_key
from tasktree.content.tree import Tree
from tasktree.errors import TasktreeError, short_path
from tasktree.settings.kinds import shown, suggestion
from tasktree.site.core import Site


def database_named(site: Site, name: str | None) -> str:
    """As the config spells it. Without a name, the default one."""
    databases = site.settings.databases
    wanted = (name or site.settings.default_database).casefold()
    for database in databases:
        if database.casefold() == wanted:
            return database
    raise TasktreeError(f"There is no database {shown(name or '')}; the config has {', '.join(databases)}.")


def find(site: Site, text: str, database: str | None = None) -> tuple[Tree, list[Item]]:
    """By GUID, path, or an end of a path that only one item has. `database:` may stand before it.

    Sitecore lets siblings share a name, so a path may give several items.
    """
    prefix, colon, rest = text.partition(":")
    if colon and prefix.casefold() in map(str.casefold, site.settings.databases):
        database, text = prefix, rest
    tree = site.read_tree(database_named(site, database))
    if item := tree.get(text):
        if parse_guid(text) or item.parent is None:
            return tree, [item]
        return tree, [each for each in item.parent.children if path_key(each.path) == path_key(item.path)]
    ending = ending_key(text)
    found = [each for each in tree.walk() if ending and path_key(each.path).endswith(ending)]
    paths = sorted({each.path for each in found})
    if len(paths) > 1:
        listed = "".join(f"\n  {path}" for path in paths[:10])
        raise TasktreeError(f"{shown(text)} fits {len(paths):,} items; name one of them in full:{listed}")
    if not found:
        raise TasktreeError(f"There is no item {shown(text)} in {tree.database}. {_advice(tree, text)}")
    return tree, found


def _advice(tree: Tree, text: str) -> str:
    if not tree.folder.is_dir():
        return f"Its folder, {short_path(tree.folder)}, does not exist; check `databases` in the config."
    above, _, name = text.rstrip("/").rpartition("/")
    parent = tree.get(above)
    paths = {child.name: child.path for child in parent.children} if parent else {}
    return suggestion(name, paths, label=paths.__getitem__).strip() or "`tasktree tree` shows them all."
