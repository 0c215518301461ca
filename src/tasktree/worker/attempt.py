"""Running one job: its events, its pipeline, its method, and what is reported of them."""

from __future__ import annotations

import functools
import inspect
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from tasktree import clock
from tasktree.api import payloads
from tasktree.api.current import RunningJob, ScheduleItem, running
from tasktree.api.status import JobInfo
from tasktree.content.item import Item
from tasktree.errors import TasktreeError
from tasktree.recurrence import load_zone
from tasktree.store.records import JobRecord
from tasktree.worker import loading, properties
from tasktree.worker.binding import Call
from tasktree.worker.workplace import Workplace

_LONGEST_REASON = 2000
_Kind = TypeVar("_Kind", bound=Item)


class Attempt:
    def __init__(
        self,
        workplace: Workplace,
        record: JobRecord,
        spec: dict[str, Any],
        saved: dict[str, Any],
        *,
        send: Callable[[str, object], object] = lambda kind, body: None,
        mark: Callable[[int], object] = lambda work_item: None,
        crashes: Sequence[tuple[int, str]] = (),
    ) -> None:
        """`saved` is the stored property bag; `crashes` are the work items that killed earlier workers."""
        self.job = RunningJob(record, workplace, functools.partial(send, "progress"))
        self.failure: BaseException | None = None
        self._workplace = workplace
        self._record = record
        self._spec = spec
        self._saved = saved
        self._send = send
        self._mark = mark
        self._crashes = crashes
        self._schedule: ScheduleItem | None = None
        self._result: Any = None

    def run(self) -> dict[str, Any]:
        """The report: `error` if it failed, and whichever of `result`, `properties` and progress there are."""
        report: dict[str, Any] = {}
        self._workplace.expire_views()
        self.job.properties = properties.bag_of(self._spec.get("properties", {}), self._saved)
        with running(self.job):
            for step in (self._perform, self._save_properties):
                try:
                    step(report)
                except BaseException as error:
                    self.failure = self.failure or error
                    report.setdefault("error", explain(error))
        return report | self.job.close()

    def _perform(self, report: dict[str, Any]) -> None:
        self._fire("job:starting")
        call = Call.from_spec(self._spec, self._workplace.agents)
        self._workplace.find(call.type, call.method, call.default_method)
        proceed: Callable[[], Any] = functools.partial(self._invoke, call)
        for name, method in reversed(self._workplace.pipeline):
            proceed = functools.partial(self._process, self._workplace.find(name, method), proceed)
        self._fire("job:started")
        proceed()
        if self._result is not None:
            try:
                report["result"] = payloads.dump(self._result, "result")
            except payloads.PayloadError as error:
                if (
                    self._record.schedule is None
                ):  # Someone waits for this result; none does for a schedule's.
                    raise
                print(f"{error} It was not kept.", file=sys.stderr)

    def _fire(self, event: str) -> None:
        for failure in fire(self._workplace, event, self.job):
            self._send("warning", f"a {event} handler failed: {failure}")

    def _process(self, processor: loading.Target, proceed: Callable[[], Any]) -> Any:
        process = processor.bind()
        if inspect.iscoroutinefunction(process):
            import asyncio

            proceed = functools.partial(asyncio.to_thread, proceed)
        if (result := loading.call(process, self.job, proceed)) is not None:
            self._result = result
        return self._result

    def _invoke(self, call: Call) -> Any:
        spec, offered = self._spec, dict[str, Any]()
        prepared = loading.prepare(call, self._workplace.find)
        if "schedule" in spec:
            schedule = offered["schedule"] = self._schedule_item()
            offered["command"] = self._item(spec.get("command", spec["schedule"]), Item)
            if call.kind == "schedule" or "items" in prepared.arguments.wants:
                offered["items"] = self._items(schedule)
        if call.kind == "consumer":
            from tasktree.worker.consumer import Consumer

            consumer = Consumer(self._workplace.store, self._record, spec["work"], self.job, self._mark)
            consumer.drain(prepared, offered, self._crashes)
        else:
            self._result = loading.call(prepared, **offered)
        return self._result

    def _item(self, packed: dict[str, Any], kind: type[_Kind]) -> _Kind:
        database = self._spec["database"]
        view = self._workplace.view(database)
        file = os.path.join(self._workplace.folder(database), packed["file"])
        if "fields" not in packed:
            packed = view.select([packed["name"]], None, {packed["name"]: file})[0].snapshot()
        return view.restore(packed | {"file": file}, kind)

    def _schedule_item(self) -> ScheduleItem:
        record, zone = self._record, load_zone(self._spec["zone"])
        self._schedule = schedule = self._item(self._spec["schedule"], ScheduleItem)
        schedule.database = record.database or schedule.database
        schedule.due = clock.to_datetime(int(record.created) if record.due is None else record.due, zone)
        schedule.last_run = None if record.previous is None else clock.to_datetime(record.previous, zone)
        schedule.properties = self.job.properties
        return schedule

    def _items(self, schedule: ScheduleItem) -> list[Item]:
        if "items" not in self._spec:
            return []
        folder = self._workplace.folder(schedule.database)
        places = {name: os.path.join(folder, place) for name, place in self._spec["places"].items()}
        at_home = schedule.database == self._spec["database"]
        return self._workplace.view(schedule.database).select(
            self._spec["items"], schedule, places if at_home else None
        )

    def _save_properties(self, report: dict[str, Any]) -> None:
        if self._schedule is not None:
            bag = self._schedule.properties
            if bag or self._saved:
                kept = payloads.dump(properties.to_save(self._spec["properties"], bag), "properties")
                if json.loads(kept) != self._saved:
                    report["properties"] = kept


def fire(workplace: Workplace, event: str, job: JobInfo) -> Iterator[str]:
    """Call an event's handlers in order, and yield an account of each that fails."""
    for name, method in workplace.events[event]:
        try:
            handler = workplace.find(name, method).bind()
            loading.call(handler, *loading.leading(handler, (job,)))
        except BaseException as error:
            yield f"{name}: {explain(error)}"


def explain(error: BaseException) -> str:
    """Print the traceback from the user's first frame on, and return the error as a short reason."""
    shown = error.__cause__ if isinstance(error, TasktreeError) and error.__cause__ else error
    frames = shown.__traceback__
    ours = "tasktree." if isinstance(shown, TasktreeError) else "tasktree.worker."
    while frames and str(frames.tb_frame.f_globals.get("__name__")).startswith((ours, "importlib")):
        frames = frames.tb_next
    if isinstance(error, TasktreeError):
        reason = str(error)
    elif isinstance(error, SystemExit):
        reason = f"it called sys.exit({error.code!r})"
    else:
        reason = traceback.format_exception_only(error)[-1 if isinstance(error, SyntaxError) else 0].strip()
    lines = traceback.format_exception(type(shown), shown, frames) if frames else []
    if not frames or shown is not error:
        lines.append(f"{reason}\n")
    try:
        sys.stdout.flush()
        sys.stderr.write("".join(lines))
    except (OSError, ValueError):  # The command closed its streams.
        pass
    return reason[:_LONGEST_REASON]
