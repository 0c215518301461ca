"""Running one job: its events, its pipeline, its method, and what is reported of them."""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import os
import sys
from collections.abc import Callable
from typing import Any

from tasktree import protocol
from tasktree.api import current, payloads, tracing
from tasktree.api.after import After, AfterSequence
from tasktree.api.current import Retry, RunningJob, ScheduleItem
from tasktree.content.item import Item
from tasktree.host import clock
from tasktree.protocol import Done, JobOrder
from tasktree.protocol.specs import AgentSpec, CallerValues, ConsumerSpec, OneOffSpec, ScheduleSpec, Spec
from tasktree.recurrence import load_zone
from tasktree.store import policy
from tasktree.store.records import Source
from tasktree.store.servers import presence
from tasktree.worker import consumer, django_setup, event_loop, failures, loading, preloading, properties
from tasktree.worker.binding import Call
from tasktree.worker.link import AgentLink
from tasktree.worker.workplace import Workplace


class JobRun:
    def __init__(
        self, workplace: Workplace, link: AgentLink, marks: int, order: JobOrder, spec: Spec
    ) -> None:
        self.job = RunningJob(order.job, workplace, link)
        self.failure: BaseException | None = None
        self._workplace = workplace
        self._link = link
        self._marks = marks
        self._order = order
        self._spec = spec
        self._declared = {} if isinstance(spec, AgentSpec) else spec.properties
        self._saved: dict[str, Any] = json.loads(order.properties) if order.properties else {}
        if (given := CallerValues.load(order.overrides)) and given.properties:
            self._declared = self._declared | given.properties
        self._trace = given.trace if given else spec.trace if isinstance(spec, OneOffSpec) else {}
        self._schedule: ScheduleItem | None = None
        self._result: Any = None
        self._done = Done()

    def perform(self, on_imported: Callable[[], object]) -> None:
        """Run the job. It stays `current_job()` until `finish`, since threads that it left may still use that."""
        self._mark(0)
        self._workplace.expire_views()
        self.job.properties = properties.bag_of(self._declared, self._saved)
        if self._order.after and self._order.job.source == Source.API:
            self.job.after = AfterSequence(self._order.after)
        current.set_current_job(self.job)
        try:
            self._perform(on_imported)
        except BaseException as error:
            self._fail(error)
        self._leave_if_forked(self.failure)
        django_setup.close_connections(self._workplace)

    def finish(self) -> Done:
        if self._schedule is not None:
            try:
                self._done.properties = properties.changes(
                    self._declared, self._saved, self._schedule.properties, self._warn
                )
            except BaseException as error:
                self._warn(f"its properties were not saved: {error}")
        self._done.progress = current.end_reports(self.job)
        current.set_current_job(None)
        return self._done

    def _perform(self, on_imported: Callable[[], object]) -> None:
        workplace, settings = self._workplace, self._workplace.settings
        if not self._spec.type.startswith(protocol.BUILT_IN):
            preloading.preload(workplace)
        elif settings.pipeline or settings.events["job:starting"] or settings.events["job:started"]:
            with contextlib.suppress(Exception):  # A handler that needs Django then fails by itself.
                preloading.preload(workplace, only_django=True)
        self._fire("job:starting")
        call = Call.from_spec(self._spec, workplace.agents, self._order.overrides)
        if call.enqueued and not settings.django:
            django_setup.set_up_as_caller(call.enqueued.settings)
        workplace.find(call.type, call.method, call.default_method)
        processors = [workplace.find(each.type, each.method) for each in settings.pipeline]
        self._fire("job:started")
        with tracing.attempt(self._order.job, self._trace):
            on_imported()
            failures.name_job_for_sentry()
            self._work(call, processors)

    def _work(self, call: Call, processors: list[loading.Target]) -> None:
        workplace = self._workplace
        if isinstance(self._spec, ConsumerSpec):
            prepared = loading.prepare(call, workplace.find)
            offered = self._offered(prepared)

            def process(item: current.WorkItem) -> None:
                try:
                    self._through(processors, lambda: loading.call(prepared, work_item=item, **offered))
                except BaseException:
                    # A lost database connection would fail every further item.
                    django_setup.close_connections(workplace)
                    raise

            consumer.consume(
                self._link, self._spec.work, self.job, self._mark, process, workplace.code.has_changed
            )
        else:
            self._through(processors, functools.partial(self._call, call))
            self._keep_result()

    def _call(self, call: Call) -> Any:
        prepared = loading.prepare(call, self._workplace.find)
        return loading.call(prepared, **({} if call.enqueued else self._offered(prepared)))

    def _offered(self, prepared: loading.PreparedCall) -> dict[str, Any]:
        spec, wanted = self._spec, prepared.arguments.wants
        if not isinstance(spec, ScheduleSpec):
            return {}
        self._schedule = schedule = self._schedule_item(spec)
        offered: dict[str, Any] = {"schedule": schedule}
        if "command" in wanted:
            offered["command"] = self._workplace.restored(spec.database, spec.command or spec.schedule, Item)
        # Even for a method that does not take them, so that an `Items` that cannot be read fails the job.
        if "items" in wanted or not isinstance(spec, ConsumerSpec):
            offered["items"] = self._workplace.selected(spec, schedule)
        return offered

    def _schedule_item(self, spec: ScheduleSpec) -> ScheduleItem:
        job, zone = self._order.job, load_zone(spec.zone)
        schedule = self._workplace.restored(spec.database, spec.schedule, ScheduleItem)
        schedule.database = job.database or schedule.database
        schedule.due = clock.to_datetime(int(job.created) if job.due is None else job.due, zone)
        schedule.last_run, schedule.last_success = (
            None if due is None else clock.to_datetime(due, zone)
            for due in (job.previous, self._order.last_success)
        )
        schedule.properties, schedule.after = self.job.properties, After(self._order.after or ())
        return schedule

    def _through(self, processors: list[loading.Target], method: Callable[[], Any]) -> None:
        """Call the method inside the pipeline, whose first processor is the outermost."""
        proceed: Callable[[], Any] = functools.partial(self._invoke, method)
        for processor in reversed(processors):
            proceed = functools.partial(self._process, processor, proceed)
        proceed()

    def _process(self, processor: loading.Target, proceed: Callable[[], Any]) -> Any:
        process = processor.bind()
        if inspect.iscoroutinefunction(process):
            proceed = functools.partial(event_loop.in_thread, proceed)
        if (result := loading.call(process, self.job, proceed)) is not None:
            self._result = result
        return self._result

    def _invoke(self, method: Callable[[], Any]) -> Any:
        try:
            self._result = method()
        except BaseException as error:
            self._leave_if_forked(error)
            if not (isinstance(error, SystemExit) and error.code in (0, None)):
                raise
        self._leave_if_forked(None)
        return self._result

    def _leave_if_forked(self, error: BaseException | None) -> None:
        """Exit if this is a process that the job has forked, which must not go on as a second worker."""
        if self._link.is_in_forked_child:
            code = error.code if isinstance(error, SystemExit) else error
            if error and not isinstance(code, int | None):
                failures.explain(error)
            with contextlib.suppress(Exception):
                sys.stdout.flush()
            os._exit(code if isinstance(code, int) else int(code is not None))

    def _keep_result(self) -> None:
        if self._result is not None:
            try:
                self._done.result = payloads.dump(self._result, "result")
            except Exception as error:  # The work is done, so it must not be tried again.
                failures.note(f"{error} It was not kept.")
                self._done.result = payloads.NOT_KEPT

    def _warn(self, text: str) -> None:
        """Write a warning to the job's log and to the agent's."""
        failures.note(f"[{text}]")
        self._link.send(protocol.HandlerFailed(text))

    def _fire(self, event: str) -> None:
        for failure in self._workplace.fire(event, self.job):
            self._link.send(protocol.HandlerFailed(f"a {event} handler failed: {failure}"))

    def _fail(self, error: BaseException) -> None:
        job = self._order.job
        rules = policy.load(job.policy)
        if isinstance(error, Retry) and rules.retries_after(job.attempt, was_asked=True):
            # `explain` would pass it to `sys.excepthook`, and so to an error tracker.
            failure = failures.Failure(protocol.sendable(str(error)), None)
        else:
            failure = failures.explain(error)
            if isinstance(error, Retry):
                failure = failure._replace(reason=f"{failure.reason}; attempt {job.attempt} was its last")
        if self.failure is None:
            self.failure = error
            self._done.error, self._done.traceback = failure
            self._done.raised = failures.describe(error, rules.retry_on)

    def _mark(self, work_item: int, failed_items: int = 0) -> None:
        job = self._order.job
        presence.write_mark(
            self._marks, self._order.mark, presence.Mark(job.id, job.attempt, work_item, failed_items)
        )
