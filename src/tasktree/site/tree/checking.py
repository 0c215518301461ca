"""Finds what would fail when a job runs. Users' code is imported in a worker, never here."""

from __future__ import annotations

import contextlib
import json
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tasktree import commands
from tasktree.commands.options import BuiltIn, OptionError, sources_of
from tasktree.content import internals
from tasktree.content.formats.literals import packed
from tasktree.content.item import Item
from tasktree.dispatch.processes.pending_requests import WorkerClient
from tasktree.errors import Problem, Severity, TasktreeError
from tasktree.host import clock
from tasktree.protocol import CheckCall, specs
from tasktree.scheduling.job_templates import setup_of, spec_of
from tasktree.settings import Settings
from tasktree.site.core import Site
from tasktree.store import policy
from tasktree.store.database import batches
from tasktree.store.operating import trouble_queries
from tasktree.tasks.catalog import Catalog
from tasktree.tasks.fields import problem_at
from tasktree.tasks.foreign import BUILT_IN
from tasktree.tasks.schedule import Schedule
from tasktree.worker.binding import Call
from tasktree.worker.loading import mapped_type

_IMPORT_SECONDS = 30
_ASKED_AT_ONCE = 1000
_WORKER_KEPT = 30.0
_CODE_TRUSTED = 2.0
_Finding = tuple[str, str, Severity]  # The field at fault, the message and its severity.


class _Use(NamedTuple):
    """A question for `worker.checking`, and the items that it is about. It has none if it is about the config."""

    question: dict[str, Any]
    command: Item | None = None
    schedule: Item | None = None
    line: int | None = None
    parameters: Sequence[Any] = ()


def unusable_code(site: Site, worker: WorkerClient) -> Iterator[Problem]:
    """Types that cannot be imported, methods that are missing and parameters that do not fit."""
    if problem := worker.preload_problem():
        # A worker does the config's imports before any check, so a trivial check shows whether they fail.
        nothing = CheckCall(json.dumps(_question("builtins", "id", "") | {"parameters": []}))
        if failure := worker.ask(nothing, seconds=_IMPORT_SECONDS).error:
            message = f"{failure.rstrip('.')}. Until that is mended, every job with a Type of yours fails."
            yield Problem(site.settings.file, None, message)
            return
        message = f"{problem.rstrip('.')}. Each job then does the config's imports itself."
        yield Problem(site.settings.file, None, message, "warning")
    alike: dict[str, list[_Use]] = {}
    for use in _uses(site):
        alike.setdefault(repr(use.question), []).append(use)
    for uses in (part for same in alike.values() for part in batches(same, _ASKED_AT_ONCE)):
        answers = _ask_each(worker, uses[0].question, [use.parameters for use in uses])
        for use, findings in zip(uses, answers, strict=True):
            for field, message, severity in findings:
                is_of_both = field in ("Parameters", "Retry on")
                holders = (use.schedule, use.command) if is_of_both else (use.command,)
                yield Problem(*_place(site.settings, field, holders, use.line), message, severity)
    for (type_name, method), name in _queued_functions(site).items():
        for _, message, _ in _ask(worker, _question(type_name, method, "Execute")):
            message = f"The queued job {name} will fail, unless its function is put back: {message}"
            yield Problem(site.settings.file, None, message, "warning")


def _queued_functions(site: Site) -> dict[tuple[str, str | None], str]:
    """The Type and method of the waiting jobs that code started for this server, each with one job's name."""
    with site.store.read() as tx:
        waiting = trouble_queries.kinds_of_waiting_one_offs(tx)
    rules = [(policy.load(text), name) for text, pinned, name in waiting if site.settings.is_server(pinned)]
    return {(each.type, each.method): name for each, name in rules if each.type}


def _ask(worker: WorkerClient, question: dict[str, Any], parameters: Sequence[Any] = ()) -> list[_Finding]:
    return _ask_each(worker, question, [parameters])[0]


def _ask_each(
    worker: WorkerClient, question: dict[str, Any], parameters: list[Sequence[Any]]
) -> list[list[_Finding]]:
    answer = worker.ask(CheckCall(json.dumps(question | {"parameters": parameters})), seconds=_IMPORT_SECONDS)
    if answer.error:
        message = f"Type {question['type']} cannot be imported: {answer.error}."
        return [[("Type", message, "error")] for _ in parameters]
    findings: list[list[_Finding]] = json.loads(answer.result or "")
    return findings


