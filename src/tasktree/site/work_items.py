"""The queue of work items, as a person tends it."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Literal

from tasktree import clock
from tasktree.api import payloads
from tasktree.api.options import checked_name
from tasktree.api.work_queue import checked_type
from tasktree.scheduling.work_types import type_key
from tasktree.site.core import Site
from tasktree.store import audit, browsing, work
from tasktree.store.work import ItemRecord, NewItem


def add(
    site: Site, item_type: str, payload: object, key: str | None, deliver_at: int | None
) -> list[ItemRecord]:
    """The item as queued; none if one with that key is waiting already."""
    item_type = checked_type(item_type)
    key = None if key is None else checked_name("key", key)
    new = NewItem(payloads.dump(payload, "payload"), key, deliver_at)
    with site.writable_store().write() as tx:
        return [
            ItemRecord(
                added, item_type, key, work.ItemState.WAITING.value, tx.now, deliver_at, 0, None, new.payload
            )
            for added in work.add(tx, item_type, [new])
        ]


def listing(site: Site, item_type: str | None, *, set_aside: bool, limit: int | None) -> list[ItemRecord]:
    """Those set aside, then the rest, oldest first."""
    with site.store.read() as tx:
        return work.listing(tx, item_type and type_key(item_type), set_aside=set_aside, limit=limit)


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


def unserved(site: Site, types: Collection[str]) -> list[str]:
    """The types among these that no schedule takes."""
    schedules = site.catalog.schedules.values()
    return sorted(set(types) - {type_key(each.work_item_type) for each in schedules if each.work_item_type})


def as_json(item: ItemRecord) -> dict[str, object]:
    return item._asdict() | {
        "added": clock.iso(item.added),
        "deliver_at": clock.iso(item.deliver_at),
        "payload": json.loads(item.payload),
    }
