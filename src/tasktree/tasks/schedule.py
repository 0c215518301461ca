"""A schedule as the agent needs it, whether it came from an item, a SiteCron job, a plain agent or a function."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

from msgspec import Struct

from tasktree.content import internals
from tasktree.content.item import SAVED, Item, Value
from tasktree.errors import Problem
from tasktree.planner import Timing
from tasktree.recurrence import FinishBy
from tasktree.settings.policies import OCCASIONS
from tasktree.settings.policies import Lock as Lock
from tasktree.store.saved_schedules import SavedRow
from tasktree.tasks.parameters import Parameters
from tasktree.tasks.priority import Priority

NOTIFY_ON = frozenset(OCCASIONS) - {"success"}


class Upstream(NamedTuple):
    name: str  # As typed in `After`.
    key: str


class Chain(NamedTuple):
    """What a schedule's `After` means in its site."""

    upstream: tuple[Upstream, ...]
    heads: tuple[str, ...]
    """The keys of the schedules whose due times it takes. Empty if it has a Schedule of its own."""


class Schedule(Struct, kw_only=True):
    """Treat it as immutable. One with an `error` must not run, but has every field that could be read."""

    key: str
    kind: Literal["item", "sitecron", "agent", "function"]
    path: str
    name: str
    title: str
    database: str  # For a plain agent, the default database.
    timing: Timing
    zone: ZoneInfo
    id: str | None = None
    item: Item | None = None
    config_file: Path | None = None  # For a plain agent.
    saved: SavedRow | None = None  # For one that code has saved.
    category: str = "schedule"
    text: str | None = None
    command: Item | None = None
    type: str = ""  # As typed: neither looked up in `types` nor imported.
    method: str | None = None
    owns_command: bool = False  # It has its own Type, Program or Shell, and `command` is its own item.
    # The command's `Parameters` and then the schedule's own, or a plain agent's.
    parameters: tuple[Parameters, ...] = ()
    items: Value = ""
    is_async: bool = False
    auto_remove: bool = False
    enabled: bool = True
    only_in: tuple[str, ...] = ()  # Casefolded.
    for_other_environment: bool = False  # `Only in` leaves out this site's environment, so `enabled` is off.
    priority: Priority = Priority.NORMAL
    timeout: int | None = None
    expires: int | None = None  # `Expires`: the seconds within which each job must begin.
    stuck_after: int | None = None  # None: worked out from its history. Zero: never stuck.
    finish_by: FinishBy | None = None
    memory_limit: int | None = None  # Bytes.
    retries: int = 0
    retry_delay: int = 10
    max_retry_delay: int | None = None
    retry_on: tuple[str, ...] = ()  # The names of exceptions, not imported.
    properties: dict[str, Any] = {}
    notify: tuple[str, ...] = ()
    notify_on: frozenset[str] = NOTIFY_ON
    lock: Lock = Lock.JOB
    server: str | None = None
    mutex: str | None = None
    pool: str | None = None  # Casefolded.
    after: tuple[str, ...] = ()  # Names of schedules, as typed.
    chain: Chain | None = None  # Set by the catalog, for a schedule with `after`.
    work_item_type: str | None = None
    on_arrival: bool = False  # Work items start it, and it has no recurrence.
    concurrency: int = 1  # How many jobs share its work items.
    most_at_once: int | None = None  # `Concurrency`, as a limit on the jobs that code starts.
    delays_items: bool = False  # A work item that failed waits for `Retry delay`, not just for the next job.
    log_activity: bool = True
    writes_last_run: bool = False
    problems: tuple[Problem, ...] = ()

    def __repr__(self) -> str:
        """Without the parameters, which may hold secrets."""
        return f"<Schedule {self.key}>"

    @property
    def file(self) -> Path | None:
        return self.item.file if self.item is not None else self.config_file

    @property
    def source(self) -> str:
        """Where it is defined: `file`, `feature`, `config`, `saved` or `function`."""
        if self.item is None:
            return "function" if self.kind == "function" else "config"
        return "saved" if self.saved else "file" if internals.is_writable(self.item) else "feature"

    @property
    def typed_name(self) -> str:
        """What to type for it in a command. Each customer's saved schedule may have the same name."""
        return self.saved.path if self.saved else self.name

    @property
    def label(self) -> str:
        """What a message to operators calls it."""
        if not self.saved or self.saved.path == self.name:
            return self.title
        return self.saved.path if self.title == self.name else f"{self.title} ({self.saved.path})"

    @property
    def subject(self) -> str:
        """The subject of a sentence such as "its file is invalid". A saved schedule has no file."""
        return "it" if self.saved else "its file"

    @property
    def upstream(self) -> tuple[Upstream, ...]:
        """The schedules that its `After` names."""
        return self.chain.upstream if self.chain else ()

    @property
    def upstream_keys(self) -> list[str]:
        return [each.key for each in self.upstream]

    @property
    def follows(self) -> bool:
        """Whether it takes its due times from the schedules that it runs after."""
        return self.chain is not None and bool(self.chain.heads)

    @property
    def heads(self) -> tuple[str, ...]:
        """The keys of the schedules that decide when it is due: its own, unless it follows others."""
        return (self.chain and self.chain.heads) or (self.key,)

    @property
    def error(self) -> Problem | None:
        for problem in self.problems:
            if problem.severity == "error":
                return problem
        return None

    def has_expired(self, now: float) -> bool:
        end = self.timing.recurrence and self.timing.recurrence.expires_at()
        return end is not None and end <= now

    def lags(self, last_run: int) -> bool:
        """Whether its file's `Last run` is empty or earlier than this."""
        return self.timing.file_last_run is None or self.timing.file_last_run < last_run

    @property
    def digest(self) -> str:
        """A digest of its fields without `Last run`, which stays the same after a move or a renaming.

        A saved schedule never moves, so its digest is equal to no other's.
        """
        if self.saved:
            return SAVED + hashlib.sha256(f"{self.key} {self.saved.fields}".encode()).hexdigest()[:32]
        if self.item is not None:
            return internals.digest(self.item)
        said = json.dumps([self.type, self.method, self.text, *self.parameters], sort_keys=True)
        return hashlib.sha256(said.encode()).hexdigest()[:32]