def _place(
    settings: Settings, field: str, holders: tuple[Item | None, ...], line: int | None
) -> tuple[Path | None, int | None]:
    """The file and line of the field in the first item that has it, or else of what the first item runs."""
    items = [item for item in holders if item is not None]
    if not items:
        return settings.file, line
    for item in items:
        if field in item:
            return internals.place(item, field)
    named = (name for name in ("Command", "Type", "Program", "Shell") if name in items[0])
    return internals.place(items[0], next(named, ""))


def _uses(site: Site) -> Iterator[_Use]:
    settings, used = site.settings, set()
    lines = {agent.name: agent.line for agent in settings.plain_agents}
    of_saved: dict[object, dict[str, Any]] = {}
    for schedule in site.catalog.schedules.values():
        if not schedule.type or schedule.kind == "function":
            continue
        if schedule.saved and not schedule.error:
            # There may be very many saved schedules, so those that are alike in these ways share one question.
            is_timed = bool(schedule.text or schedule.after)
            likeness = schedule.command, bool(schedule.parameters), is_timed, _runs_here(schedule, settings)
            if likeness not in of_saved:
                of_saved[likeness] = _question_about(site, schedule)[0]
            question, parameters = of_saved[likeness], packed(schedule.parameters)
        else:
            question, parameters = _question_about(site, schedule)
        yield _Use(question, schedule.command, schedule.item, lines.get(schedule.name), parameters)
        for row in filter(None, map(site.unread.get, site.stands_for.get(schedule.key, ()))):
            if own := msgspec.json.decode(row.fields or "").get("Parameters"):
                yield _Use(question, schedule.command, schedule.item, None, [*parameters[:-1], packed(own)])
        used.add(schedule.command)
    for unused in site.catalog.commands():
        if unused.type and unused.item not in used:
            # Which default method it needs depends on a schedule, so only its own Method is looked for.
            yield _Use(_question(unused.type, unused.method, "__init__"), unused.item)
    for handler in (*settings.pipeline, *(each for group in settings.events.values() for each in group)):
        yield _Use(_question(handler.type, handler.method, "Execute"))


def _question_about(site: Site, schedule: Schedule) -> tuple[dict[str, Any], Sequence[Any]]:
    """The question and the parameters, apart, so that schedules which differ only in parameters share a question."""
    call = call_of(site.catalog, schedule)
    bare = call._replace(parameters=(), may_lack_values=not (schedule.text or schedule.after))
    question = _question(call.type, call.method, call.default_method)
    # An invalid schedule's parameters may be incomplete, so they are not checked.
    question["call"] = None if schedule.error else bare._asdict()
    question["retry_on"] = schedule.retry_on
    question["runs_here"] = _runs_here(schedule, site.settings)
    return question, call.parameters


def _question(type_name: str, method: str | None, default: str) -> dict[str, Any]:
    return {"type": type_name, "method": method, "default": default}


def call_of(catalog: Catalog, schedule: Schedule, overrides: dict[str, Any] | None = None) -> Call:
    """What a job of the schedule would call, found as its worker finds it."""
    spec = specs.load(spec_of(schedule, catalog.trees.get(schedule.database or "")))
    agents = {schedule.name: next((each for each in schedule.parameters if isinstance(each, dict)), {})}
    return Call.from_spec(spec, agents, json.dumps(packed(overrides)) if overrides else None)


