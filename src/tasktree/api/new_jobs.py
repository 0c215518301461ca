"""From JobOptions to the jobs to store. All that can be refused is refused here, in the caller's process."""

from __future__ import annotations

import difflib
import functools
import inspect
import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import fields
from operator import attrgetter, is_
from typing import Any, NamedTuple
from uuid import UUID

from tasktree.api import payloads, tracing
from tasktree.api.after import name_at
from tasktree.api.arguments import UsageError, checked_name, moment_of, seconds_of
from tasktree.api.decorated import undecorated
from tasktree.api.options import JobOptions
from tasktree.api.status import JobInfo
from tasktree.api.task_names import NamedTask
from tasktree.api.type_names import type_name
from tasktree.errors import TasktreeError
from tasktree.notify.recipients import check_recipient
from tasktree.protocol import specs
from tasktree.settings import Settings
from tasktree.settings.kinds import parse_exception_name, parse_size
from tasktree.store import policy
from tasktree.store.active.inbox import StartRequest
from tasktree.store.records import NewJob, Source, handle_of, id_of, one_off_series
from tasktree.tasks.priority import Priority
from tasktree.text import reasons
from tasktree.text.secrets import secret_places

_MOST_AFTER = 1000
_OPTIONS = [each.name for each in fields(JobOptions)]
_CELERY_NAMES = {"args": "parameters", "eta": "start_at", "countdown": "start_at", "queue": "server"}
_GIVE_AS_PARAMETERS = "Give the function's own arguments as `parameters`."
_SHARED_OPTIONS = attrgetter(
    *("task", "type", "method", "category", "priority", "mutex", "pool", "server", "after"),
    *("timeout", "retries", "retry_delay", "max_retry_delay", "retry_on"),
    *("expires", "memory_limit", "notify", "notify_on", "unique_for"),
)
_AFTER_OTHERS = policy.StepRules("allow", "all", None)


class _SharedOptions(NamedTuple):
    """What most jobs of a long list have in common with the one before."""

    job: NewJob
    rules: policy.Policy
    task: NamedTask | None
    after: list[tuple[str, int]]
    cause: str | None


def options_of(task: object, given: Mapping[str, Any]) -> JobOptions:
    """The options that the arguments of `start` give."""
    if isinstance(whole := given.get("options", task), JobOptions):
        if others := given.keys() - {"options"}:
            raise UsageError(f"{min(others)} is given beside a JobOptions; set it on the JobOptions instead.")
        return whole
    if unknown := given.keys() - _OPTIONS:
        name = min(unknown)
        close = difflib.get_close_matches(_CELERY_NAMES.get(name, name), _OPTIONS, n=1)
        advice = f"Did you mean {close[0]}?" if close else _GIVE_AS_PARAMETERS
        raise UsageError(f"There is no option {name}. {advice}")
    untyped: Any = task
    return JobOptions(task=untyped, **given)


def new_jobs(
    many: Iterable[JobOptions], settings: Settings, find_task: Callable[[object], NamedTask]
) -> list[StartRequest]:
    """Check the options and make the requests. Without `start_at`, `ready_at` is 0 and the store uses its own time."""
    requests: list[StartRequest] = []
    known: tuple[Any, ...] = ()
    for options in many:
        if not isinstance(options, JobOptions):
            raise UsageError(f"Cannot start {options!r:.80}; give JobOptions(task=function).")
        try:
            given = _SHARED_OPTIONS(options)
            # Reuse the last job's work if its options are the same objects, and none is a list, which may change.
            if not (known and all(map(is_, given, known)) and list not in map(type, given)):
                known, shared = given, _shared(options, settings, find_task)
            requests.append(_request(options, shared))
        except TasktreeError as error:
            if requests:
                name = options.name or getattr(options.task, "__name__", None) or options.task
                error.args = (f"Job {len(requests) + 1} of the list ({name!r:.80}): {error}",)
            raise
    return requests


