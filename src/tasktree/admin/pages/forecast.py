"""The forecast as a timeline."""

from __future__ import annotations

import functools
import itertools
import threading
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from starlette.responses import Response
from starlette.routing import Route

from tasktree import clock
from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import page
from tasktree.insight.forecast import Forecast
from tasktree.site import insight
from tasktree.site.cache import SiteCache
from tasktree.tasks.schedule import Schedule

_PERIODS = {"1h": 3600, "6h": 6 * 3600, "24h": 86400, "7d": 7 * 86400}
_MOST_RUNS = 30_000
_SLOW = 2.0
_KEPT = 60.0
_LANES = 50
_MOST_FINDINGS = 20
_COLUMNS = 300
_TICKS = 6


class Bar(NamedTuple):
    kind: str
    left: float
    width: float
    """Both in percent of the period."""


class Lane(NamedTuple):
    schedule: Schedule
    runs: int
    bars: list[Bar]


class _Forecaster:
    """Works out one at a time, and keeps a slow one for a while, so that paging through it is quick."""

    def __init__(self) -> None:
        self._kept: tuple[int, float, Forecast] | None = None
        self._lock = threading.Lock()

    def of(self, cache: SiteCache, seconds: int) -> Forecast:
        with self._lock:
            if self._kept and self._kept[0] == seconds and clock.monotonic() < self._kept[1]:
                return self._kept[2]
            with cache.snapshot() as site:
                self._kept, began = None, clock.monotonic()
                forecast = insight.forecast(site, seconds, most_runs=_MOST_RUNS)
            if clock.monotonic() - began > _SLOW:
                self._kept = seconds, clock.monotonic() + _KEPT, forecast
            return forecast


def _forecast(forecaster: _Forecaster, request: AdminRequest) -> Response:
    period, start = request.choice("period", tuple(_PERIODS)) or "24h", request.number("start")
    forecast = forecaster.of(request.cache, _PERIODS[period])
    involved = [each.schedule for each in forecast.findings] + [each.schedule for each in forecast.runs]
    involved += [each.schedule for each in forecast.skips]
    text = request["q"].strip().casefold()
    chosen = {each.key: each for each in involved if text in f"{each.path}\n{each.title}".casefold()}
    length = max(forecast.until - forecast.start, 1)
    findings = [each for each in forecast.findings if each.schedule.key in chosen]
    return request.page(
        "forecast",
        forecast=forecast,
        findings=findings[:_MOST_FINDINGS],
        more_findings=len(findings[_MOST_FINDINGS:]),
        lanes=_lanes(forecast, length, list(chosen.values())[start : start + _LANES]),
        ticks=[forecast.start + length * step / _TICKS for step in range(_TICKS)],
        tick_form="%a %H:%M" if length > 86400 else "%H:%M",
        paging={"total": len(chosen), "start": start, "size": _LANES},
        period=period,
        periods=_PERIODS,
    )


def _lanes(forecast: Forecast, length: float, shown: list[Schedule]) -> list[Lane]:
    """Drawn on a grid, so that a schedule that runs every second is no more to draw than any other."""
    cells: dict[str, dict[int, str]] = {each.key: {} for each in shown}

    def paint(key: str, kind: str, first: float, last: float) -> None:
        if key in cells:
            left, right = (
                min(max(int((moment - forecast.start) / length * _COLUMNS), 0), _COLUMNS - 1)
                for moment in (first, last)
            )
            cells[key].update(dict.fromkeys(range(left, right + 1), kind))

    for skip in forecast.skips:
        paint(skip.schedule.key, "skipped", skip.first, skip.last)
    for run in forecast.runs:
        start = forecast.until if run.start is None else run.start
        if start - run.due >= 1:
            paint(run.schedule.key, "waits", run.due, start)
    for run in forecast.runs:
        if run.start is not None:
            paint(run.schedule.key, "runs", run.start, forecast.until if run.end is None else run.end)
    counts = Counter(run.schedule.key for run in forecast.runs)
    return [Lane(each, counts[each.key], list(_bars(cells[each.key]))) for each in shown]


def _bars(cells: dict[int, str]) -> Iterable[Bar]:
    for kind, group in itertools.groupby(range(_COLUMNS), cells.get):
        if kind:
            columns = list(group)
            yield Bar(kind, round(columns[0] * 100 / _COLUMNS, 2), round(len(columns) * 100 / _COLUMNS, 2))


def routes() -> list[Route]:
    return [page("forecast", functools.partial(_forecast, _Forecaster()))]
