"""A site on real files and a real store, with a real agent that is stepped under a simulated clock.

One store object serves every history, because making one and compiling its statements costs more than a history.
"""

import contextlib
import gc
import itertools
import json
import logging
import math
import os
import shutil

from sqlalchemy import text

from tasktree import JobManager, protocol
from tasktree.agent import membership, service, store_access, trouble_watch
from tasktree.api import client
from tasktree.dispatch.processes.worker_process import Death
from tasktree.store import tables
from tasktree.store.active import queue
from tasktree.store.servers import agents, presence
from tests.histories.model import DAY, HOUR, Attempt, Model
from tests.insight import simulated

START = (
    1_767_571_200  # 2026-01-05 00:00 UTC. Files that were written so long before or after count as settled.
)
GRACE = HOUR
_MOST_STEPS = 2000

_CONFIG = {
    "time_zone": "UTC",
    "server": "web-1",
    "workers": 3,
    "grace_period": "1h",
    "pools": {"db": 1},
    "mail": {"host": "127.0.0.1", "port": 1},
    "defaults": {"Notify": "ops@example.org"},
}
# A farm goes by its database's clock. This replaces that clock in the one database that the test has made.
_POSTGRES_CLOCK = "CREATE TABLE simulated_clock AS SELECT now() AS moment;" + "".join(
    f"ALTER FUNCTION pg_catalog.{name} RENAME TO real_{name};"
    f"CREATE FUNCTION pg_catalog.{name}() RETURNS timestamptz LANGUAGE sql STABLE "
    "AS 'SELECT moment FROM simulated_clock';"
    for name in ("clock_timestamp", "statement_timestamp")
)


class World(simulated.World):
    """`url` is that of an empty PostgreSQL database. Without it the store is SQLite."""

    def __init__(self, monkeypatch, folder, url=None, **settings):
        self._folder, self._database, self._releases = folder, None, itertools.count()
        config = folder / "sitecore.config.yaml"
        config.write_text(json.dumps(_CONFIG | settings | ({"store": url} if url else {})))
        if url:
            import psycopg

            self._database = psycopg.connect(url, autocommit=True)
            self._database.execute(_POSTGRES_CLOCK)
        super().__init__(monkeypatch, config, START)
        monkeypatch.setattr(
            agents, "lease", lambda: 100.0 * DAY
        )  # No heartbeat makes up for a missing wake-up.
        for module in (store_access, trouble_watch, client):
            monkeypatch.setattr(module, "store_of", lambda *_, **__: self.store)
        # A farm's deliveries and leases need threads and real time. The scenarios of `tests.faults` try those.
        monkeypatch.setattr(membership, "engine_for", lambda store, *_: membership.LocalEngine(store, ()))
        for owner, name in (self.store, "close"), (gc, "freeze"):
            monkeypatch.setattr(owner, name, lambda: None)
        monkeypatch.setattr(logging.getLogger("tasktree"), "disabled", True)
        with self.store.read() as tx:
            driver = tx.connection.connection.dbapi_connection
            self._first_rows = {
                table: tx.connection.execute(table.select()).mappings().all()
                for table in tables.metadata.sorted_tables
            }
        if not url:
            driver.execute("PRAGMA synchronous = OFF")

    @property
    def now(self):
        return self._now

    @now.setter
    def now(self, moment):
        if self._database and moment != getattr(self, "_now", None):
            self._database.execute("UPDATE simulated_clock SET moment = to_timestamp(%s)", [moment])
        self._now = moment

    def reset(self, now):
        """An empty site, with no agent."""
        if self.agent:
            self._bury()
        self.now, self.model, self.jobs = now, Model(), JobManager(self.site.settings)
        self.failing, self.seconds, self._grace_ends = set(), {}, math.inf
        with self.store.write() as tx:
            for table, rows in self._first_rows.items():
                tx.connection.execute(table.delete())
                if rows:
                    tx.connection.execute(table.insert(), rows)
            if self._database:
                tx.connection.execute(text("DELETE FROM procrastinate_jobs"))
        for file in self.store.run_folder.glob("*.*"):
            if file.suffix in (".wake", ".marks"):
                file.unlink()
        self.site.__dict__.pop("catalog", None)
        self.swap_tree([])

    def active(self):
        with self.store.read() as tx:
            return queue.active(tx)

    def close(self):
        super().close()
        type(self.store).close(self.store)
        if self._database:
            self._database.close()

    # The files

    def save(self, *tasks):
        """Have these tasks' files say this from now on."""
        for task in tasks:
            self._file_of(self.model.tasks[task.name].now).unlink(missing_ok=True)
            self._write(task)
            self.model.tasks[task.name].set(self.now, task)
        self._tree_has_changed()

    def swap_tree(self, tasks):
        """Deploy a new folder with just these tasks, by swapping a link."""
        link, release = self._folder / "content", self._folder / f"tree-{next(self._releases)}"
        old = link.resolve()
        release.mkdir()
        link.unlink(missing_ok=True)
        link.symlink_to(release)
        if old != link:
            shutil.rmtree(old)
        for task in tasks:
            self._write(task)
            self.model.tasks[task.name].set(self.now, task)
        self._tree_has_changed()

    def _file_of(self, task):
        return self._folder.joinpath("content/system/Tasks/Schedules", task.folder, f"{task.name}.yaml")

    def _write(self, task):
        if task.fault != "deleted":
            fields = {
                "Type": f"work.{task.name}",
                **({"Schedule": str(task.rule)} if task.rule else {}),
                **task.fields,
            }
            fault = {"field": "Timout: 1h\n", "yaml": "Title: [unclosed\n", None: ""}[task.fault]
            file = self._file_of(task)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(
                "".join(f"{name}: {json.dumps(value)}\n" for name, value in fields.items()) + fault
            )
            os.utime(file, (self.now, self.now))

    def _tree_has_changed(self):
        self._is_stale = True
        if self.agent:
            self.reload()

    def fresh_site(self):
        """The site as a command sees it that is typed now."""
        if self._is_stale:
            self._is_stale = False
            self.site.refresh([self._folder / "content"])
        return self.site

    # The agent

    def start(self):
        self.agent = service.Agent(self.site.settings, make_pool=lambda loop, marks: _Pool(self, loop, marks))
        self.model.agent.set(self.now, "up")
        self.reload()

    def reload(self):
        """What the agent's file thread does."""
        if update := self.agent.planning.files._reader.read(None):
            self.agent.planning._deliver(update)
        self.settle()

    def stop(self):
        """SIGTERM. A second one ends the jobs."""
        if self.model.agent.now == "up":
            self.model.agent.set(self.now, "stopping")
            self._grace_ends = self.now + GRACE
        self.agent.stop()
        self.settle()

    def kill(self):
        with self.store.write() as tx:
            agents.renew(tx, self.me.id)  # A real agent's last heartbeat is seconds old, and this one's days.
        self._bury()

    def hear(self):
        if self.agent:
            super().hear()

    def run_to(self, moment):
        while self.agent and (event := self._next_event) < moment:
            self.now = max(self.now, event)
            self.settle()
        self.now = float(moment)

    def settle(self):
        for _ in range(_MOST_STEPS):
            for worker in [each for each in self.workers if each.ends <= self.now]:
                worker.proceed()
            wake = self.now + self.agent.step()
            if self.agent._is_done():
                self.agent._sign_off()
                self._bury()
                return
            lanes = (each.began + simulated.LANE_LIMIT + simulated.HAIR for each in self.workers)
            timers = [at for at in (*lanes, self._grace_ends) if at > self.now]
            self._next_event = min(wake, *timers, *(each.ends for each in self.workers), math.inf)
            if self._next_event > self.now:
                return
        raise AssertionError("idle: the agent's loop turns without end")

    def _bury(self):
        for worker in self.workers:
            worker.note_end(succeeded=False)
        self._grace_ends = math.inf
        self.model.agent.set(self.now, "down")
        super()._bury()


