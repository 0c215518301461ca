"""Shell lines that are due at once, beside cronstable. It has no limit on how many run together, and no store."""

import sys
import time
from pathlib import Path

import yaml

from benchmarks.folder import Folder
from benchmarks.report import Row
from benchmarks.sites import Site, numbered
from tests.faults.processes import wait_for

_LINE = ": > ran/{}"
"""The file's time of change tells when the line ran. It uses no program but the shell."""


def burst(effort):
    """1,000 Shell jobs due at once."""
    count = effort.size(1000)
    ours, theirs = effort.medians(
        {"tasktree": lambda: _ours(count), "cronstable": lambda: _theirs(count)}
    ).values()
    case = f"{count:,} `Shell` jobs due at once: lateness of the last start"
    return [Row(case, "s", ours["last"], "cronstable", theirs["last"], ("≤", 0.5))]


def _ours(count):
    with Site() as site:
        due = _prepare(site, count)
        when = time.strftime("once at %Y-%m-%d %H:%M:%S", time.localtime(due))
        for number in range(count):
            site.write_item(
                f"Schedules/{numbered(number)}",
                f"Shell: '{_LINE.format(number)}'\nSchedule: {when}\nAsync: true\n",
            )
        site.start_agent()
        return _last_start(site, count, due)


def _theirs(count):
    with Folder() as folder:
        due = _prepare(folder, count)
        when = time.strftime("%S %M %H %d %m * %Y", time.gmtime(due))
        jobs = [
            {"name": f"j{number}", "command": _LINE.format(number), "schedule": when}
            for number in range(count)
        ]
        (folder.path / "jobs.yaml").write_text(yaml.safe_dump({"jobs": jobs}))
        folder.start(
            Path(sys.executable).with_name("cronstable"), "-c", "jobs.yaml", "--log-level", "WARNING"
        )
        return _last_start(folder, count, due)


def _prepare(folder, count):
    """Returns the due time."""
    (folder.path / "ran").mkdir()
    return round(time.time() + 6 + count / 150)


def _last_start(folder, count, due):
    time.sleep(due - time.time())
    ran = folder.path / "ran"
    wait_for(lambda: len(list(ran.iterdir())) >= count, f"{count:,} shell lines in {folder.path}", every=0.25)
    return {"last": max(file.stat().st_mtime for file in ran.iterdir()) - due}