def _shared(
    options: JobOptions, settings: Settings, find_task: Callable[[object], NamedTask]
) -> _SharedOptions:
    columns, rules, after = _columns(options, settings), _rules(options, settings), _after(options.after)
    if after:
        rules["step"] = _AFTER_OTHERS
    if options.task is None:
        if not (options.name or options.type):
            raise UsageError("There is nothing to start; give a function, or the name of a task.")
        task, for_file = None, None
        rules["type"] = type_name(options.type)
        rules["method"] = options.method and checked_name("method", options.method)
    elif options.name or options.type or options.method:
        raise UsageError("task is given beside name, type or method; a task has its own, so leave those out.")
    else:
        task = find_task(options.task)
        rules = {f"job_{name}" if name.startswith("notify") else name: value for name, value in rules.items()}
        for_file = json.dumps(columns | rules, separators=(",", ":"))
        rules |= {"type": task.type, "method": task.method}
    whole = policy.Policy(**rules)
    job = NewJob(
        series=task.series if task else "",
        slot="",
        name=task.name if task else "",
        category=columns.get("category", "job"),
        site=None,
        schedule=task.name if task else None,
        database=None,
        source=Source.API.value,
        priority=columns.get("priority", int(Priority.NORMAL)),
        sync=False,
        serial=task is None,
        mutex=columns.get("mutex"),
        pool=columns.get("pool"),
        pinned=columns.get("pinned"),
        policy=policy.dump(whole),
        due=None,
        previous=None,
        ready_at=0,
        spec=None,
        options=for_file,
        expires=columns.get("expires"),
    )
    names = [f"job {handle_of(each)}" for _, each in after]
    cause = reasons.of(reasons.Code.AFTER, names=names).dump() if after else None
    return _SharedOptions(job, whole, task, after, cause)


def _request(options: JobOptions, shared: _SharedOptions) -> StartRequest:
    given, own = _given(options), dict[str, Any]()
    if shared.task:
        own["overrides"], owner = given.dump(), shared.task.key_prefix
    else:
        spec = specs.OneOffSpec(type=shared.rules.type, method=shared.rules.method, **given._asdict())
        own["series"], own["name"] = one_off_series(checked_name("name", options.name)), options.name
        own["spec"], owner = specs.dump(spec), f"{options.name} {spec.type.replace(':', '.')}"
    if options.site:
        own["site"] = checked_name("site", options.site)
    if options.start_at is not None:
        own["ready_at"] = moment_of("start_at", options.start_at)
    if (key := options.key) is not None:
        own["key"] = f"{owner}\n{checked_name('key', str(key) if type(key) in (int, UUID) else key)}"
    if options.unique_for is not None:
        _check_unique_for(options)
    return StartRequest(shared.job._replace(**own), shared.after, shared.cause, shared.rules.unique_for)


def _check_unique_for(options: JobOptions) -> None:
    if options.key is None:
        raise UsageError("unique_for needs a key, by which it knows the earlier job.")
    if options.connection is not None:
        raise UsageError(
            "unique_for does not go with connection, since others could not start the key until your "
            "transaction ends. Leave out one of the two."
        )


def _given(options: JobOptions) -> specs.CallerValues:
    listed: Sequence[Any] = ()
    named: dict[str, Any] = {}
    if isinstance(options.parameters, list | tuple):
        listed = options.parameters
    elif _has_names(options.parameters):
        named.update(options.parameters)
    else:
        raise UsageError(
            f"parameters is {options.parameters!r:.80}; give a list, or a dict of keyword arguments."
        )
    if options.kwargs is not None:
        if not _has_names(options.kwargs):
            raise UsageError(
                f"kwargs is {options.kwargs!r:.80}; give a dict with the arguments' names as keys."
            )
        if twice := named.keys() & options.kwargs.keys():
            raise UsageError(f"{min(twice)} is in both parameters and kwargs; give it once.")
        named.update(options.kwargs)
    properties = {}
    if options.properties:
        if not isinstance(options.properties, Mapping):
            raise UsageError(f"properties is {options.properties!r:.80}; give a dict.")
        properties = json.loads(payloads.dump_json(dict(options.properties), "properties"))
    (arguments, keywords), types = payloads.load_apart(payloads.dump([listed, named], "parameters"))
    function = undecorated(options.task or options.type) if listed else None
    places = _secret_places(function) if isinstance(function, Hashable) and callable(function) else None
    if places is None:
        places = [place for place, each in enumerate(listed) if isinstance(each, str | list | tuple)]
    return specs.CallerValues(arguments, keywords, properties, types, tracing.context(), None, places)