class _Pool(simulated._Pool):
    def take(self, kind, *, site_code):
        return _Worker(self._world, self._marks)


class _Worker:
    """Whether a job fails, and how long it takes, is what the world says of its name as it begins."""

    pid = None

    def __init__(self, world, marks):
        self._world, self._marks = world, marks
        self._attempt = self._item = self._item_type = None
        self._items, self._last_item, self._is_stopped = [], 0, False
        self.began, self.ends = -math.inf, world.now

    def assign(self, task):
        self._task = task
        task.on_ready(self)

    def send(self, message):
        world = self._world
        if isinstance(message, protocol.WorkItems):
            self._items = [item for item, _, _ in message.items]
            self._item_type = self._item_type if self._items else None
            self.ends = world.now
            return
        world.workers.append(self)
        if isinstance(message, protocol.RunJobs):
            (self._order,) = message.jobs
            job = self._order.job
            self._attempt = Attempt(job.id, job.attempt, job.name, job.source, job.due, world.now)
            world.model.attempts.append(self._attempt)
            self._mark(0)
            self._fails, self._seconds = job.name in world.failing, world.seconds.get(job.name, 1)
            self._item_type = json.loads(self._order.spec).get("work")
            self._is_consumer, self._has_failed = bool(self._item_type), self._fails and not self._item_type
            self.began, self.ends = world.now, world.now + (0 if self._item_type else self._seconds)

    def proceed(self):
        """Its time has come: end the job or the work item in hand, or begin the next."""
        if self._item:
            self._end_item()
        if self._items and not self._is_stopped:
            self._item = self._items.pop(0)
            self._mark(self._item)
            self.ends = self._world.now + min(self._seconds, HOUR)
        elif self._item_type:
            self.ends = math.inf
            last, self._last_item, self._items = self._last_item, 0, []
            self._task.on_message(protocol.TakeItems(self._item_type, 0 if self._is_stopped else 1, last))
        else:
            self._world.workers.remove(self)
            failed = self._attempt and (self._has_failed or self._is_stopped)
            self.note_end(succeeded=not failed)
            self._task.on_message(protocol.Done("disk full" if failed and not self._is_consumer else None))

    def note_end(self, *, succeeded):
        if self._attempt:
            self._attempt.ended, self._attempt.succeeded = self._world.now, succeeded

    def terminate(self):
        self._is_stopped = True
        if self.ends < math.inf:
            self.ends = self._world.now

    def kill(self):
        with contextlib.suppress(ValueError):
            self._world.workers.remove(self)
            self.note_end(succeeded=False)
            if self._task:
                self._task.on_death(Death("was killed"))

    def _end_item(self):
        item, self._item = self._item, None
        self._last_item = item
        if self._fails or self._is_stopped:
            self._has_failed = True
            self._task.on_message(protocol.ItemFailed(item, "refused", self._is_stopped))
        else:
            self._world.model.items_done.append(item)

    def _mark(self, item):
        job = self._order.job
        presence.write_mark(self._marks, self._order.mark, presence.Mark(job.id, job.attempt, item))
