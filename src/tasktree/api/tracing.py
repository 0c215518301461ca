"""Traces through OpenTelemetry's API. Nothing is imported unless the program itself has imported OpenTelemetry."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator

from tasktree.store.records import JobRecord

_API = "opentelemetry.trace"
_FLUSH_MILLISECONDS = 5000
_of_running_job: dict[str, str] = {}


def context() -> dict[str, str]:
    """The headers that name the caller's trace. A job that does not trace passes on those that it was given."""
    if _API not in sys.modules:
        return _of_running_job
    from opentelemetry import propagate

    headers: dict[str, str] = {}
    propagate.inject(headers)
    return headers


def attempt(job: JobRecord, headers: dict[str, str]) -> contextlib.AbstractContextManager[None]:
    """Makes an attempt a span, in the trace that the headers name or else in one of its own."""
    global _of_running_job
    _of_running_job = headers
    return _span(job, headers) if _API in sys.modules else contextlib.nullcontext()


@contextlib.contextmanager
def _span(job: JobRecord, headers: dict[str, str]) -> Iterator[None]:
    from opentelemetry import context, propagate, trace

    attributes: dict[str, str | int] = {
        "messaging.system": "tasktree",
        "messaging.operation.type": "process",
        "messaging.destination.name": job.category,
        "messaging.message.id": job.handle,
        "tasktree.task": job.name,
        "tasktree.job": job.handle,
        "tasktree.attempt": job.attempt,
    }
    token = context.attach(propagate.extract(headers))
    try:
        tracer = trace.get_tracer("tasktree")
        with tracer.start_as_current_span(job.name, kind=trace.SpanKind.CONSUMER, attributes=attributes):
            yield
    finally:
        context.detach(token)
        # An idle worker may be ended before the exporter's next round.
        if flush := getattr(trace.get_tracer_provider(), "force_flush", None):
            with contextlib.suppress(Exception):  # The job's outcome does not depend on its trace.
                flush(_FLUSH_MILLISECONDS)