@functools.lru_cache(maxsize=1024)
def _secret_places(function: Callable[..., Any]) -> list[int] | None:
    """None if the parameters are not known. Those of a class are not the ones of the method that will be called."""
    try:
        parameters = inspect.signature(getattr(function, "__wrapped__", function)).parameters.values()
    except (TypeError, ValueError):
        return None
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return None if inspect.isclass(function) else secret_places(names)


def _has_names(value: object) -> bool:
    return isinstance(value, Mapping) and all(isinstance(name, str) for name in value)


def _after(given: object) -> list[tuple[str, int]]:
    if given is None:
        return []
    many = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if len(many) > _MOST_AFTER:
        raise UsageError(f"after has {len(many):,} jobs, and the limit is {_MOST_AFTER:,}.")
    found = []
    for place, each in enumerate(many):
        job = each._record.id if isinstance(each, JobInfo) else isinstance(each, str) and id_of(each)
        if not job:
            raise UsageError(f"after has {each!r:.80}; give jobs that `start` returned, or their handles.")
        found.append((name_at(place), job))
    return found


def _columns(options: JobOptions, settings: Settings) -> dict[str, Any]:
    """The options that were given and that a job's row holds, by their columns."""
    found: dict[str, Any] = {}
    if options.category is not None:
        found["category"] = checked_name("category", options.category)
    if options.priority is not None:
        found["priority"] = _priority(options.priority)
    if options.mutex:
        found["mutex"] = checked_name("mutex", options.mutex).strip().casefold()
    if options.pool:
        found["pool"] = _pool(options.pool, settings)
    if options.expires is not None:
        found["expires"] = seconds_of("expires", options.expires) or None
    if options.server is not None:
        found["pinned"] = checked_name("server", options.server).strip().casefold()
    return found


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


def _rules(options: JobOptions, settings: Settings) -> dict[str, Any]:
    """The options that were given and that a job's policy holds, by the fields of `Policy`."""
    found: dict[str, Any] = {}
    notify, notify_on = _texts("notify", options.notify), _texts("notify_on", options.notify_on)
    for recipient in notify:
        check_recipient(recipient, settings)
    if not set(notify_on) <= {"success", "failure"}:
        raise UsageError(f'notify_on is {options.notify_on!r}; use "success", "failure" or both.')
    if notify:
        found |= {"notify": notify, "notify_on": notify_on}
    if options.retries is not None:
        if not isinstance(options.retries, int) or options.retries < 0:
            raise UsageError(f"retries is {options.retries!r}; give a whole number from 0 up.")
        found["retries"] = options.retries
    if options.retry_delay is not None:
        found["retry_delay"] = seconds_of("retry_delay", options.retry_delay)
    if options.max_retry_delay is not None:
        found["max_retry_delay"] = seconds_of("max_retry_delay", options.max_retry_delay) or None
    if options.retry_on is not None:
        many = options.retry_on if isinstance(options.retry_on, list | tuple) else [options.retry_on]
        found["retry_on"] = tuple(map(_exception_name, many))
    if options.unique_for is not None:
        found["unique_for"] = seconds_of("unique_for", options.unique_for)
    if options.timeout is not None:
        found["timeout"] = seconds_of("timeout", options.timeout or 0) or None
    if options.memory_limit is not None:
        found["memory_limit"] = _memory_limit(options.memory_limit)
    return found


def _exception_name(given: object) -> str:
    if isinstance(given, type) and issubclass(given, BaseException):
        given = f"{given.__module__}.{given.__qualname__}"
        if given.startswith("__main__.") or "<locals>" in given:
            raise UsageError(f"retry_on has {given}, which a worker cannot import; define it in a module.")
    if not isinstance(given, str):
        raise UsageError(f"retry_on has {given!r:.80}; give exception classes, or their dotted names.")
    try:
        return parse_exception_name(given)
    except ValueError as error:
        raise UsageError(f"retry_on: {error}") from None


def _texts(what: str, value: str | Sequence[str] | None) -> tuple[str, ...]:
    texts = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if value is None:
        return ()
    if not all(isinstance(each, str) for each in texts):
        raise UsageError(f"{what} is {value!r:.80}; give a text, or a list of them.")
    return tuple(map(str, texts))
