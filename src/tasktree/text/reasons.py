"""Why a job ended as it did, and what it waited for: a code with its facts, and the words made from them."""

from __future__ import annotations

import enum
import json
from typing import Any, NamedTuple, Self


class Code(enum.StrEnum):
    """Each has the value that is stored, and then its words, into which the facts are filled."""

    words: str

    def __new__(cls, value: str, words: str = "") -> Self:
        code = str.__new__(cls, value)
        code._value_, code.words = value, words
        return code

    # Why an occurrence was skipped.
    MISSED = "missed", "missed: it was not dealt with in time"
    HOLIDAY = "holiday", "holiday"
    DISABLED = "disabled", "disabled"
    NO_WORK = "no_work", "no work items were waiting"
    OVERLAP = "overlap", "overlap: an earlier job was still queued"
    SERVER_GONE = "server_gone", "its server, {server}, is gone"
    SERVER_DRAINED = "server_drained", "its server, {server}, was drained"
    UPSTREAM = "upstream"  # See `_upstream_words`.
    CHAIN_BROKEN = "chain_broken", "its schedule became invalid while it waited. {problem}"
    STEP_REMOVED = "step_removed", "its file was gone when its wait ended"
    PRUNED = "pruned", "older runs that were owed, of which only the count is kept"
    # Why a job was cancelled.
    CANCELLED = "cancelled", "cancelled by {who}"
    REPLACED = "replaced", "replaced by a later occurrence"
    SAME_KEY = "same_key", "replaced by another job with its key"
    EXPIRED = "expired", "expired: it had not begun {seconds:.10g} s after its time"
    SCHEDULE_DISABLED = "schedule_disabled", "its schedule was disabled"
    SCHEDULE_REMOVED = "schedule_removed", "its schedule was removed while its server was away"
    FEATURE_OFF = "feature_off", "the feature {feature} was deactivated"
    # Why an attempt failed or was interrupted.
    ERROR = "error", "{text}"
    WORKER_DIED = "worker_died", "its worker {how}"
    TERMINATED = "terminated", "its worker was sent SIGTERM"
    TIMEOUT = "timeout", "it ran longer than its timeout of {seconds:g} s"
    MEMORY_LIMIT = "memory_limit", "it used more than its memory limit of {limit}"
    LEASE_LAPSED = (
        "lease_lapsed",
        "its server's lease ran out, so it was ended before another server could start it",
    )
    AGENT_STOPPED = "agent_stopped", "its agent was stopped"
    GRACE_PERIOD_OVER = "grace_period_over", "its agent was stopped, and the grace period ran out"
    AGENT_FAILED = "agent_failed", "its agent failed"
    AGENT_DIED = "agent_died", "its agent on {server} (process {pid}) died"
    AGENT_LOST = "agent_lost", "its agent on {server} (process {pid}) died or was cut off"
    RESTORED = "restored", "the store was restored from a backup made while it ran, so its end is not known"
    RETRY = "retry", "attempt {attempt} {outcome}: {cause}"
    RETRY_BY_HAND = "retry_by_hand", "{who} asked for a further attempt"
    # What a job waits or waited for.
    AFTER = "after", "it waits for {names}"
    NO_AGENT = "no_agent", "an agent on {server}"
    DRAINED = "drained", "the server {server}, which was drained"
    STORE_AWAY = "store_away", "the store, which could not be used"
    SERVER = "server", "the server {server}"
    TASK = "task", "{what}"
    ITSELF = "itself", "its own earlier jobs"
    MUTEX = "mutex", "the mutex {mutex}"
    POOL = "pool", "a place in the pool {pool}"
    SYNC = "sync", "other sync jobs"
    WORKER = "worker", "a free worker"


SWITCHED_OFF = frozenset({Code.SCHEDULE_DISABLED, Code.FEATURE_OFF})
"""Cancellations that let a job finish if it has begun."""

MISSED_BECAUSE = {
    "no_agent": "no agent was running",
    "stopping": "the agent was stopping",
    "invalid": "its file was invalid",
    "removed": "its file was absent",
    "not_loaded": "no agent had loaded its file yet",
    "head": "the file of a schedule before it was invalid or absent",
    "held_up": "the agent was held up: the machine slept, its clock jumped, or the store was away",
}
"""The words for each entry of a miss's fact `why`."""

