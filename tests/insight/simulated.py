"""A real agent, stepped under a simulated clock. Only its workers, and the thread that reads files, are made up."""

import math
from dataclasses import replace

from tasktree import protocol
from tasktree.agent import service
from tasktree.agent.reader import SiteUpdate
from tasktree.dispatch import dispatcher
from tasktree.dispatch.batches import running
from tasktree.dispatch.claims import held_jobs, sources
from tasktree.dispatch.processes.pool import Pool
from tasktree.dispatch.processes.worker_process import Death
from tasktree.host import clock
from tasktree.planner.admission import LANE_LIMIT
from tasktree.scheduling.state.loaded_schedule import LoadedSchedule
from tasktree.site import Site, insight
from tasktree.store.active import queue
from tasktree.store.finished import history
from tasktree.store.maintenance import pruning
from tasktree.store.servers import agents, presence
from tasktree.store.sql import counters

HAIR = 2**-12  # Later than a moment, by less than any test compares.


class World:
    """`seconds` says how long each schedule's jobs take, by name."""

    def __init__(self, monkeypatch, config, now, seconds=None):
        self.now = float(now)
        self.seconds = seconds or {}
        self.failing = set()
        self.workers = []
        self.agent = None
        monkeypatch.setattr(agents, "lease", lambda: 86400.0)  # So that days pass in few heartbeats.
        monkeypatch.setattr(clock, "now", lambda: self.now)
        monkeypatch.setattr(clock, "monotonic", lambda: self.now)
        monkeypatch.setattr(service, "_TICK", math.inf)
        monkeypatch.setattr(running, "_watch_memory", lambda *_: math.inf)
        monkeypatch.setattr(running, "SHORTEST_GROUPING", 0)
        monkeypatch.setattr(sources.StoreSource, "grouping", 0)
        monkeypatch.setattr(dispatcher, "_GROUP_WHILE_IDLE", 0)
        monkeypatch.setattr(held_jobs, "batch_key", lambda job: None)  # It takes a real worker.
        monkeypatch.setattr(service.Agent, "_tidy_memory", lambda _: None)  # It would search all of pytest's.
        monkeypatch.setattr(service.Housekeeping, "tick", lambda *_: None)
        monkeypatch.setattr(service.TroubleWatch, "tick", lambda *_: None)  # Tests call `check_now`.
        self.site = Site(config)
        self.store = self.site.writable_store()

    @property
    def me(self):
        return self.agent and self.agent.membership.me

    def start(self, plans=True, reads=True):
        """With `reads=False`, the agent is left waiting for its first reading of the files."""
        self.agent = service.Agent(self.site.settings, make_pool=lambda loop, marks: _Pool(self, loop, marks))
        for store in (self.store, self.agent._access.store):
            with store.read() as tx:
                driver = tx.connection.connection.dbapi_connection
            if not store.is_farm:
                driver.execute("PRAGMA synchronous = OFF")
        if reads:
            self.reload(plans)
        else:
            self.hear()

    def reload(self, plans=True):
        """With `plans=False`, the agent reads the site as if its config had `frequency: 0`."""
        self.site.refresh()
        catalog = self.site.catalog
        loaded = [
            LoadedSchedule.of(each, catalog.trees.get(each.database)) for each in catalog.schedules.values()
        ]
        settings = self.site.settings if plans else replace(self.site.settings, frequency=0)
        self.agent.planning._deliver(SiteUpdate(loaded, [], settings, self.agent.setup))
        self.hear()

    def hear(self):
        """Another process has written to the store."""
        self.agent.membership.store_has_changed = True
        self.settle()

    def crash(self):
        self._end_jobs()
        with self.store.write() as tx:
            self.agent._dispatcher.save(tx, self.me, self.site.settings)
            agents.beat(tx, self.me)
        self._bury()

    def run_to(self, moment):
        """What is due at that very moment is left for later."""
        while self.agent and self._next_event < moment:
            self.now = max(self.now, self._next_event)
            self.settle()
        self.now = float(moment)
        if self.agent:
            with self.store.write() as tx:
                agents.beat(tx, self.me)

    def settle(self):
        """Step the agent until nothing is left to do at this moment."""
        while True:
            self._end_jobs()
            wake = self.now + self.agent.step()
            lanes = [at for each in self.workers if (at := each.began + LANE_LIMIT + HAIR) > self.now]
            self._next_event = min(wake, *lanes, *(each.ends for each in self.workers), math.inf)
            if self._next_event > self.now:
                return

    def close(self):
        if self.agent:
            self._bury()
        self.site.close()

    def why(self, name, at=None, span=None):
        return insight.why(self.site, self.site.catalog.find(name), at, span)

    def prune(self, history_days):
        """As an agent that has pruned every hour, and so trusts the clock."""
        with self.store.write() as tx:
            counters.put(tx, "pruned", int(self.now))
        list(pruning.prune(self.store, history_days))

    def records(self):
        with self.store.read() as tx:
            return history.finished(tx)[::-1] + queue.active(tx)

    def _end_jobs(self):
        for worker in [each for each in self.workers if each.ends <= self.now]:
            worker.end()

    def _bury(self):
        """As after `kill -9`: nothing more is recorded."""
        agent, self.agent, self.workers = self.agent, None, []
        agent.membership.close()
        agent.loop.close()
        agent._access.store.close()


class _Pool(Pool):
    def __init__(self, world, loop, marks):
        super().__init__(loop, marks)
        self._world = world

    def take(self, kind, *, site_code):
        return _Worker(self._world, self._marks)

    def give_back(self, worker, *, reusable):
        pass

    def prepare(self, count):
        pass


class _Worker:
    pid = None

    def __init__(self, world, marks):
        self._world, self._marks = world, marks

    def assign(self, task):
        self._task = task
        task.on_ready(self)

    def send(self, message):
        (order,) = message.jobs
        world, job = self._world, order.job
        presence.write_mark(self._marks, order.mark, presence.Mark(job.id, job.attempt, 0))
        self.began, self.ends = world.now, world.now + world.seconds.get(job.name, 1)
        self._error = "disk full" if job.name in world.failing else None
        world.workers.append(self)

    def terminate(self):
        self.ends = self._world.now

    def kill(self):
        self._world.workers.remove(self)
        self._task.on_death(Death("was killed"))

    def end(self):
        self._world.workers.remove(self)
        self._task.on_message(protocol.Done(self._error))