class ParameterCheck:
    """Checks callers' parameters against their methods. It keeps its worker a while for further calls."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._worker: WorkerClient | None = None
        self._timer: threading.Timer | None = None
        self._catalog: Catalog | None = None
        self._started = 0.0
        self._process = os.getpid()

    def fault(self, catalog: Catalog, schedule: Schedule, *, afresh: bool) -> str | None:
        """Why the method would refuse the schedule's parameters, if it would. `afresh` imports the code anew."""
        assert schedule.item
        has_own = "Parameters" in schedule.item
        if not has_own and _built_in(schedule, catalog.settings):
            return None
        call = Call(schedule.type, schedule.method, parameters=packed(schedule.parameters))
        call = call._replace(by_position=not schedule.parameters)
        for field, message, severity in self._findings(catalog, call, afresh, saved=has_own):
            if severity == "error" and field == "Parameters":
                return message
            if severity == "error" and has_own:  # Without parameters, it may well work on the agent's server.
                return "Parameters: cannot be checked, as the command's code cannot be loaded; see `tasktree validate`."
        return None

    def fault_in_run(self, catalog: Catalog, call: Call) -> str | None:
        """Why the method would refuse the call. A Type that cannot be imported here may work on the agent's server."""
        for afresh in (False, True):
            findings = self._findings(catalog, call, afresh)
            faults = [text for field, text, level in findings if (field, level) == ("Parameters", "error")]
            if not faults:
                return None
        return faults[0]

    def _findings(self, catalog: Catalog, call: Call, afresh: bool, **more: object) -> list[_Finding]:
        question = _question(call.type, call.method, call.default_method) | more
        question["call"] = call._replace(parameters=())._asdict()
        with self._lock:
            if catalog is not self._catalog or (afresh and clock.monotonic() - self._started > _CODE_TRUSTED):
                self.close()
            return _ask(self._worker_for(catalog), question, call.parameters)

    def close(self) -> None:
        if self._process == os.getpid():  # After a fork, the worker is the parent's.
            with self._lock, contextlib.ExitStack() as closing:
                if self._worker and self._timer:
                    self._timer.cancel()
                    closing.push(self._worker)
                self._worker = None

    def _worker_for(self, catalog: Catalog) -> WorkerClient:
        if self._worker is None:
            self._worker = WorkerClient(setup_of(catalog.settings, catalog.features))
            self._catalog, self._started = catalog, clock.monotonic()
            self._timer = threading.Timer(_WORKER_KEPT, self.close)
            self._timer.daemon = True
            self._timer.start()
        return self._worker


def check_overrides(site: Site, schedule: Schedule, overrides: dict[str, Any]) -> None:
    """Refuse values for one run that its command would refuse, before they fail a job and someone is told."""
    if schedule.error:
        return  # Starting the job will report the error.
    changed = msgspec.structs.replace(schedule, parameters=(*schedule.parameters, overrides))
    faults = [
        f"{fault.option}: {fault.message}"
        for fault in _option_faults(changed, site.settings)
        if fault.cause == "files"
    ]
    if _built_in(schedule, site.settings) is None:
        with contextlib.closing(ParameterCheck()) as check:
            fault = check.fault_in_run(site.catalog, call_of(site.catalog, schedule, overrides))
        faults = [fault] if fault else []
    if faults:
        raise TasktreeError(f"{faults[0]} Nothing was run.")


def schedules_among_commands(site: Site) -> Iterator[Problem]:
    """Warnings for schedules that were saved in the folder for commands, where they never run."""
    used = {schedule.command for schedule in site.catalog.schedules.values()}
    for item in (command.item for command in site.catalog.commands()):
        if item not in used and item.get("Schedule") and not internals.record(item).serialized:
            message = "has no effect among the commands, so this never runs; move the file to Schedules."
            yield problem_at(item, "Schedule", message, "warning")


def unusable_options(site: Site) -> Iterator[Problem]:
    """What the built-in commands would refuse. They are our own code, so they are asked in this process."""
    settings = site.settings
    lines = {agent.name: agent.line for agent in settings.plain_agents}
    for schedule in site.catalog.schedules.values():
        for fault in _option_faults(schedule, settings):
            if _runs_here(schedule, settings) or fault.cause == "files":
                holders = schedule.item, schedule.command
                # A plain agent runs despite a parameter that is no option.
                harmless = fault.option == "Parameters" and schedule.kind == "agent"
                yield Problem(
                    *_place(settings, fault.option, holders, lines.get(schedule.name)),
                    f"{fault.option}: {fault.message}",
                    "warning" if harmless or fault.cause == "changeable" else "error",
                )


def _runs_here(schedule: Schedule, settings: Settings) -> bool:
    return not schedule.for_other_environment and settings.is_server(schedule.server)


def _built_in(schedule: Schedule, settings: Settings) -> type[BuiltIn] | None:
    name = mapped_type(schedule.type, settings.types).replace(":", ".")
    found = getattr(commands, name.rpartition(".")[2], None) if name.startswith(BUILT_IN) else None
    return found if isinstance(found, type) and issubclass(found, BuiltIn) else None


def _option_faults(schedule: Schedule, settings: Settings) -> Iterator[OptionError]:
    if not schedule.error and (built_in := _built_in(schedule, settings)):
        named = {k: v for layer in schedule.parameters if isinstance(layer, dict) for k, v in layer.items()}
        yield from built_in.faults(
            sources_of(named, schedule.item, schedule.properties, schedule.command), settings
        )
