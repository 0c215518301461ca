"""Each attempt is a span in the trace of the code that started it."""

import pytest
from opentelemetry.sdk.trace import TracerProvider

from tasktree import JobManager, JobOptions

TRACED = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from site_code import note
from tasktree import current_job

class Notes(SpanExporter):
    def export(self, spans):
        for span in spans:
            ids = dict(trace=span.context.trace_id, id=span.context.span_id, parent=span.parent.span_id)
            note("span", name=span.name, ok=span.status.is_ok, facts=dict(span.attributes), **ids)

provider = TracerProvider(shutdown_on_exit=False)
provider.add_span_processor(BatchSpanProcessor(Notes(), schedule_delay_millis=600_000))
trace.set_tracer_provider(provider)

async def flaky():
    with trace.get_tracer("mine").start_as_current_span("query"):
        pass
    assert current_job().status.attempt == 2
"""
UNTRACED = """
import sys

def relay():
    from tasktree import JobManager, JobOptions
    job = JobManager().start(JobOptions("flaky", type="traced.flaky", retries=1, retry_delay=0))
    return job.handle, "opentelemetry" in sys.modules
"""


@pytest.mark.parametrize("preload", [[], ["traced"]])
def test_attempts_are_exported_as_spans_of_the_callers_trace(site, preload):
    site.config(preload=preload)
    site.code(UNTRACED).with_name("traced.py").write_text(TRACED)
    with JobManager(site.config_file) as jobs:
        with TracerProvider().get_tracer("web").start_as_current_span("request") as request:
            relay = jobs.start(JobOptions("relay", type="site_code.relay"))
        site.start_agent()
        handle, was_imported = relay.wait(60).result
    assert was_imported == bool(preload)
    spans = site.wait_for_notes("span", 4 + len(preload))
    assert {span["trace"] for span in spans} == {request.context.trace_id}
    attempts, queries, relays = (
        [s for s in spans if s["name"] == name] for name in ("flaky", "query", "relay")
    )
    facts = [(s["facts"]["tasktree.job"], s["facts"]["tasktree.attempt"], s["ok"]) for s in attempts]
    assert facts == [(handle, 1, False), (handle, 2, True)]
    assert [span["parent"] for span in queries] == [span["id"] for span in attempts]
    assert {span["parent"] for span in attempts} == {relays[0]["id"] if preload else request.context.span_id}
