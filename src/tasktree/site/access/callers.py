"""Starting jobs, adding work items and saving schedules on behalf of a program that calls over HTTP."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from tasktree.api.arguments import UsageError, seconds_of
from tasktree.api.manager import JobManager
from tasktree.api.options import JobOptions
from tasktree.api.work_queue import checked_type, new_items
from tasktree.content.formats.literals import packed
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.scheduling.site_store import store_of
from tasktree.settings import Settings
from tasktree.site.tree.checking import ParameterCheck
from tasktree.site.tree.saving import ScheduleManager
from tasktree.store import work
from tasktree.store.active import inbox
from tasktree.store.database import LONGEST_CALL, StoreError
from tasktree.store.operating import audit, logins
from tasktree.store.operating.logins import TokenRecord
from tasktree.store.records import handle_of, id_of
from tasktree.text.timewords import counted

__all__ = ["Callers", "UsageError"]

_ABANDONED_AFTER = 2 * LONGEST_CALL
"""An Idempotency-Key that has had no job for this many seconds was reserved by a server that died."""


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


class _JsonJobs(JobManager):
    """JSON has no date or enum, so its parameters are converted by their annotations, as those of `run --with` are."""

    def _requests(self, many: list[JobOptions]) -> list[inbox.StartRequest]:
        return [
            new._replace(job=new.job._replace(overrides=json.dumps(packed(given.parameters))))
            if given.parameters
            else new
            for new, given in zip(super()._requests(many), many, strict=True)
        ]


class Callers:
    """Safe to share between threads. None of its writes takes the site's lock."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.schedules = ScheduleManager(settings)
        self.parameters = ParameterCheck()
        self._jobs = _JsonJobs(settings)
        self._store = store_of(settings)
        self._store.limit_waits()

    def start(
        self,
        task: Callable[[], str],
        options: dict[str, Any],
        who: str,
        token: TokenRecord | None,
        idempotency_key: str | None,
    ) -> str:
        """Start a job and return its handle.

        `task` gives the task's name or raises; a repeated request does not call it.
        """
        request = None
        if idempotency_key is not None:
            request = _digest(token and token.name, idempotency_key)
            first, age = self._reserve(request)
            if first:
                return handle_of(first)
            # Should this server die before it has noted the job, the next attempt finds that job by its key.
            if age:
                options["unique_for"] = max(age + 1, seconds_of("unique_for", options["unique_for"] or 0))
            if options["key"] is None and (age or options["unique_for"] is None):
                options["key"] = f"request {request[:32]}"
        try:
            job = self._jobs.start(task(), **options)
        except TasktreeError as error:
            if request and not isinstance(error, StoreError):
                with self._store.write_unlocked() as tx:
                    logins.release_request(tx, request)
            raise
        number = id_of(job.handle) or 0
        with self._store.write_unlocked() as tx:
            if request:
                logins.answer_request(tx, request, number)
            if token:
                logins.note_started(tx, token.name, number)
            audit.add(tx, who, "start", f"{job.name} (job {job.handle})")
        return job.handle

    def add_work(
        self,
        items: Sequence[tuple[str, object, str | int | None, datetime | None]],
        who: str,
        token: TokenRecord | None,
        idempotency_key: str | None,
    ) -> list[int | None]:
        """Add all items or none, each given as type, payload, key and time.

        Returns ids, with None where the key waited. A repeated request gets the first one's ids.
        """
        new = [
            (checked_type(item_type), new_items([payload], moment, [None if key is None else str(key)]))
            for item_type, payload, key, moment in items
        ]
        request = idempotency_key and _digest(token and token.name, idempotency_key, "work")
        with self._store.write_unlocked() as tx:
            if request and not logins.reserve_request(tx, request, logins.REQUESTS_KEPT)[0]:
                first = logins.added_work(tx, request)
                if first.digest != _digest(new):
                    raise UsageError("That Idempotency-Key was used for other items. Nothing was added.")
                return first.ids
            ids = [next(iter(work.add(tx, item_type, item)), None) for item_type, item in new]
            if request:
                logins.note_added_work(tx, request, logins.AddedWork(_digest(new), ids))
            if count := len(list(filter(None, ids))):
                types = ", ".join(sorted({item_type for item_type, _ in new})[:10])
                audit.add(tx, who, "add work", f"{counted(count, 'work item')}: {types}")
        return ids

    def close(self) -> None:
        for each in (self.schedules, self.parameters, self._jobs, self._store):
            each.close()

    def _reserve(self, request: str) -> tuple[int | None, float]:
        """Reserve an Idempotency-Key, waiting while another request with the same key is under way.

        Returns the job that an earlier request started, if any, and the seconds since the key was first reserved.
        """
        deadline = clock.monotonic() + 2 * _ABANDONED_AFTER
        while clock.monotonic() < deadline:
            with self._store.write_unlocked() as tx:
                is_ours, job, since = logins.reserve_request(tx, request, _ABANDONED_AFTER)
            if is_ours or job:
                return job, tx.now - since
            time.sleep(0.05)
        raise TasktreeError(
            "A request with that Idempotency-Key is still at work; send it again in a moment."
        )
