"""The forecast as a timeline."""

from __future__ import annotations

import functools
import threading
from typing import NamedTuple
from zoneinfo import ZoneInfo

from starlette.responses import Response
from starlette.routing import Route

from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import page
from tasktree.host import clock
from tasktree.site import timeline
from tasktree.site.cache import SiteCache
from tasktree.site.search import Search
from tasktree.site.timeline import Timeline

_SLOW = 2.0
_KEPT = 60.0
_ROWS = 50
_FINDINGS = 5
_HOUR = 3600


class PeriodChoice(NamedTuple):
    seconds: int
    tick: int
    """The seconds between two labels of the axis, by the local clock."""


_PERIODS = {
    "1h": PeriodChoice(_HOUR, 600),
    "6h": PeriodChoice(6 * _HOUR, _HOUR),
    "24h": PeriodChoice(24 * _HOUR, 4 * _HOUR),
    "7d": PeriodChoice(7 * 24 * _HOUR, 24 * _HOUR),
}


class _Forecaster:
    """Makes one forecast at a time, and keeps a slow one for a while, so that paging through it is quick."""

    def __init__(self) -> None:
        self._kept: tuple[tuple[int, int], float, Timeline] | None = None
        self._lock = threading.Lock()

    def of(self, cache: SiteCache, seconds: int) -> Timeline:
        with self._lock:
            key = seconds, cache.changes
            if self._kept and self._kept[0] == key and clock.monotonic() < self._kept[1]:
                return self._kept[2]
            with cache.snapshot() as site:
                self._kept, began = None, clock.monotonic()
                found = timeline.of_period(site, seconds)
            if clock.monotonic() - began > _SLOW:
                self._kept = key, clock.monotonic() + _KEPT, found
            return found


def _forecast(forecaster: _Forecaster, request: AdminRequest) -> Response:
    name, search = request.choice("period", tuple(_PERIODS)) or "24h", Search(request["q"])
    period, start, first_finding = _PERIODS[name], request.number("start"), request.number("findings")
    found = forecaster.of(request.cache, period.seconds)
    rows = [row for row in found.rows if search.finds_schedule(row.schedule)]
    findings = [each for each in found.findings if search.finds_schedule(each.schedule)]
    return request.page(
        "forecast",
        timeline=found,
        findings=findings[first_finding : first_finding + _FINDINGS],
        findings_paging={"total": len(findings), "start": first_finding, "size": _FINDINGS},
        rows=rows[start : start + _ROWS],
        paging={"total": len(rows), "start": start, "size": _ROWS},
        ticks=ticks(found.start, period, request.site.settings.time_zone),
        percent=lambda moment: round(min(max((moment - found.start) / period.seconds, 0), 1) * 100, 2),
        period=name,
        periods=_PERIODS,
    )


def ticks(start: float, period: PeriodChoice, zone: ZoneInfo) -> list[tuple[int, str]]:
    """The round local times in the period, with their labels. Every zone's offset is a multiple of 5 minutes."""
    found = []
    for moment in range(int(start) // 300 * 300 + 300, int(start) + period.seconds, 300):
        local = clock.to_datetime(moment, zone)
        if (local.hour * _HOUR + local.minute * 60) % period.tick == 0:
            label = f"{local:%a} {local.day}" if period.tick >= 24 * _HOUR else f"{local:%H:%M}"
            found.append((moment, label))
    return found


def routes() -> list[Route]:
    return [page("forecast", functools.partial(_forecast, _Forecaster()))]
