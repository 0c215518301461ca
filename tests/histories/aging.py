"""A varied site that one agent serves for a long simulated time, with the same load in each period.

Names keep changing, as on a real site: schedules are renamed, come and go, and each job from code has its own key.
"""

import contextlib
import gc
import itertools
import os
import shutil
import time
from collections import Counter
from datetime import UTC, datetime
from random import Random
from typing import NamedTuple

from sqlalchemy import func, select

from tasktree import JobManager, JobOptions, ScheduleManager
from tasktree.agent import service, trouble_watch
from tasktree.site.owed import dismissing
from tasktree.site.runs import work_items
from tasktree.site.tree import switching
from tasktree.site.tree.checking import ParameterCheck
from tasktree.store import tables
from tasktree.store.maintenance import pruning
from tests.histories import operations, world
from tests.histories.model import DAY, HOUR, MINUTE, Model

_LASTING = {
    "Extract": "Schedule: '@02:00'\nMutex: disk\nRetries: 1\nRetry delay: 10m",
    "Load": "After: Extract\nPool: db",
    "Report": "After: Load\nFinish by: '06:00'",
    "Backup": "Schedule: '@01:30'\nMutex: disk\nHolidays: US",
    "Poll": "Schedule: 6h",
    "Process": "After: Poll\nWork item type: file",
    "Publish": "After: Process",
    "Digest": "After: Process\nSchedule: '@07:00'",
    "Resize": "Schedule: on arrival\nWork item type: image",
    "Ledger": "Schedule: '0 */12 * * *'\nCatch up: all\nPool: db\nFinish by: 3h",
    "Slow": "Schedule: '0 */8 * * *'\nAsync: true",
    "Receipt": "Retries: 1\nConcurrency: 2",
    "Neglected": "Schedule: '@05:00'\nCatch up: all\nFinish by: 2h",
}
_CONSUMER = "Type: work.take\nSchedule: on arrival"
_SECONDS = {"Extract": HOUR, "Load": 20 * MINUTE, "Backup": 45 * MINUTE, "Slow": 9 * HOUR}
_UNRELIABLE = "Extract", "Ledger", "Poll", "Receipt", "Resize", "Webhook"
_TURNS_A_DAY = 8
_TENANTS = 4
_tidy_memory, _freeze = service.Agent._tidy_memory, gc.freeze


class Period(NamedTuple):
    """What the agent did in one period, and what it held at the end."""

    occurrences: int
    deploys: int
    seconds: Counter
    """Of processor time, by activity."""
    steps: Counter
    """Thousands of instructions of SQLite's virtual machine, by activity."""
    statements: int
    """Counted on SQLite only."""
    rows: Counter
    """By table."""


