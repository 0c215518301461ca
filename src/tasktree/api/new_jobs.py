"""From JobOptions to the jobs to store. All that can be refused is refused here, in the caller's process."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter, is_
from typing import Any

from tasktree import specs
from tasktree.api import payloads
from tasktree.api.arguments import UsageError, checked_name, moment_of, seconds_of
from tasktree.api.options import JobOptions
from tasktree.api.type_names import type_name
from tasktree.errors import TasktreeError
from tasktree.notify.recipients import check_recipient
from tasktree.settings import Settings
from tasktree.settings.kinds import parse_size
from tasktree.store import policy
from tasktree.store.records import NewJob, Source, one_off_series
from tasktree.tasks.priority import Priority

_POLICY_OPTIONS = attrgetter(
    "type", "method", "timeout", "retries", "retry_delay", "memory_limit", "notify", "notify_on"
)


def new_jobs(many: Iterable[JobOptions], settings: Settings) -> list[NewJob]:
    """A job that has no `start_at` is ready at 0: the caller sets the store's time."""
    jobs: list[NewJob] = []
    known: tuple[Any, ...] = ()
    for options in many:
        if not isinstance(options, JobOptions):
            raise UsageError(f'Cannot start {options!r:.80}; give JobOptions("a name", type=function).')
        try:
            # Most of a long list shares its policy with the job before. A list may have been changed since.
            given = _POLICY_OPTIONS(options)
            if not (known and all(map(is_, given, known)) and list not in map(type, given)):
                known, rules = given, _policy(options, settings)
                dumped = policy.dump(rules)
            jobs.append(_job(options, rules, dumped, settings))
        except TasktreeError as error:
            if jobs:
                error.args = (f"Job {len(jobs) + 1} of the list ({options.name!r:.80}): {error}",)
            raise
    return jobs


def _job(options: JobOptions, rules: policy.Policy, dumped_rules: str, settings: Settings) -> NewJob:
    return NewJob(
        series=one_off_series(checked_name("name", options.name)),
        slot="",
        name=options.name,
        category=checked_name("category", options.category),
        site=options.site and checked_name("site", options.site),
        schedule=None,
        database=None,
        source=Source.API.value,
        priority=_priority(options.priority),
        sync=False,
        serial=True,
        mutex=checked_name("mutex", options.mutex).strip().casefold() if options.mutex else None,
        pool=_pool(options.pool, settings) if options.pool else None,
        pinned=None,
        policy=dumped_rules,
        due=None,
        previous=None,
        ready_at=0 if options.start_at is None else moment_of("start_at", options.start_at),
        spec=specs.dump(_spec(options, rules)),
    )


def _spec(options: JobOptions, rules: policy.Policy) -> specs.OneOffSpec:
    spec = specs.OneOffSpec(type=rules.type, method=rules.method)
    if isinstance(options.parameters, list | tuple):
        spec.arguments = _as_json(options.parameters, "parameters")
    elif isinstance(options.parameters, Mapping):
        spec.keywords = _as_json(dict(options.parameters), "parameters")
    else:
        raise UsageError(
            f"parameters is {options.parameters!r:.80}; give a list, or a dict of keyword arguments."
        )
    if options.properties:
        if not isinstance(options.properties, Mapping):
            raise UsageError(f"properties is {options.properties!r:.80}; give a dict.")
        spec.properties = _as_json(dict(options.properties), "properties")
    return spec


def _as_json(value: object, what: str) -> Any:
    return json.loads(payloads.dump(value, what))


def _priority(given: Any) -> int:
    try:
        return int(Priority.parse(given) if isinstance(given, str) else Priority(given))
    except ValueError:
        raise UsageError(
            f"priority is {given!r:.80}; give a Priority, or one of {', '.join(each.label for each in Priority)}."
        ) from None


def _pool(given: str, settings: Settings) -> str:
    name = checked_name("pool", given).strip().casefold()
    if name not in settings.pools:
        raise UsageError(f"pool is {given!r}; declare it in the config, as `pools: {{{name}: 3}}`.")
    return name


def _memory_limit(given: int | str | None) -> int | None:
    try:
        limit = parse_size(given) if isinstance(given, str) else given or 0
    except ValueError as error:
        raise UsageError(f"memory_limit: {error}") from None
    if not isinstance(limit, int) or limit < 0:
        raise UsageError(f'memory_limit is {given!r:.80}; give bytes, or a text such as "2G".')
    return limit or None


def _policy(options: JobOptions, settings: Settings) -> policy.Policy:
    notify, notify_on = _texts("notify", options.notify), _texts("notify_on", options.notify_on)
    for recipient in notify:
        check_recipient(recipient, settings)
    if not set(notify_on) <= {"success", "failure"}:
        raise UsageError(f'notify_on is {options.notify_on!r}; use "success", "failure" or both.')
    if not isinstance(options.retries, int) or options.retries < 0:
        raise UsageError(f"retries is {options.retries!r}; give a whole number from 0 up.")
    return policy.Policy(
        timeout=seconds_of("timeout", options.timeout or 0) or None,
        retries=options.retries,
        retry_delay=seconds_of("retry_delay", options.retry_delay),
        notify=notify,
        notify_on=notify_on if notify else (),
        memory_limit=_memory_limit(options.memory_limit),
        type=type_name(options.type),
        method=options.method and checked_name("method", options.method),
    )


def _texts(what: str, value: str | Sequence[str] | None) -> tuple[str, ...]:
    texts = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if value is None:
        return ()
    if not all(isinstance(each, str) for each in texts):
        raise UsageError(f"{what} is {value!r:.80}; give a text, or a list of them.")
    return tuple(map(str, texts))