_WORDS_NAMING_A_JOB = {
    Code.OVERLAP: "overlap: job {job} was still {state}",
    Code.ITSELF: "its own earlier job {job}",
    Code.MUTEX: "the mutex {mutex}, held by job {job} ({name})",
    Code.POOL: "a place in the pool {pool}, used by job {job} ({name})",
    Code.SYNC: "sync job {job} ({name})",
    Code.WORKER: "a free worker, with job {job} ({name}) among those running",
}
_UPSTREAM_STATES = {
    "failed": "failed",
    "timed_out": "timed out",
    "cancelled": "was cancelled",
    "interrupted": "was interrupted",
    "skipped": "was skipped",
    "disabled": "is disabled",
    "invalid": "is invalid",
    "removed": "was removed",
    "put_off": "missed its run, and makes up for it only on its next allowed day",
    "no_job": "has no job for this run",
}


class Reason(NamedTuple):
    code: Code
    facts: dict[str, Any]
    """JSON values. `job` is the handle of another job, and `name` is that job's name."""

    def __str__(self) -> str:
        """For a wait, the words follow "it waited for"."""
        facts = self.facts
        if self.code is Code.UPSTREAM:
            return _upstream_words(facts)
        if self.code is Code.MISSED and "together" in facts:
            return "missed: a later run's wait ended at the same time"
        if self.code is Code.MISSED and "why" in facts:
            return "missed: " + ", and later ".join(MISSED_BECAUSE[each] for each in facts["why"])
        if self.code is Code.OVERLAP and "displaced" in facts:
            return "overlap: a later run took its place behind a backfill or a catch-up"
        if self.code is Code.AFTER:
            facts = {"names": " and ".join(facts["names"])}
        elif self.code is Code.RETRY:
            facts = facts | {"cause": load(facts["cause"])}
        elif self.code is Code.MEMORY_LIMIT:
            facts = {"limit": _size(facts["bytes"])}
        return (_WORDS_NAMING_A_JOB[self.code] if "job" in facts else self.code.words).format_map(facts)

    def dump(self) -> str:
        return _encode({"code": self.code, **self.facts})


class Wait(NamedTuple):
    reason: Reason
    seconds: float


def of(code: Code, **facts: Any) -> Reason:
    return Reason(code, facts)


def load(text: str) -> Reason:
    return _from_json(json.loads(text))


def first_cause(reason: Reason) -> Reason:
    """The reason itself or, for a step that was skipped after a skipped step, the reason for the first skip."""
    while reason.code is Code.UPSTREAM and "cause" in reason.facts:
        reason = load(reason.facts["cause"])
    return reason


def dump_waits(waits: list[Wait]) -> str | None:
    entries = [{"code": code, "seconds": round(seconds, 1), **facts} for (code, facts), seconds in waits]
    return _encode(entries) if entries else None


def load_waits(text: str | None) -> list[Wait]:
    """The longest first."""
    return [Wait(seconds=each.pop("seconds"), reason=_from_json(each)) for each in json.loads(text or "[]")]


def _upstream_words(facts: dict[str, Any]) -> str:
    words = f"{facts['upstream']} {_UPSTREAM_STATES[facts['state']]}"
    if "cause" in facts:
        cause = load(facts["cause"])
        return f"{words}, because {cause}" if cause.code is Code.UPSTREAM else f"{words} ({cause})"
    return f"{words} (job {facts['job']})" if "job" in facts else words


def _from_json(facts: dict[str, Any]) -> Reason:
    return Reason(Code(facts.pop("code")), facts)


def _encode(value: object) -> str:
    # Letters are not escaped, so that the text of an error can be searched for. A lone surrogate has to be.
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace").decode()


def _size(count: int) -> str:
    """As it is written in `Memory limit`."""
    unit, size = next((unit, 1024**power) for power, unit in _UNITS if count >= 1024**power or not power)
    return f"{count / size:.4g}{unit}"


_UNITS = (3, "G"), (2, "M"), (1, "K"), (0, " bytes")