class AgingSite(world.World):
    """Each deploy makes a new release folder, and swaps the link through which the agent knows the site."""

    def __init__(self, monkeypatch, folder, url=None, history_days=30):
        self._link, self._deploys, self._numbers = folder / "current", 0, itertools.count()
        (folder / "releases/0").mkdir(parents=True)
        self._link.symlink_to("releases/0")
        store = url or str(folder / "store.db")
        super().__init__(monkeypatch, self._link, url, history_days=history_days, store=store)
        monkeypatch.setattr(service.Agent, "_tidy_memory", _tidy_memory)
        monkeypatch.setattr(gc, "freeze", _freeze)
        monkeypatch.setattr(
            ParameterCheck, "fault", lambda *_, **__: None
        )  # It starts a process after each deploy.
        self._config = self.site.settings.file.read_text()
        self._seconds, self._steps, self._counts = Counter(), Counter(), Counter()
        self._activity = None
        self.model, self.seconds, self._grace_ends = Model(), _SECONDS, float("inf")
        self._write_schedules(self._link)
        self.start()
        self.agent.planning.files._follow = False
        self.jobs, self._saved = JobManager(self.site.settings), ScheduleManager(self.site.settings)
        self._deadlines = trouble_watch.DeadlineWatch()
        if not url:
            with self.store.read() as tx:
                driver = tx.connection.connection.dbapi_connection
            driver.set_progress_handler(lambda: self._steps.update([self._activity]), 1000)
            driver.set_trace_callback(lambda _: self._counts.update([self._activity and "statements"]))

    def close(self):
        super().close()
        gc.unfreeze()

    def live(self, days, deploys):
        """One period. Its random choices are the same each time."""
        random, began, turns = Random(0), self.now, days * _TURNS_A_DAY
        self._seconds, self._steps, self._counts = Counter(), Counter(), Counter()
        for turn in range(turns):
            self.failing = {"Neglected", *(name for name in _UNRELIABLE if random.random() < 0.15)}
            self._use(random)
            for _ in range((turn + 1) * deploys // turns - turn * deploys // turns):
                self._deploy()
            self.run_to(began + (turn + 1) * DAY / _TURNS_A_DAY)
            self._tend()
            if turn % _TURNS_A_DAY == _TURNS_A_DAY // 2:
                self._operate(turn // _TURNS_A_DAY)
            self._counts["occurrences"] += len(self.model.attempts)
            self.model = Model()
        with self.store.read() as tx:
            rows = {
                name: tx.connection.scalar(select(func.count()).select_from(table))
                for name, table in tables.metadata.tables.items()
            }
        del self._steps[None]
        counts = self._counts
        return Period(
            counts["occurrences"], deploys, self._seconds, self._steps, counts["statements"], Counter(rows)
        )

    def settle(self):
        """Also does what the agent asks of its file thread."""
        files = self.agent.planning.files
        with self._measured("loop"):
            super().settle()
            while not files._requests.empty():
                while not files._requests.empty():
                    files._requests.get()()
                super().settle()
            files.last_runs.write_some(files._reader.catalog)

    @contextlib.contextmanager
    def _measured(self, activity):
        """Only the agent's work counts, and not that of the callers and the operator."""
        outer, began = self._activity, time.process_time()
        self._activity = outer or activity
        yield
        self._activity = outer
        if not outer:
            self._seconds[activity] += time.process_time() - began

    def _tend(self):
        """What the agent's other threads do."""
        with self._measured("trouble"):
            self.agent.trouble_watch._check(self.agent.settings, self._deadlines)
        with self._measured("pruning"):
            for _ in pruning.prune(self.store, self.agent.settings.history_days):
                pass
        self.hear()

    def _deploy(self):
        old, self._deploys = self._link.resolve(), self._deploys + 1
        release = old.with_name(str(self._deploys))
        self._write_schedules(release)
        (release / self.site.settings.file.name).write_text(self._config)
        self._link.unlink()
        self._link.symlink_to(release)
        self.run_to(self.now + 10)
        with self._measured("deploys"):
            self.reload()
        if self._deploys > 1:  # The first release has the store.
            shutil.rmtree(old)
        self.site.refresh([self._link / "content"])

    def _write_schedules(self, release):
        number = self._deploys
        files = {f"Schedules/{name}": f"Type: work.{name}\n{fields}" for name, fields in _LASTING.items()}
        files |= {
            "Commands/Remind": "Type: work.remind",
            f"Schedules/Renamed{number}": "Type: work.renamed\nSchedule: 12h\nLast run: ''",
            "Schedules/Edited": f"Type: work.edited\nSchedule: '{number % 60} 4 * * *'",
            "Schedules/Fragile": f"Type: work.fragile\nSchedule: '@03:00'\n{'Timout: 1h' * (number % 7 == 1)}",
        }
        for each in range(number - 2, number + 1):
            files |= {
                f"Schedules/Campaign{each}/Send{each}": f"Type: work.send{each}\nSchedule: 1d\nLast run: ''",
                f"Schedules/Campaign{each}/Count{each}": f"Type: work.count{each}\nAfter: Send{each}",
                f"Schedules/Campaign{each}/Take{each}": f"{_CONSUMER}\nWork item type: t{each}",
            }
        for name, fields in files.items():
            file = release / f"content/system/Tasks/{name}.yaml"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{fields}\n")
            os.utime(file, (self.now, self.now))

    def _use(self, random):
        """What an application does in one turn."""
        number = next(self._numbers)
        self.jobs.start("Receipt", key=f"order-{number}")
        self.jobs.start(JobOptions(f"Hook{number}", type="work.webhook", mutex=f"customer-{number}"))
        if random.random() < 0.3:
            self.jobs.start(JobOptions("Webhook", type="work.webhook", retries=1, pool="db"))
        if random.random() < 0.5:
            work_items.add(self.site, random.choice(["image", "image", "file"]), None, f"item-{number}", None)
        far_off = datetime.fromtimestamp(self.now + 400 * DAY, UTC)
        self._saved.save("Renewal", command="Remind", schedule=f"once at {far_off:%Y-%m-%d %H:%M}")
        self._saved.save(f"Tenants/{number}/Remind", command="Remind", schedule="daily at 09:00")
        self._saved.delete(f"Tenants/{number - _TENANTS}", recursive=True)
        self.hear()

    def _operate(self, day):
        """What an operator does each day. Nobody attends to Neglected, which owes ever more."""
        self.site.refresh_saved()
        for name in "Extract", "Ledger", "Receipt":
            operations.retry_owed(self, name)
        dismissing.dismiss(self.site, dismissing.of_name(self.site, "work.webhook"), operations.WHO)
        switching.switch(self.site, "Backup", enabled=day % 2 == 0, who=operations.WHO)
        switching.switch(self.site, f"Send{self._deploys - 2}", enabled=False, who=operations.WHO)
        self.hear()

    def fresh_site(self):
        return self.site
