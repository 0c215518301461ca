"""What a worker does besides jobs. Each returns a report that has `error` if it failed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tasktree.api.status import JobInfo, JobStatus, status_of
from tasktree.store.records import JobRecord, State
from tasktree.worker import loading
from tasktree.worker.attempt import explain, fire
from tasktree.worker.workplace import Workplace


class EndedJob(JobInfo):
    def __init__(self, record: JobRecord, messages: str | None, result: str | None) -> None:
        super().__init__(record)
        self._status = status_of(record, State.FINISHED, messages, result)

    @property
    def status(self) -> JobStatus:
        return self._status


def _event(workplace: Workplace, event: str, payload: dict[str, Any]) -> dict[str, Any]:
    job = EndedJob(JobRecord(**payload["job"]), payload["messages"], payload["result"])
    failures = list(fire(workplace, event, job))
    return {"error": f"job {job.handle}: {'; '.join(failures)}"} if failures else {}


def _message(workplace: Workplace, channel: str, payload: dict[str, str]) -> dict[str, Any]:
    from tasktree.notify.sending import send

    try:
        send(channel, payload["title"], payload["body"], payload["kind"], workplace.settings)
    except Exception as error:
        return {"error": str(error)}
    return {}


def _check(workplace: Workplace, question: dict[str, Any]) -> dict[str, Any]:
    from tasktree.worker.checking import check

    try:
        return {"result": check(question, workplace.find)}
    except Exception as error:
        return {"error": str(error)}


def _call(workplace: Workplace, type_name: str, method: str) -> dict[str, Any]:
    try:
        loading.call(workplace.find(type_name, method).bind())
    except BaseException as error:
        return {"error": explain(error)}
    return {}


KINDS: dict[str, Callable[..., dict[str, Any]]] = {
    "event": _event,
    "message": _message,
    "check": _check,
    "call": _call,
}
