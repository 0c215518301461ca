"""A seeded site with a bit of everything. Its jobs and work items are written straight into the store."""

import json
import random
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from benchmarks.sites import Site as Folder
from tasktree import JobManager, JobOptions
from tasktree.scheduling.endings import judging
from tasktree.scheduling.job_templates import jobs_of
from tasktree.scheduling.state import identity
from tasktree.site import Site
from tasktree.store import logs, tables, work
from tasktree.store.active import queue
from tasktree.store.records import NewJob, Source, handle_of
from tasktree.store.servers import drains
from tasktree.store.sql import counters
from tasktree.store.sql.prepared import Prepared
from tasktree.text import reasons

SERVER = "web-1"
USUAL, BUSY, RARE = "Report", "Backlog", "Yearly"
"""Three schedules: one like any other, one with a fifth of the waiting jobs, and one that has never run."""
SAVED = "Tenants/1/Digest"
"""One of the schedules that code has saved."""
ONE_OFF = "send mail"
"""The name of another fifth of the waiting jobs."""
ITEM_TYPES = "mail", "thumbnail", "webhook", "export"

_MONTH = 30 * 86400
_ZONES = "UTC", "Europe/Copenhagen", "America/New_York", "Asia/Kolkata", "Australia/Sydney"
_RULES = (
    "daily at {hour:02}:{minute:02}",
    "weekdays at {hour:02}:{minute:02}",
    "weekly at Fri {hour:02}:{minute:02}",
    "{minute} {hour} * * Mon",
    "{minute} */6 * * *",
    "{minute} {hour} 1 * *",
    "daily between 01:00 and 05:00",
    "@{hour:02}:{minute:02}",
    "20200101|99990101|127|12:{minute:02}:00",
)
_WHAT_RUNS = "Command: Note", "Command: Note", "Type: body.scheduled", "Shell: 'true'"
_OPTIONS = (
    *[""] * 4,
    "Async: true",
    "Retries: 2\nTimeout: 10m",
    "Mutex: database",
    "Pool: reports",
    "Holidays: US",
    "Overlap: queue\nPriority: AboveNormal",
)
_ENDED = "id", "ordinal", "created", "started", "ended", "attempt", "server", "outcome", "cause"
_ADD_PAST_JOB = Prepared(tables.jobs.insert(), *NewJob._fields, *_ENDED)


class Size(NamedTuple):
    schedules: int
    saved_schedules: int
    past_jobs: int
    waiting_jobs: int
    work_items: int


