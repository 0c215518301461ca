"""The part of a job that the agent acts on. It is stored as JSON that leaves out the defaults."""

from __future__ import annotations

import functools
import json
from typing import Any, NamedTuple

_LONGEST_BACKOFF = 86400
_ASKED_RETRIES = 10
"""How often a job without `Retries` may raise `Retry`."""


class StepRules(NamedTuple):
    """For a schedule with `After`, what decides whether a job runs once its wait is over."""

    overlap: str
    catch_up: str
    work: str | None
    """The type of its work items."""


class Policy(NamedTuple):
    timeout: float | None = None
    retries: int = 0
    retry_delay: float = 10
    notify: tuple[str, ...] = ()
    notify_on: tuple[str, ...] = ()
    log_activity: bool = True
    step: StepRules | None = None
    memory_limit: int | None = None
    type: str = ""
    method: str | None = None
    """With `type`, this tells which worker may take the job, without reading its spec."""
    takes_work: bool = False
    on_arrival: bool = False
    concurrency: int = 1
    delays_items: bool = False
    """Whether a work item that failed waits as a retry does."""
    own_work: bool = False
    """Whether each occurrence has work of its own, as with `Catch up: all`, so that no later run covers it."""
    most_at_once: int | None = None
    """The `Concurrency` of a task, for the jobs that code starts."""
    job_notify: tuple[str, ...] = ()
    job_notify_on: tuple[str, ...] = ()
    """The options `notify` and `notify_on` of a job that code started by its task. `notify` has the task's own."""
    retry_on: tuple[str, ...] = ()
    max_retry_delay: float | None = None
    unique_for: float | None = None
    finish_by: tuple[int, bool, str] | None = None
    """Its schedule's `Finish by` and the name of its time zone, so that a later edit does not change `report`."""

    def retries_after(self, attempt: int, *, was_asked: bool = False) -> bool:
        """Whether a further attempt is left. `was_asked` is for a job that raised `Retry`."""
        return attempt <= (self.retries or (_ASKED_RETRIES if was_asked else 0))

    def delay_after(self, attempt: int) -> float:
        """The wait before the next attempt. It doubles, up to `max_retry_delay` or else a day."""
        most = self.max_retry_delay or max(self.retry_delay, _LONGEST_BACKOFF)
        return min(self.retry_delay * 2.0 ** min(attempt - 1, 64), most)


@functools.lru_cache(maxsize=1024)
def dump(policy: Policy) -> str:
    given = {name: value for name, value in policy._asdict().items() if value != Policy._field_defaults[name]}
    return json.dumps(given, separators=(",", ":"))


@functools.lru_cache(maxsize=1024)
def load(text: str) -> Policy:
    pairs = json.loads(text).items()
    given: dict[str, Any] = {name: tuple(value) if type(value) is list else value for name, value in pairs}
    policy = Policy(**given)
    return policy._replace(step=policy.step and StepRules(*policy.step))
