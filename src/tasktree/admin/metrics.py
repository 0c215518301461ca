"""`/metrics`, for Prometheus."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from starlette.responses import Response

from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import ApiRoute
from tasktree.host.terminal import printable
from tasktree.site.cache import SiteCache
from tasktree.site.health import metrics, trouble
from tasktree.site.health.metrics import Figures, LastSuccesses

_HISTOGRAMS = {
    "duration": "How long the last attempt of each job ran.",
    "lateness": "From the due time of a scheduled job to its start.",
}


class _Snapshot(Collector):
    def __init__(self, families: Sequence[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def _scrape(successes: LastSuccesses, request: AdminRequest) -> Response:
    families = [*_of_store(metrics.figures(request.site)), *_of_schedules(request.cache, successes)]
    encode, media_type = choose_encoder(request.http.headers.get("accept", ""))
    return Response(encode(_Snapshot(families)), media_type=media_type)


def _of_store(figures: Figures) -> Iterator[Metric]:
    outcomes = CounterMetricFamily("tasktree_jobs", "Finished jobs, by outcome.", labels=["outcome"])
    for outcome, count in figures.outcomes.items():
        outcomes.add_metric([outcome], count)
    yield outcomes
    for name, (buckets, seconds) in figures.histograms.items():
        named = [(floatToGoString(bound), count) for bound, count in buckets]  # type: ignore[no-untyped-call]
        yield HistogramMetricFamily(f"tasktree_job_{name}_seconds", _HISTOGRAMS[name], named, seconds)
    queued = {(cause,): count for cause, count in figures.queued.items()}
    yield _gauge("queue_depth", "Queued jobs, by what they wait for.", queued, ["waiting_for"])
    yield _gauge("jobs_running", "Jobs that an agent holds.", {(): figures.running})
    yield _gauge("work_items", "Work items, by type and state.", figures.work_items, ["type", "state"])
    yield _gauge("agents_up", "Agents with a fresh heartbeat.", {(): figures.agents_up})


def _of_schedules(cache: SiteCache, successes: LastSuccesses) -> Iterator[Metric]:
    successes.catch_up(cache.site)
    with cache.reading() as site:
        latest = successes.by_schedule(site)
        found = trouble.current(site)
        invalid = sum(each.error is not None for each in site.catalog.schedules.values())
    yield _gauge(
        "schedule_last_success_timestamp_seconds",
        "When a job of the schedule last succeeded; 0 if the history has none.",
        latest,
        ["schedule", "database"],
    )
    kinds = {(kind.value,): sum(each.kind is kind for each in found) for kind in trouble.TroubleKind}
    yield _gauge("trouble", "Entries in the list of `tasktree status`, by kind.", kinds, ["kind"])
    concerned = {
        (each.schedule.path, each.schedule.database, each.kind.value): 1 for each in found if each.schedule
    }
    yield _gauge(
        "schedule_trouble",
        "1 for each kind of trouble that a schedule has.",
        concerned,
        ["schedule", "database", "kind"],
    )
    owed: Counter[tuple[str]] = Counter()
    for each in found:
        if each.count:
            owed[each.schedule.path if each.schedule else each.name,] += each.count
    yield _gauge("owed_runs", "The runs that each task in `tasktree status` owes.", owed, ["task"])
    yield _gauge("schedules_invalid", "Schedules that cannot run for a problem in a file.", {(): invalid})


def _gauge(name: str, meaning: str, values: Mapping[Any, float], labels: Sequence[str] = ()) -> Metric:
    """The keys of `values` are tuples with a text for each label."""
    gauge = GaugeMetricFamily(f"tasktree_{name}", meaning, labels=labels)
    for label_values, value in values.items():
        gauge.add_metric([printable(each) for each in label_values], value)
    return gauge


def route() -> ApiRoute:
    scrape = functools.partial(_scrape, LastSuccesses())
    # Scrapers add arguments of their own.
    return ApiRoute("GET /metrics", scrape, "Figures for Prometheus.", str, arguments=None)
