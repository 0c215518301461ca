"""Which jobs may share a worker process, and which may be sent to it together."""

from __future__ import annotations

import functools
from collections.abc import Hashable

from tasktree.store import policy
from tasktree.store.records import JobRecord


def kind_of(job: JobRecord) -> Hashable:
    """Only jobs of one kind ever share a process."""
    return _code_of(job.policy), job.priority


def batch_key(job: JobRecord) -> Hashable:
    """Equal for jobs that may be in one batch. None for a job with a limit of any kind, which is watched alone."""
    return None if job.mutex or job.pool else _batch_key(job.policy, job.priority, job.sync)


@functools.lru_cache(maxsize=1024)
def _batch_key(stored_policy: str, priority: int, sync: bool) -> Hashable:
    rules = policy.load(stored_policy)
    # A step is sent alone, since its message holds the results of other jobs and may be large.
    is_alone = rules.timeout or rules.takes_work or rules.memory_limit or rules.step
    return None if is_alone else (_code_of(stored_policy), priority, bool(sync))


def _code_of(stored_policy: str) -> Hashable:
    rules = policy.load(stored_policy)
    return rules.type, rules.method, rules.memory_limit
