"""Calling the handlers of the config's `events`."""

from __future__ import annotations

from collections.abc import Iterator

from tasktree.api.status import JobInfo
from tasktree.worker import loading
from tasktree.worker.failures import explain
from tasktree.worker.workplace import Workplace


def fire(workplace: Workplace, event: str, job: JobInfo) -> Iterator[str]:
    """Call an event's handlers in order, and yield an account of each that fails."""
    for each in workplace.settings.events[event]:
        try:
            handler = workplace.find(each.type, each.method).bind()
            loading.call(handler, *loading.leading(handler, (job,)))
        except BaseException as error:
            yield f"{each.type}: {explain(error).reason}"
