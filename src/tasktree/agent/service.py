"""The agent's loop. Each turn waits for something to happen, then does all store work in one commit."""

from __future__ import annotations

import contextlib
import functools
import logging
import math
import queue as threads
from collections.abc import Callable, Sequence

from tasktree import clock
from tasktree.agent.engine import engine_for
from tasktree.agent.files import Files
from tasktree.agent.housekeeping import Housekeeping
from tasktree.agent.planning import Planning
from tasktree.agent.reader import Update
from tasktree.dispatch.dispatcher import Dispatcher
from tasktree.dispatch.loop import Loop
from tasktree.dispatch.outbox import Courier
from tasktree.dispatch.pool import Pool
from tasktree.errors import TasktreeError, short_path
from tasktree.notify import notifications
from tasktree.scheduling.access import store_of
from tasktree.scheduling.scheduler import Scheduler
from tasktree.scheduling.specs import setup_of
from tasktree.settings import Settings
from tasktree.store import agents, drains, outbox, presence, queue, switches
from tasktree.store.agents import Role
from tasktree.store.clock_jumps import ClockJumps
from tasktree.store.database import StoreError, Transaction
from tasktree.store.records import FAILURES, JobRecord, Outcome
from tasktree.tasks.features import active_features

_LOCK_PATIENCE = 0.5
_STORE_RETRY = 0.5
_LONGEST_SLEEP = 1.0
_WARM_AHEAD = 2.0
_ONCE_WAITS = 60.0
_LAST_WORDS = 5.0
_REREAD_WAITS = 5.0

log = logging.getLogger("tasktree")