class VariedSite(Folder):
    def __init__(self, size, store=None):
        """`store` is a PostgreSQL URL. Its one server is drained, so that an agent leaves the backlog alone."""
        super().__init__()
        self._random = random.Random(1)
        config = {"server": SERVER, "time_zone": "UTC", "pools": {"reports": 2}}
        self.config.write_text(json.dumps(config | ({"store": store} if store else {})))
        self._write_schedules(size.schedules)
        self.failed = []
        """The handles of failed jobs of the USUAL schedule."""
        with Site(self.config) as site:
            present, store = site.catalog.schedules, site.writable_store()
            with store.write() as tx:
                known = identity.register(tx, list(present.values()), present)
                drains.turn(tx, SERVER, draining=True)
            jobs = {
                each.name: jobs_of(each, known[key].series, site.settings, dict)[0]
                for key, each in present.items()
            }
            del jobs[RARE]
            self._add_history(store, jobs, size.past_jobs)
            self._add_backfill(store, jobs[BUSY], size.waiting_jobs // 5)
            self._add_work_items(store, size.work_items)
        self._save_schedules(size.saved_schedules)
        self.waiting = self._add_one_offs(size.waiting_jobs * 4 // 5)
        """The handles of some jobs that wait."""

    def _write_schedules(self, count):
        choose = self._random.choice
        for name, rule in {USUAL: "daily at 03:00", BUSY: "daily at 04:00", RARE: "0 0 29 2 *"}.items():
            self.write_item(f"Schedules/{name}", f"Command: Note\nSchedule: '{rule}'\n")
        for name in ITEM_TYPES:
            fields = f"Command: Consume\nSchedule: on arrival\nWork item type: {name}\nConcurrency: 2\n"
            self.write_item(f"Schedules/Consumers/Take {name}", fields)
        for number in range(count - 3 - len(ITEM_TYPES)):
            rule = choose(_RULES).format(hour=choose(range(24)), minute=choose(range(60)))
            when = f"Schedule: '{rule}'\nTime zone: {choose(_ZONES)}"
            if number % 20 in (1, 2, 3):
                when = f"After: Task{number - 1}"
            fields = f"{choose(_WHAT_RUNS)}\n{when}\n{choose(_OPTIONS)}\n"
            self.write_item(f"Schedules/Team{number // 40:02}/Task{number}", fields)

    def _save_schedules(self, count):
        """A digest for each customer, at a time of their choosing in their own zone."""
        choose = self._random.choice
        self.write_item("Commands/Digest", "Type: body.tenant\n")
        self.save_schedules(
            {
                "Command": "Digest",
                "Schedule": choose(_RULES[:3]).format(hour=choose(range(24)), minute=choose(range(0, 60, 5))),
                "Parameters": {"number": number},
                "Time zone": choose(_ZONES),
            }
            for number in range(count)
        )

    def _add_history(self, store, jobs, count):
        """Spread over a month. A few schedules have most of it, and one job in fifty has failed and left a log."""
        usual, kinds = jobs[USUAL], list(jobs.values())
        weights = [1 / rank for rank in range(1, len(kinds) + 1)]
        error = reasons.of(reasons.Code.ERROR, text="ConnectionError: the supplier did not answer").dump()
        chosen = self._random.choices(kinds, weights, k=count - 20) + [usual] * 20
        failures = []
        for start in range(0, count, 5000):
            with store.write() as tx:
                part, rows, chunks = chosen[start : start + 5000], [], []
                counters.take(tx, "ordinal", len(part))
                for number, job in zip(counters.take(tx, "job", len(part)), part, strict=True):
                    ended = tx.now - 60 - _MONTH * (1 - number / count)
                    due = int(ended - self._random.expovariate(0.5))
                    failed = self._random.random() < 0.02 or number > count - 20
                    outcome = ("failed", error) if failed else ("succeeded", None)
                    rows.append(
                        (*job.at(due, None, due), number, number, due, due, ended, 1, SERVER, *outcome)
                    )
                    if failed:
                        chunks.append(logs.Chunk(number, 0, b"Asking the supplier for prices\n" * 30))
                        self.failed += [handle_of(number)] if job is usual else []
                _ADD_PAST_JOB.run_each(tx, rows)
                logs.add(tx, chunks)
                failures += (chunk.job for chunk in chunks)
        with store.write() as tx:
            judging.judge_undone(tx, failures)

    def _add_backfill(self, store, job, count):
        job = job._replace(source=Source.BACKFILL.value)
        with store.write() as tx:
            queue.add(tx, [job.at(int(tx.now) - 3600 * hours, None, tx.now) for hours in range(count, 0, -1)])

    def _add_one_offs(self, count):
        """A quarter each: of one name, under mutexes, for later, and ready to start."""

        def options(number):
            name, more = (
                (ONE_OFF, {}),
                (f"sync {number}", {"mutex": f"customer {number % 400}"}),
                (f"remind {number}", {"start_at": datetime.now(UTC) + timedelta(days=1 + number % 30)}),
                (f"resize {number}", {}),
            )[number % 4]
            return JobOptions(name, type="body.note", parameters=["backlog"], **more)

        with JobManager(self.config) as jobs:
            return [job.handle for job in jobs.start_many(map(options, range(count)))[:20]]

    def _add_work_items(self, store, count):
        """A fifth are due tomorrow, and one in a hundred was set aside."""
        items = tables.work_items
        with store.write() as tx:
            for name in ITEM_TYPES:
                moments = [None if n % 5 else tx.now + 86400 for n in range(count // len(ITEM_TYPES))]
                work.add(
                    tx,
                    name,
                    [work.NewWorkItem(f'{{"order": {n}}}', None, at) for n, at in enumerate(moments)],
                )
            set_aside = items.update().where(items.c.id % 100 == 2)
            tx.connection.execute(
                set_aside.values(state="set_aside", attempts=5, error="ValueError: no order")
            )
