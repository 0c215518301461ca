"""Adding work items from any Python process."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from datetime import datetime

from tasktree.api import payloads
from tasktree.api.arguments import UsageError, checked_name, moment_of
from tasktree.api.client import Client
from tasktree.api.connections import of_this_task
from tasktree.scheduling.work_types import type_key
from tasktree.store import work
from tasktree.store.database import StoreError


class WorkQueue(Client):
    """The work items of one site. They are on disk when a call returns."""

    def add(
        self,
        type: str,
        payload: object = None,
        *,
        deliver_at: datetime | None = None,
        key: str | None = None,
        connection: object = None,
    ) -> int | None:
        """Queue an item and return its id, or None if one of this type with the same `key` is waiting.

        With a `connection`, the item is committed with that one's transaction, and replaces one that has its key.
        """
        return self._add(type, payload, deliver_at, key, connection, None)

    async def add_async(
        self,
        type: str,
        payload: object = None,
        *,
        deliver_at: datetime | None = None,
        key: str | None = None,
        connection: object = None,
    ) -> int | None:
        """As `add`, without blocking the event loop. If it is cancelled, the item may be added all the same."""
        loop, connection = asyncio.get_running_loop(), of_this_task(connection)
        return await asyncio.to_thread(self._add, type, payload, deliver_at, key, connection, loop)

    def _add(
        self,
        item_type: str,
        payload: object,
        deliver_at: datetime | None,
        key: str | None,
        connection: object,
        loop: asyncio.AbstractEventLoop | None,
    ) -> int | None:
        moment = None if deliver_at is None else moment_of("deliver_at", deliver_at)
        item = work.NewWorkItem(payloads.dump(payload, "payload"), _checked_key(key), moment)
        try:
            if send := self._sender(connection, loop):
                return work.add_in_transaction(send, checked_type(item_type), item)
            return work.add_one(self._store, checked_type(item_type), item)
        except StoreError as error:
            raise error.with_outcome("The item") from None

    def add_many(
        self,
        type: str,
        payloads: Iterable[object],
        *,
        deliver_at: datetime | None = None,
        keys: Iterable[str | None] | None = None,
    ) -> list[int]:
        """Queue all of the items or none, in one commit, and return the ids of those that were added."""
        items, stored_type = new_items(payloads, deliver_at, keys), checked_type(type)
        try:
            with self._store.write_unlocked() as tx:
                return work.add(tx, stored_type, items)
        except StoreError as error:
            raise error.with_outcome("The list of items") from None


def _checked_key(key: object) -> str | None:
    return None if key is None else checked_name("key", str(key))


def checked_type(item_type: object) -> str:
    return type_key(checked_name("type", str(item_type)))


def new_items(
    values: Iterable[object], deliver_at: datetime | None, keys: Iterable[str | None] | None
) -> list[work.NewWorkItem]:
    if isinstance(values, str | bytes | dict):
        raise UsageError("add_many takes a list of payloads; for a single one use add.")
    moment = None if deliver_at is None else moment_of("deliver_at", deliver_at)
    texts = [payloads.dump(value, "payload") for value in values]
    names = [None] * len(texts) if keys is None else list(map(_checked_key, keys))
    if len(names) != len(texts):
        raise UsageError(
            f"There are {len(names)} keys for {len(texts)} payloads; give one for each, or None."
        )
    return [work.NewWorkItem(text, key, moment) for text, key in zip(texts, names, strict=True)]
