"""Schedules that code saves, beside APScheduler 3 and django-celery-beat, each on SQLite with every commit synced.

A store is filled before anything is measured. The processor time of a scheduler is what it spends on the changes,
which come a moment apart, until it is at rest again.
"""

import json
import statistics
import time
import urllib.request
from functools import partial

from benchmarks import lateness
from benchmarks.folder import Folder
from benchmarks.report import Row
from benchmarks.sites import Site, stamp
from tasktree import ScheduleManager
from tests.faults import processes

_PEERS = {"apscheduler": "APScheduler, SQLite", "beat": "django-celery-beat, SQLite"}
_CALLS = 200
_PAUSE = 0.02


def changes(effort):
    """One save and one delete among 1,000 saved schedules and among 100,000, and the agent idle among those."""
    small, large = effort.size(1000), effort.size(100_000)
    found = effort.medians(
        {"small": partial(_our_changes, small), "large": partial(_our_changes, large)}
        | {kind: partial(_their_changes, kind, large) for kind in _PEERS}
    )
    ours, rows = found["large"], []
    cases = {
        "save": "`save`: the caller",
        "delete": "`delete`: the caller",
        "agent": "Either: the agent's processor",
    }
    for key, case in cases.items():
        row = partial(Row, f"Among {large:,} saved schedules, {case}", "ms", ours[key])
        rows.append(row(f"tasktree among {small:,}", found["small"][key], ("≤", 1.5)))
        rows += [row(name, found[kind][key]) for kind, name in _PEERS.items() if key in found[kind]]
    return [*rows, Row(f"Idle with {large:,} saved schedules", "% of a core", ours["idle"], target=("<", 1))]


def burst(effort):
    """10,000 of 100,000 saved schedules due at once."""
    count, others = effort.size(10_000), effort.size(90_000)

    def ours():
        lead = 10 + (count + others) / 1500
        while True:
            first = round(time.time() + lead)
            with Site() as site:
                _fill(site, others, due=[f"{stamp(first)}|99990101|127|1h"] * count)
                _at_rest(site.start_agent()[0])
                if time.time() < first - 2.5:
                    time.sleep(first - time.time())
                    return {"last": max(note.began - note.due for note in site.wait_for_notes(count))}
            lead *= 1.5

    def theirs():
        return {"last": max(lateness.of_apscheduler("sqlite", count))}

    found = effort.medians({"tasktree": ours, "apscheduler": theirs})
    case = f"{count:,} saved schedules due at once, among {others:,} more: lateness of the last start"
    beside = "APScheduler, SQLite, with only those that are due"
    return [Row(case, "s", found["tasktree"]["last"], beside, found["apscheduler"]["last"], ("≤", 0.2))]


def page(effort):
    """The Schedules page with 100,000 saved schedules, each time just after a save."""
    count, root = effort.size(100_000), "/sitecore/system/Tasks/Schedules"
    views = {"first page": "", "one folder": f"folder={root}/Tenants/7", "a search": "q=tenants/77"}

    def measure():
        figures = {}
        for name, query in views.items():
            manager.save("New/Digest", command="Note", title=str(time.time()))
            began = time.perf_counter()
            web.open(f"{address}/sitecore/admin/schedules?{query}").read()
            figures[name] = (time.perf_counter() - began) * 1000
        return figures

    with Site() as site, ScheduleManager(site.config) as manager:
        _fill(site, count)
        site.start_tasktree("admin", "--port", "0")
        link = processes.wait_for(partial(_link_in, site.path / "log"), "the pages to start", 60)
        address, web = link.partition("/login")[0], _logged_in(link)
        measure()
        ours = effort.medians({"tasktree": measure})["tasktree"]
    return [
        Row(f"Schedules page, {count:,} saved: {name}", "ms", ours[name], target=("<", 500)) for name in views
    ]


def _link_in(log):
    return next((word for word in log.read_text().split() if "/login?token=" in word), None)


def _logged_in(link):
    web = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    web.open(link).read()
    return web


def _quiet_rule(number):
    """Due at a time of day that is hours away."""
    return f"daily at {(time.gmtime().tm_hour + 3 + number % 18) % 24:02}:{number % 60:02}"


def _fill(site, count, due=()):
    site.write_item("Commands/Note", "Type: body.tenant\n")
    site.save_schedules(
        {"Command": "Note", "Schedule": rule, "Parameters": {"number": number}, "Async": True}
        for number, rule in enumerate([*due, *map(_quiet_rule, range(count))])
    )


def _at_rest(process):
    """The processor time that it has used, once it has stopped working."""
    while True:
        before = processes.cpu_seconds(process.pid)
        time.sleep(1)
        if (used := processes.cpu_seconds(process.pid)) - before < 0.03:
            return used


def _median_call(call):
    times = []
    for number in range(_CALLS):
        time.sleep(_PAUSE)
        began = time.perf_counter()
        call(number)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def _our_changes(count):
    def save(n):
        manager.save(f"New/{n}/Digest", command="Note", schedule=_quiet_rule(n), parameters={"number": n})

    with Site() as site, ScheduleManager(site.config) as manager:
        _fill(site, count)
        agent, _ = site.start_agent()
        before = _at_rest(agent)
        figures = {
            "save": _median_call(save),
            "delete": _median_call(lambda n: manager.delete(f"New/{n}/Digest")),
        }
        after = _at_rest(agent)
        time.sleep(12)
        idle = (processes.cpu_seconds(agent.pid) - after) / 12
    return figures | {"agent": (after - before) * 1000 / (2 * _CALLS), "idle": 100 * idle}


def _their_changes(kind, count):
    with Folder() as folder:
        folder.finish(folder.start_peer("saved_schedules", kind, count, _CALLS))
        return json.loads((folder.path / "figures.json").read_text())