class Agent:
    """`run` occupies its thread. `stop`, `reload` and `healthy` may be called from any, or from a signal handler."""

    def __init__(self, settings: Settings, role: Role = Role.SERVICE, jobs: Sequence[JobRecord] = ()) -> None:
        """`jobs`, all of one series, are what a SINGLE agent serves."""
        self.settings = settings
        self.on_ready: list[Callable[[], object]] = []
        """Called once, when the site has been read and the store written. They must not block."""
        self.on_beat: list[Callable[[], object]] = []
        """Called every few seconds for as long as the loop turns. They must not block."""
        self._role = role
        self._jobs = {job.id: job.series for job in jobs}
        store_of(settings).close()  # Makes or upgrades it, waiting its turn.
        self._store = store_of(settings, patience=_LOCK_PATIENCE, follow=False)
        with self._store.read() as tx:
            self._switches = switches.load(tx)
            self._skew, began = tx.now - clock.now(), tx.now
        self._me = agents.new(settings.server, role, began)
        self._loop = Loop()
        self._presence = presence.Presence(self._store.writable_run_folder(), self._me.id)
        self._pool = Pool(self._loop, self._presence.marks)
        self._told = False
        self._engine = engine_for(
            self._store, self._me, jobs[0] if jobs else None, self._loop.wake, self._hear_farm
        )
        self._dispatcher = Dispatcher(
            self._me.id, settings, self._pool, self._engine.intake, self._presence.marks, self._engine.fence
        )
        self._dispatcher.pause(True)  # Until the store has said whether this server is drained.
        self._couriers = [
            Courier(kind, self._me.id, Pool(self._loop, self._presence.marks), self._dispatcher.secrets)
            for kind in outbox.Kind
        ]
        self._updates: threads.SimpleQueue[Update] = threads.SimpleQueue()
        self._files = Files(settings, self._switches.features, self._deliver, follow=role is Role.SERVICE)
        self._planning = Planning(settings, self._files, once=role is Role.ONCE, in_farm=self._store.is_farm)
        self._housekeeping = Housekeeping()
        self._read = role is Role.SINGLE
        self._ready = False
        self._news = True
        self._beat_at = self._tick_at = self._retry_at = self._rereading_until = 0.0
        self._delayed: float | None = None
        self._steps = ClockJumps()
        self._trouble: str | None = None
        self._trouble_since = self._turned = clock.monotonic()
        self._stops = 0
        self._fatal: str | None = None
        self._grace_ends = self._patience_ends = math.inf

    def run(self) -> bool:
        """Serve until stopped or, for the other roles, until done. False if a job failed or went unrecorded."""
        self._presence.ignore_own_news()
        if not self._engine.listens:
            self._loop.watch(self._presence.bell, self._hear_bell)
        self._configure(
            self.settings, setup_of(self.settings, active_features(self.settings, self._switches.features)[0])
        )
        if self._role is not Role.SINGLE:
            self._files.start()
        try:
            while not self._is_done():
                self.step()
            self._sign_off()
        finally:
            self._close()
        if self._fatal:
            raise TasktreeError(self._fatal)
        return self._trouble is None and not any(self._dispatcher.outcomes[outcome] for outcome in FAILURES)

    def stop(self) -> None:
        """The first call lets running jobs finish for the grace period; a second ends them."""
        self._stops += 1
        self._loop.wake()

    def reload(self) -> None:
        self._files.hint(None)

    def healthy(self) -> bool:
        """Whether the loop turns and the store takes its writes."""
        now = clock.monotonic()
        store_is_fine = self._trouble is None or now - self._trouble_since < self._me.heartbeat
        return store_is_fine and self._engine.healthy and now - self._turned < self._me.quiet_after

    def step(self) -> None:
        self._turned = clock.monotonic()
        self._take_updates()
        if self._stops:
            self._wind_down()
        self._dispatcher.start_jobs()
        if self._wants_store_at() <= clock.monotonic():
            if self._dispatcher.in_burst:
                self._files.give_way()
            self._use_store(self._work)
            self._files.expect(*self._schedules_at())
            self._dispatcher.start_jobs()
        if clock.monotonic() >= self._tick_at:
            self._tick()
        deadlines = [self._dispatcher.watch_deadlines(), *(courier.proceed() for courier in self._couriers)]
        wake = min(self._wants_store_at(), self._tick_at, *deadlines)
        self._loop.wait(0 if self._is_done() else wake - clock.monotonic())

    def _deliver(self, update: Update) -> None:
        self._updates.put(update)
        self._loop.wake()

    def _hear_farm(self) -> None:
        """From another thread, perhaps during a transaction that began too early to see the news."""
        self._told = True
        self._loop.wake()

    def _hear_bell(self) -> None:
        self._presence.answer()
        self._news = True

    def _take_updates(self) -> None:
        if self._told:
            self._told, self._news = False, True
        while not self._updates.empty():
            update = self._updates.get()
            if update.settings:
                self._configure(update.settings, update.setup)
                if not self._read:
                    count = len(update.changed)
                    log.info(
                        "Agent on %s: %s schedule%s from %s",
                        *(
                            self._me.server,
                            f"{count:,}",
                            "" if count == 1 else "s",
                            short_path(self.settings.file),
                        ),
                    )
                self._read, self._beat_at, self._rereading_until = True, 0, 0
            self._planning.load(update.changed, update.removed, whole=update.settings is not None)
            self._me = self._me._replace(tree=self._planning.tree)

    def _configure(self, settings: Settings, setup: bytes) -> None:
        self.settings = settings
        self._planning.configure(settings)
        plans = self._role is not Role.SINGLE and settings.frequency > 0 and self._dispatcher.open
        self._me = self._me._replace(plans=plans, workers=settings.workers)
        self._dispatcher.configure(settings)
        self._pool.configure(setup)
        for courier in self._couriers:
            courier.secrets = self._dispatcher.secrets
            courier.pool.configure(setup)

    def _schedules_at(self) -> tuple[float, int]:
        """The monotonic time at which the scheduler has work, and how many jobs that may make."""
        if not (self._me.plans and self._read):
            return math.inf, 0
        moment, count = self._planning.wants_store_at()
        return max(self._as_monotonic(moment), self._rereading_until), count

    def _as_monotonic(self, moment: float) -> float:
        return clock.monotonic() + moment - clock.now() - self._skew

    def _wants_store_at(self) -> float:
        if self._news or any(courier.wants_store for courier in self._couriers):
            return self._retry_at
        delayed = math.inf if self._delayed is None else self._as_monotonic(self._delayed)
        wanted = min(self._beat_at, self._dispatcher.wants_store_at(), self._schedules_at()[0], delayed)
        return max(wanted, self._retry_at)

    def _use_store(self, work: Callable[[Transaction], None]) -> None:
        try:
            with self._store.write() as tx:
                work(tx)
        except StoreError as error:
            if self._trouble is None:
                self._trouble_since = clock.monotonic()
            if str(error) != self._trouble:
                log.error(
                    "%s. Jobs run on, and their outcomes are kept until it is back.", str(error).rstrip(".")
                )
            self._trouble, self._retry_at = str(error), clock.monotonic() + _STORE_RETRY
        else:
            if self._trouble:
                log.info("The store is back.")
            self._trouble = None

    def _work(self, tx: Transaction) -> None:
        self._follow_clock(tx)
        beat = clock.monotonic() >= self._beat_at
        news = self._news or beat
        if beat:
            self._engine.beat(tx, self._me, self.settings)
            notifications.find_late(tx, self.settings)
            if not self._ready:
                presence.forget_others(self._store.run_folder, {each.id for each in agents.unstopped(tx)})
        if news:
            drained = self._me.server.casefold() in drains.drained(tx)
            self._dispatcher.pause(drained and self._role is not Role.SINGLE)
        self._dispatcher.save(tx)
        known = self._switches
        if news or self._schedules_at()[0] <= clock.monotonic():
            known = switches.load(tx, known)
            if self._switches.features - known.features:
                # Nothing is planned until the site has been read without the feature's schedules.
                self._rereading_until = clock.monotonic() + _REREAD_WAITS
            if scheduler := self._scheduler_in(tx):
                scheduler.step(tx, known, functools.partial(self._servers, tx))
                if beat:
                    scheduler.remove_expired(tx)
        delayed = self._delayed
        if news or tx.news or (delayed is not None and delayed <= tx.now):
            queue.wake_delayed(tx)
            delayed = queue.next_delayed(tx)
        if news:
            self._engine.intake.on_news()
        self._dispatcher.claim(tx)
        for courier in self._couriers:
            courier.save(tx, take_more=news or tx.news)

        def committed() -> None:
            if known.features != self._switches.features:
                self._files.use_features(known.features)
            self._news, self._switches, self._delayed = tx.news, known, delayed
            if beat:
                self._beat_at = clock.monotonic() + self._me.heartbeat
            if self._read and not self._ready:
                self._ready = True
                for call in self.on_ready:
                    call()

        tx.afterwards.append(committed)

    def _scheduler_in(self, tx: Transaction) -> Scheduler | None:
        """None unless this agent is the one to plan, for as long as the transaction lasts."""
        if not (self._me.plans and self._read):
            return None
        self._planning.enter(self._engine.term(tx, self._me))
        return self._planning.scheduler if clock.monotonic() >= self._rereading_until else None

    def _servers(self, tx: Transaction) -> list[str]:
        """With every server drained, an occurrence still gets a job, which is then recorded as skipped."""
        return agents.serving(self._store, tx) or [self._me.server]

    def _follow_clock(self, tx: Transaction) -> None:
        self._skew = tx.now - clock.now()
        step = self._steps.since_last(tx)
        if abs(step) > 1:
            self._beat_at = 0  # By this clock the last heartbeat may be long ago, as after a suspension.
        if step < -1:
            log.warning("The clock was set back by %.0f s.", -step)
            if self._planning.scheduler:
                self._planning.scheduler.replan()

    def _tick(self) -> None:
        """What is done about once a second, with or without the store."""
        now = clock.monotonic()
        self._tick_at = now + _LONGEST_SLEEP
        if self._store.was_replaced():
            self._give_up(f"The store {self._store.label} was removed or replaced; start the agent again.")
        elif self._role is Role.ONCE and self._files.has_failed and not self._read:
            self._give_up("The site could not be read.")
        for pool in (self._pool, *(courier.pool for courier in self._couriers)):
            pool.tidy()
        if self._role is Role.SERVICE and not self._stops:
            at, count = self._schedules_at()
            # What is to be looked at already, as all is after a reload, may well start nothing.
            wanted = max(count if 0 < at - now < _WARM_AHEAD else 0, 1)
            self._pool.warm(min(wanted, self.settings.workers - len(self._dispatcher.running)))
            if self._ready:
                self._housekeeping.tick(self.settings)
        for call in self.on_beat:
            call()

    def _give_up(self, reason: str) -> None:
        """Stop as for a signal, and then fail, so that a service manager starts another."""
        if not self._fatal:
            self._fatal, self._stops = reason, self._stops or 1

    def _wind_down(self) -> None:
        running = list(self._dispatcher.running.values())
        if self._dispatcher.open:
            self._me, self._beat_at = self._me._replace(plans=False), 0
            self._dispatcher.close_intake()
            self._grace_ends = clock.monotonic() + self.settings.grace_period
            if running:
                log.info(
                    "Stopping. %s running job(s) have %s s to finish; a second signal ends them.",
                    *(len(running), self.settings.grace_period),
                )
        for run in running:
            if self._stops > 1:
                run.kill(Outcome.INTERRUPTED, "its agent was stopped")
            elif clock.monotonic() >= self._grace_ends:
                run.ask_to_stop(Outcome.INTERRUPTED, "its agent was stopped, and the grace period ran out")

    def _is_done(self) -> bool:
        if self._role is Role.SERVICE and not self._stops:
            return False
        idle = self._dispatcher.idle and all(courier.idle for courier in self._couriers)
        if self._stops:
            if self._dispatcher.open or self._dispatcher.running:
                return False
            self._patience_ends = min(
                self._patience_ends, clock.monotonic() + (_LAST_WORDS if self._stops == 1 else 0)
            )
            return idle or clock.monotonic() > self._patience_ends
        if not self._ready or self._news:
            return False
        if not idle or self._schedules_at()[0] < math.inf:
            return False
        if self._jobs:
            with contextlib.suppress(StoreError), self._store.read() as tx:
                return not any(job.id in self._jobs for job in queue.active(tx, set(self._jobs.values())))
            return False
        return self._delayed is None or self._as_monotonic(self._delayed) - clock.monotonic() > _ONCE_WAITS

    def _sign_off(self) -> None:
        def last_words(tx: Transaction) -> None:
            self._dispatcher.save(tx)
            for courier in self._couriers:
                courier.save(tx, take_more=False)
            self._dispatcher.claim(tx)
            if self._role is Role.ONCE and (scheduler := self._scheduler_in(tx)):
                scheduler.remove_expired(tx)
            outbox.release(tx, self._me.id)
            agents.stop(tx, self._me.id, tx.now)
            tx.news = True
            tx.afterwards.append(lambda: presence.forget(self._store.run_folder, self._me.id))

        self._dispatcher.close_intake()
        self._engine.close()
        self._use_store(last_words)
        if self._role is Role.ONCE:
            self._housekeeping.tick(self.settings)
            self._housekeeping.finish()

    def _close(self) -> None:
        for run in list(self._dispatcher.running.values()):
            run.kill(Outcome.INTERRUPTED, "its agent failed")
        self._engine.close()
        self._housekeeping.stop()
        for courier in self._couriers:
            courier.close()
        self._pool.close()
        if self._role is not Role.SINGLE:
            self._files.stop()
        self._loop.close()
        self._presence.close()
        self._store.close()
