"""Asking for a one-off job."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from typing import Any

from tasktree import specs
from tasktree.api import payloads
from tasktree.errors import TasktreeError
from tasktree.notify.recipients import check_recipient
from tasktree.recurrence import parse_duration
from tasktree.settings import Settings
from tasktree.settings.kinds import parse_size
from tasktree.store import policy
from tasktree.store.records import NewJob, Source, one_off_series
from tasktree.tasks.priority import Priority

_LONGEST_NAME = 200
_LONGEST_WAIT = 100 * 366 * 86400


class UsageError(TasktreeError, ValueError):
    """An argument of the Python API that cannot be used."""


@dataclass(frozen=True)
class JobOptions:
    """A one-off job. A duration is seconds, a timedelta, or text such as "5m"."""

    name: str
    """Jobs of one name run one after another."""
    category: str = "job"
    site: str | None = None
    type: str = ""
    """A class or module, written as in a command item."""
    method: str | None = None
    parameters: Sequence[Any] | Mapping[str, Any] = ()
    """The method's arguments, as JSON: a list goes by position, a dict by name."""
    _: KW_ONLY
    priority: Priority | str = Priority.NORMAL
    start_at: datetime | None = None
    """An aware time before which it does not start."""
    timeout: float | timedelta | str | None = None
    retries: int = 0
    retry_delay: float | timedelta | str = 10
    mutex: str | None = None
    pool: str | None = None
    """One of the config's `pools`."""
    memory_limit: int | str | None = None
    """Bytes, or text such as "2G"."""
    notify: str | Sequence[str] = ()
    """Addresses, or names from the config, to tell when it ends."""
    notify_on: Sequence[str] = ("success", "failure")
    properties: Mapping[str, Any] = field(default_factory=dict)

    def to_job(self, settings: Settings, now: float) -> NewJob:
        """The job to store. Everything that can be refused is refused here, in the caller's process."""
        if not isinstance(self.parameters, list | tuple | Mapping):
            raise UsageError(
                f"parameters is {self.parameters!r}; give a list, or a dict of keyword arguments."
            )
        by_name = isinstance(self.parameters, Mapping)
        parameters = dict(self.parameters) if isinstance(self.parameters, Mapping) else self.parameters
        given = json.loads(payloads.dump(parameters, "parameters"))
        spec = specs.OneOffSpec(
            type=checked_name("type", self.type),
            method=self.method and checked_name("method", self.method),
            arguments=[] if by_name else given,
            keywords=given if by_name else {},
            properties=json.loads(payloads.dump(dict(self.properties or {}), "properties")),
        )
        if not isinstance(self.priority, str) and self.priority not in list(Priority):
            raise UsageError(f"priority is {self.priority!r}; give a Priority, such as Priority.HIGHEST.")
        priority = Priority.parse(self.priority) if isinstance(self.priority, str) else self.priority
        return NewJob(
            series=one_off_series(checked_name("name", self.name)),
            slot="",
            name=self.name,
            category=checked_name("category", self.category),
            site=self.site and checked_name("site", self.site),
            schedule=None,
            database=None,
            source=Source.API,
            priority=int(priority),
            sync=False,
            serial=True,
            mutex=checked_name("mutex", self.mutex).strip().casefold() if self.mutex else None,
            pool=self._pool(settings),
            pinned=None,
            policy=policy.dump(self._policy(settings)),
            due=None,
            previous=None,
            ready_at=now if self.start_at is None else max(now, moment_of("start_at", self.start_at)),
            spec=specs.dump(spec),
        )

    def _pool(self, settings: Settings) -> str | None:
        name = checked_name("pool", self.pool).strip().casefold() if self.pool else None
        if name and name not in settings.pools:
            raise UsageError(f"pool is {self.pool!r}; declare it in the config, as `pools: {{{name}: 3}}`.")
        return name

    def _memory_limit(self) -> int | None:
        limit = (
            parse_size(self.memory_limit) if isinstance(self.memory_limit, str) else self.memory_limit or 0
        )
        if not isinstance(limit, int) or limit < 0:
            raise UsageError(
                f'memory_limit is {self.memory_limit!r:.80}; give bytes, or a text such as "2G".'
            )
        return limit or None

    def _policy(self, settings: Settings) -> policy.Policy:
        notify, notify_on = _texts(self.notify), _texts(self.notify_on)
        for recipient in notify:
            check_recipient(recipient, settings)
        if not set(notify_on) <= {"success", "failure"}:
            raise UsageError(f'notify_on is {self.notify_on!r}; use "success", "failure" or both.')
        if not isinstance(self.retries, int) or self.retries < 0:
            raise UsageError(f"retries is {self.retries!r}; give a whole number from 0 up.")
        return policy.Policy(
            timeout=_seconds("timeout", self.timeout or 0) or None,
            retries=self.retries,
            retry_delay=_seconds("retry_delay", self.retry_delay),
            notify=notify,
            notify_on=notify_on if notify else (),
            memory_limit=self._memory_limit(),
            type=self.type,
            method=self.method,
        )


def checked_name(what: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > _LONGEST_NAME:
        raise UsageError(f"{what} is {value!r:.80}; give a text of 1 to {_LONGEST_NAME} characters.")
    return value


def moment_of(what: str, value: object) -> float:
    if not isinstance(value, datetime) or value.utcoffset() is None:
        raise UsageError(f"{what} is {value!r}; give a datetime with a time zone, such as datetime.now(UTC).")
    if not 1 < value.year < 9999:
        raise UsageError(f"{what} is {value.isoformat()}; give a time in the years 2 to 9998.")
    return value.timestamp()


def _texts(value: str | Sequence[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


def _seconds(what: str, value: object) -> float:
    if isinstance(value, str):
        return parse_duration(value)
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if not isinstance(seconds, int | float) or not 0 <= seconds <= _LONGEST_WAIT:
        raise UsageError(
            f'{what} is {value!r:.80}; give seconds, a timedelta or a text such as "5m", up to 100 years.'
        )
    return seconds
