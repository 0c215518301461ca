"""What a worker does besides jobs."""

from __future__ import annotations

import json
from collections.abc import Callable

from tasktree import protocol
from tasktree.api.status import JobInfo, JobStatus, status_of
from tasktree.protocol import Done, Request
from tasktree.store.records import JobRecord, State
from tasktree.worker import django_setup, loading, preloading
from tasktree.worker.failures import explain
from tasktree.worker.workplace import Workplace


class EndedJob(JobInfo):
    def __init__(
        self, record: JobRecord, messages: str | None, result: str | None, traceback: str | None
    ) -> None:
        super().__init__(record)
        self._status = status_of(record, State.FINISHED, messages, result, traceback)

    def _read_status(self) -> JobStatus:
        return self._status


def perform(workplace: Workplace, request: Request, on_imported: Callable[[], object]) -> Done:
    try:
        if isinstance(request, protocol.SendMessage):
            return _send(workplace, request)
        preloading.preload(workplace)
        return _call_site_code(workplace, request)
    except BaseException as error:
        return Done(explain(error).reason)
    finally:
        django_setup.close_connections(workplace)
        on_imported()


def _call_site_code(workplace: Workplace, request: Request) -> Done:
    match request:
        case protocol.FireEvent(event, payload):
            ended = json.loads(payload)
            record = JobRecord._make(map(ended["job"].get, JobRecord._fields))
            job = EndedJob(record, ended["messages"], ended["result"], ended.get("traceback"))
            if failures := list(workplace.fire(event, job)):
                return Done(f"job {job.handle}: {'; '.join(failures)}")
        case protocol.CheckCall(question):
            from tasktree.worker.checking import check

            return Done(result=json.dumps(check(json.loads(question), workplace.find)))
        case protocol.CallHook(type_name, method):
            from tasktree.tasks.features import content_of_hook

            content_of_hook[:] = workplace.overlays
            loading.call(workplace.find(type_name, method).bind())
    return Done()


def _send(workplace: Workplace, request: protocol.SendMessage) -> Done:
    from tasktree.notify.sending import RefusedError, send

    message = json.loads(request.payload)
    parts = message["title"], message["body"], message["kind"]
    try:
        send(request.channel, *parts, workplace.settings, message_id=message.get("id"))
    except Exception as error:
        text = protocol.sendable(str(error)) or type(error).__name__
        return Done(text, is_permanent=isinstance(error, RefusedError))
    return Done()
