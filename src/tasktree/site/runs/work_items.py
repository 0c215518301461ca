"""Adding, looking at, retrying and dropping work items."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Literal, NamedTuple

from tasktree.api import payloads
from tasktree.api.arguments import checked_name
from tasktree.api.work_queue import checked_type
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.scheduling.work_types import type_key
from tasktree.site.core import Site
from tasktree.store import work
from tasktree.store.finished import history
from tasktree.store.operating import audit, browsing
from tasktree.store.operating.audit import AuditEntry
from tasktree.store.records import JobRecord
from tasktree.store.work import ItemRecord, ItemState, NewWorkItem
from tasktree.tasks.schedule import Schedule

STATES = {
    "set_aside": (ItemState.SET_ASIDE.value,),
    "waiting": (ItemState.WAITING.value, ItemState.SUSPECT.value, ItemState.DELAYED.value),
    "taken": (ItemState.TAKEN.value,),
}
"""The states that people are shown, each with the stored states that it covers."""
_DROP = "drop work items"


class UnknownItemError(TasktreeError):
    pass


class WholeItem(NamedTuple):
    item: ItemRecord
    state: str
    """One of STATES."""
    job: JobRecord | None
    """The job that holds it or last tried it, while the history keeps that job."""


def add(
    site: Site, item_type: str, payload: object, key: str | None, deliver_at: int | None
) -> list[ItemRecord]:
    """The item as queued; none if one with that key is waiting already."""
    item_type = checked_type(item_type)
    key = None if key is None else checked_name("key", key)
    new = NewWorkItem(payloads.dump(payload, "payload"), key, deliver_at)
    with site.writable_store().write() as tx:
        item = ItemRecord(
            0, item_type, key, ItemState.WAITING.value, tx.now, deliver_at, 0, None, new.payload
        )
        return [item._replace(id=added) for added in work.add(tx, item_type, [new])]


def listing(site: Site, item_type: str | None, *, set_aside: bool, limit: int | None) -> list[ItemRecord]:
    """Those set aside, then the rest, oldest first."""
    with site.store.read() as tx:
        return work.listing(tx, item_type and type_key(item_type), set_aside=set_aside, limit=limit)


def counts(site: Site) -> dict[str, dict[str, int]]:
    """For each type, how many items are in each of STATES."""
    with site.store.read() as tx:
        return {
            name: {state: sum(depth.get(each, 0) for each in among) for state, among in STATES.items()}
            for name, depth in work.depths(tx).items()
        }


def set_aside_count(site: Site, item_type: str) -> int:
    with site.store.read() as tx:
        return work.count_in(tx, type_key(item_type), STATES["set_aside"], None)[0]


def page(site: Site, item_type: str, state: str, *, after: int, limit: int, longest: int) -> list[ItemRecord]:
    """Oldest first, from above the id `after`, with payloads cut to `longest` characters."""
    with site.store.read() as tx:
        found = browsing.items(
            tx, type_key(item_type), STATES[state], after=after, limit=limit, longest=longest
        )
    return [item._replace(payload=payloads.as_json(item.payload)) for item in found]


def one(site: Site, item_id: int) -> WholeItem:
    with site.store.read() as tx:
        if (found := browsing.item(tx, item_id)) is None:
            raise UnknownItemError(
                f"There is no work item {item_id}. An item is deleted once it is done or dropped."
            )
        item, job = found
        state = next(name for name, among in STATES.items() if item.state in among)
        item = item._replace(payload=payloads.as_json(item.payload))
        return WholeItem(item, state, history.get(tx, job) if job else None)


def consumers(site: Site, item_type: str) -> list[Schedule]:
    """The schedules that take items of this type, whether or not they can run."""
    return list(site.listing.index.consumers.get(type_key(item_type), {}).values())


def mend(
    site: Site, action: Literal["retry", "drop"], item_type: str | None, ids: Collection[int] | None, who: str
) -> int:
    """Retry or drop the listed items or, without a list, those set aside. Returns how many there were."""
    change = work.retry if action == "retry" else work.drop
    with site.writable_store().write() as tx:
        types = ", ".join(browsing.item_types(tx, ids)) if ids else item_type
        count = change(tx, item_type and type_key(item_type), ids)
        if count:
            which = f"item {', '.join(map(str, ids))}" if ids else f"all {count:,} set aside"
            target = f"{types or 'every type'}: {which}"
            audit.add(tx, who, f"{action} work items", target)
    return count


def waiting(site: Site, item_type: str, last: int | None = None) -> tuple[int, int]:
    """How many wait, up to the id `last`, and the highest id among them."""
    with site.store.read() as tx:
        return work.count_in(tx, type_key(item_type), STATES["waiting"], last)


def drop_waiting(site: Site, item_type: str, last: int, who: str) -> int:
    """Drop those that wait, up to the id `last`. Returns how many there were."""
    with site.writable_store().write() as tx:
        if count := work.drop_in(tx, type_key(item_type), STATES["waiting"], last):
            audit.add(tx, who, _DROP, f"{type_key(item_type)}: all {count:,} waiting")
    return count


def drop_since(site: Site, item_id: int, item_type: str, seen: int) -> AuditEntry | None:
    """The audit's entry that may have dropped this item, among those after the id `seen`."""
    with site.store.read() as tx:
        drops = audit.after(tx, seen, _DROP)
    for act in drops:
        types, _, which = act.target.rpartition(": ")
        if which.startswith("item "):
            if str(item_id) in which.removeprefix("item ").split(", "):
                return act
        elif types == "every type" or type_key(types) == type_key(item_type):
            return act
    return None


def unserved(site: Site, types: Collection[str]) -> list[str]:
    """The types among these that no schedule takes. Only files are read, since a saved schedule takes none."""
    schedules = site.read_files().schedules.values()
    return sorted(set(types) - {type_key(each.work_item_type) for each in schedules if each.work_item_type})


def as_json(item: ItemRecord) -> dict[str, object]:
    return item._asdict() | {
        "added": clock.iso(item.added),
        "deliver_at": clock.iso(item.deliver_at),
        "payload": json.loads(payloads.as_json(item.payload)),
    }
