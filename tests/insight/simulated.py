"""The agent's own scheduler, dispatcher, intake and store under a simulated clock. Only the workers are made up."""

import math
from types import SimpleNamespace

from tasktree import clock
from tasktree.dispatch import dispatcher
from tasktree.dispatch.intake import LocalIntake
from tasktree.planner.admission import LANE_LIMIT
from tasktree.scheduling import recovery
from tasktree.scheduling.scheduler import Loaded, Scheduler
from tasktree.site import Site, insight
from tasktree.store import agents, history, policy, presence, queue, switches
from tasktree.store.claims import Report
from tasktree.store.records import Outcome

HAIR = 2**-12  # Later than a moment, by less than any test compares.


class World:
    """`seconds` says how long each schedule's jobs take, by name."""

    def __init__(self, monkeypatch, config, now, seconds=None):
        self.now = float(now)
        self.seconds = seconds or {}
        self.failing = set()
        self.me = None
        monkeypatch.setattr(clock, "now", lambda: self.now)
        monkeypatch.setattr(clock, "monotonic", lambda: self.now)
        monkeypatch.setattr(dispatcher, "_GROUP_STATES", 0)
        monkeypatch.setattr(dispatcher.batch, "may_join", lambda job: False)  # It takes a real worker.
        monkeypatch.setattr(dispatcher, "Run", lambda *given: _Work(self, *given))
        self.site = Site(config)
        self.store = self.site.writable_store()
        with self.store.read() as tx:
            driver = tx.connection.connection.dbapi_connection
        driver.execute("PRAGMA synchronous = OFF")

    def start(self, plans=True):
        settings = self.site.settings
        with self.store.write() as tx:
            for dead in agents.unstopped(tx):
                recovery.recover(self.store, tx, settings, dead, self._marks)
        self.me = agents.new(settings.server, agents.Role.SERVICE, self.now)
        self.me = self.me._replace(plans=plans, workers=settings.workers)
        self._presence = presence.Presence(self.store.run_folder, self.me.id)
        self._intake = LocalIntake(self.me.id, self.me.server)
        self._dispatcher = dispatcher.Dispatcher(self.me.id, settings, None, self._intake, -1, None)
        self._dispatcher.pause(False)
        self._scheduler = Scheduler(settings, SimpleNamespace(write_last_run=lambda runs: None))
        if plans:
            self.reload()

    def reload(self):
        self.site.refresh()
        schedules = self.site.catalog.schedules.values()
        self._scheduler.load(
            [Loaded(each, None if each.error else "{}") for each in schedules], [], whole=True
        )
        self.hear()

    def hear(self):
        """Another process has written to the store."""
        self._intake.on_news()
        self.settle()

    def crash(self):
        self._end_jobs()
        with self.store.write() as tx:
            self._dispatcher.save(tx)
            agents.beat(tx, self.me)
        self._marks = [
            presence.Mark(run.job.id, run.job.attempt, 0) for run in self._dispatcher.running.values()
        ]
        self._presence.close()
        self.me = None

    def run_to(self, moment):
        """What is due at that very moment is left for later."""
        while self.me and (following := self._next_event()) < moment:
            self.now = max(self.now, following)
            self.settle()
        self.now = float(moment)
        if self.me:
            with self.store.write() as tx:
                agents.beat(tx, self.me)

    def settle(self):
        """The agent's step, in its order, until nothing is left to do at this moment."""
        while True:
            self._end_jobs()
            self._dispatcher.watch_deadlines()
            with self.store.write() as tx:
                self._dispatcher.save(tx)
                self._scheduler.step(tx, switches.load(tx), lambda: [self.me.server])
                queue.wake_delayed(tx)
                self._delayed = queue.next_delayed(tx)
                self._dispatcher.claim(tx)
            self._dispatcher.start_jobs()
            if not tx.news and self._next_event() > self.now:
                return

    def close(self):
        if self.me:
            self._presence.close()
        self.site.close()

    def why(self, name, at=None, span=None):
        return insight.why(self.site, self.site.catalog.find(name), at, span)

    def records(self):
        with self.store.read() as tx:
            return history.finished(tx)[::-1] + queue.active(tx)

    def _end_jobs(self):
        for run in list(self._dispatcher.running.values()):
            if run.ends <= self.now:
                run.end()

    def _next_event(self):
        running = self._dispatcher.running.values()
        lanes = [at for run in running if run.job.sync and (at := run.began + LANE_LIMIT + HAIR) > self.now]
        others = (
            self._scheduler.wants_store_at()[0],
            self._dispatcher.wants_store_at(),
            self._delayed or math.inf,
        )
        return min(*others, *lanes, *(run.ends for run in running))


class _Work:
    """Stands for a job in a worker."""

    deadline, in_hand, properties, messages, fence = math.inf, 0, None, (), None
    takes_work = False
    output = SimpleNamespace(unsaved=list, saved=lambda: None)

    def __init__(self, world, owner, claim, place, started):
        self.job, self.place, self.policy = claim.job, place, policy.load(claim.job.policy)
        self.began, self.ends = started, started + world.seconds.get(claim.job.name, 1)
        self.outcome = self.reason = None
        self._world, self._owner = world, owner
        self._verdict = (
            (Outcome.FAILED, "disk full") if self.job.name in world.failing else (Outcome.SUCCEEDED, None)
        )

    def start(self, followers=()):
        assert not followers

    def report(self):
        return Report(self.began)

    def ask_to_stop(self, outcome, reason):
        self.ends, self._verdict = self._world.now, (outcome, reason)

    def end(self):
        self.duration = self._world.now - self.began
        self.outcome, self.reason = self._verdict
        self._owner.on_end(self)
