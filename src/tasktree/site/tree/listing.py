"""A catalog's schedules in tree order, and their index for trouble. Both follow its changes."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Iterator, Sequence

from tasktree.content.names import path_key
from tasktree.tasks.catalog import Catalog, CatalogChanges
from tasktree.tasks.schedule import Schedule
from tasktree.trouble.schedules import ScheduleIndex


class Listing:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.index = ScheduleIndex(catalog.schedules.values(), catalog.settings)
        catalog.on_change = self._follow

    @functools.cached_property
    def in_order(self) -> list[Schedule]:
        """Each folder's schedules come before its subfolders', and those without an item last.

        Do not change the list.
        """
        return sorted(self.catalog.schedules.values(), key=_tree_order)

    def below(self, folder: str) -> list[Schedule]:
        """As `Catalog.below`, but in the order of the tree."""
        if not folder.startswith("/"):
            return sorted(self.catalog.below(folder), key=_tree_order)
        own = _between(self.in_order, _place_of(folder) + "\0")
        within = _between(self.in_order, _place_of(f"{folder}/x").rpartition("\0")[0], "\2")
        return own + within

    def _follow(self, changes: CatalogChanges) -> None:
        self.index.update(changes.changed, changes.removed)
        if changes.changed or changes.removed:
            vars(self).pop("in_order", None)


def subfolders(in_order: Sequence[Schedule]) -> Iterator[tuple[str, int]]:
    """The folders just below the deepest one that holds all of these schedules, each with how many it has."""
    end = bisect.bisect_left(in_order, "1", key=_tree_order)
    if not end:
        return
    first, last = (path_key(in_order[place].path).split("/")[:-1] for place in (0, end - 1))
    depth = next(
        (n for n, pair in enumerate(zip(first, last, strict=False)) if pair[0] != pair[1]), len(first)
    )
    start = 0
    while start < end:
        names = in_order[start].path.split("/")[:-1]
        path = "/".join(names[: depth + 1])
        after = _place_of(f"{path}/x").rpartition("\0")[0] + ("\2" if len(names) > depth else "\1")
        stop = bisect.bisect_left(in_order, after, start, end, key=_tree_order)
        if len(names) > depth:
            yield path, stop - start
        start = stop


def _between(in_order: list[Schedule], start: str, more: str = "\U0010ffff") -> list[Schedule]:
    """The schedules whose sort keys are at least `start` and less than `start + more`."""
    low, high = (bisect.bisect_left(in_order, each, key=_tree_order) for each in (start, start + more))
    return in_order[low:high]


def _place_of(path: str) -> str:
    folder, _, name = path_key(path).rpartition("/")
    return "0" + folder.replace("/", "\1") + "\0" + name


def _tree_order(schedule: Schedule) -> str:
    r"""The sort key. It begins with 0 for an item and with 1 for any other schedule, which so comes last.

    Folders are joined by \1, which sorts before any character of a name. \0 ends them, so that a folder's own
    schedules come before those of its subfolders. \2 in that place sorts after all of both.
    """
    place = _place_of(schedule.path)
    return f"{place if schedule.item else '1' + place}\0{schedule.key}"
