"""`/metrics`, for Prometheus. All of it comes from the store, so any server of a farm tells the same."""

from __future__ import annotations

import itertools
import math
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from starlette.responses import Response
from starlette.routing import Route

from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import call
from tasktree.scheduling import identity
from tasktree.site.cache import SiteCache
from tasktree.store import agents, statistics, work
from tasktree.store.agents import Role
from tasktree.store.records import Outcome, Stage
from tasktree.terminal import printable

_HISTOGRAMS = {
    "duration": "How long the last attempt of each job ran.",
    "lateness": "From the due time of a scheduled job to its start.",
}


class _Snapshot(Collector):
    def __init__(self, metrics: Sequence[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterable[Metric]:
        return self._metrics


class _Scrapes:
    def __init__(self) -> None:
        self._successes: dict[str, float] = {}
        self._up_to = 0
        self._lock = threading.Lock()

    def answer(self, request: AdminRequest) -> Response:
        cache = request.cache
        with self._lock:
            metrics = [
                *_totals(statistics.totals(cache.site.store)),
                *_present(cache),
                *self._schedules(cache),
            ]
        collectors = CollectorRegistry()
        collectors.register(_Snapshot(metrics))
        encode, media_type = choose_encoder(request.http.headers.get("accept", ""))
        return Response(encode(collectors), media_type=media_type)

    def _schedules(self, cache: SiteCache) -> Iterator[Metric]:
        with cache.site.store.read() as tx:
            span = statistics.since(tx, self._up_to)
            self._successes |= statistics.last_successes(tx, span)
            self._up_to = span.last
        with cache.reading() as site, site.store.read() as tx:
            present = list(site.catalog.schedules.values())
            known = identity.identify(tx, present, site.catalog.schedules)
        latest: dict[tuple[str, ...], float] = {}
        for each in present:
            labels = each.path, each.database  # Two siblings may share a name.
            moment = self._successes.get(known[each.key].series, 0) if each.key in known else 0
            latest[labels] = max(latest.get(labels, 0), moment)
        yield _gauge(
            "schedule_last_success_timestamp_seconds",
            "When a job of the schedule last succeeded; 0 if the history has none.",
            latest,
            ["schedule", "database"],
        )
        invalid = sum(each.error is not None for each in present)
        yield _gauge("schedules_invalid", "Schedules that cannot run for a problem in a file.", {(): invalid})


def _totals(totals: Counter[str]) -> Iterator[Metric]:
    outcomes = CounterMetricFamily("tasktree_jobs", "Finished jobs, by outcome.", labels=["outcome"])
    for outcome in Outcome:
        outcomes.add_metric([outcome.value], totals[f"outcome {outcome}"])
    yield outcomes
    for name, meaning in _HISTOGRAMS.items():
        bounds = [floatToGoString(bound) for bound in (*statistics.BOUNDS[name], math.inf)]  # type: ignore[no-untyped-call]
        counts = itertools.accumulate(totals[f"{name} {place}"] for place in range(len(bounds)))
        buckets = list(zip(bounds, counts, strict=True))
        yield HistogramMetricFamily(
            f"tasktree_job_{name}_seconds", meaning, buckets, totals[f"{name} ms"] / 1000
        )


def _present(cache: SiteCache) -> Iterator[Metric]:
    store = cache.site.store
    with store.read() as tx:
        stages, depths = statistics.stages(tx), work.depths(tx)
        alive = sum(each.role == Role.SERVICE for each in agents.responsive(store, tx))
    waits = {("time",): Stage.DELAYED, ("turn",): Stage.BLOCKED, ("worker",): Stage.READY}
    queued: dict[tuple[str, ...], float] = {label: stages[stage] for label, stage in waits.items()}
    items: dict[tuple[str, ...], float] = {
        (name, state.value): counts.get(state, 0)
        for name, counts in depths.items()
        for state in work.ItemState
    }
    yield _gauge("queue_depth", "Queued jobs, by what they wait for.", queued, ["waiting_for"])
    yield _gauge(
        "jobs_running", "Jobs that an agent holds.", {(): stages[Stage.CLAIMED] + stages[Stage.RUNNING]}
    )
    yield _gauge("work_items", "Work items, by type and state.", items, ["type", "state"])
    yield _gauge("agents_up", "Agents with a fresh heartbeat.", {(): alive})


def _gauge(
    name: str, meaning: str, values: Mapping[tuple[str, ...], float], labels: Sequence[str] = ()
) -> Metric:
    gauge = GaugeMetricFamily(f"tasktree_{name}", meaning, labels=labels)
    for label_values, value in values.items():
        gauge.add_metric([printable(each) for each in label_values], value)
    return gauge


def route() -> Route:
    return call("/metrics", _Scrapes().answer)
