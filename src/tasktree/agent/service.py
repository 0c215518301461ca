"""The agent's loop, and how it stops. Each turn waits for an event, then does all store work in one commit."""

from __future__ import annotations

import contextlib
import gc
import logging
import math
import signal
from collections.abc import Callable

from tasktree import recurrence
from tasktree.agent.housekeeping import Housekeeping
from tasktree.agent.lifetimes import Lifetime, Service
from tasktree.agent.membership import Membership
from tasktree.agent.planning import Planning
from tasktree.agent.store_access import StoreAccess, restore_removed_store, save_removed_store
from tasktree.agent.store_alert import StoreAlert
from tasktree.agent.store_work import StoreWork
from tasktree.agent.trouble_watch import TroubleWatch
from tasktree.dispatch.dispatcher import Dispatcher
from tasktree.dispatch.loop import Loop
from tasktree.dispatch.outbox import Outbox
from tasktree.dispatch.processes.pool import Pool
from tasktree.errors import TasktreeError
from tasktree.host import clock, garbage, system
from tasktree.protocol import Setup
from tasktree.scheduling.job_templates import setup_of
from tasktree.scheduling.site_store import location_of
from tasktree.settings import Settings
from tasktree.store.database import StoreError, Transaction
from tasktree.store.maintenance.health import removed_store_problems
from tasktree.store.operating import outbox
from tasktree.store.records import FAILURES, JobRecord, Outcome
from tasktree.tasks.features import active_features
from tasktree.text import reasons
from tasktree.text.reasons import Code

_TICK = 1.0
_PREPARE_AHEAD = 2.0
_LONGEST_SHORTAGE = 10.0
_TIME_FOR_LAST_WRITES = 5.0

log = logging.getLogger("tasktree")


class Agent:
    """`run` occupies its thread. `stop`, `reload` and `healthy` may be called from any, or from a signal handler."""

    def __init__(
        self,
        settings: Settings,
        lifetime: Lifetime | None = None,
        make_pool: Callable[[Loop, int], Pool] = Pool,
    ) -> None:
        self.settings = settings
        self.on_ready: list[Callable[[], object]] = []
        """Called once, when the site has been read and the store written. They must not block."""
        self.on_beat: list[Callable[[], object]] = []
        """Called about once a second for as long as the loop turns. They must not block."""
        self.loop = Loop()
        self._lifetime = lifetime or Service()
        if self._lifetime.plans:
            restore_removed_store(settings)
        self._lacks_removed_store = False
        self._access = StoreAccess(settings)
        self.membership = Membership(self._access, settings, self._lifetime, self.loop)
        self.planning = Planning(self._access, settings, self._lifetime, self.membership, self.loop.wake)
        self.trouble_watch = TroubleWatch(self.membership.me, self.membership.hear_from_thread)
        self._has_made_last_check = not self._lifetime.plans
        engine, marks = self.membership.engine, self.membership.presence.marks
        self.pool = make_pool(self.loop, marks)
        self.pool.imports_api = self._lifetime.lasts
        self._dispatcher = Dispatcher(self.pool, engine.source, marks, engine.guard)
        self._dispatcher.waits_for_items = self._lifetime.lasts
        self._outboxes = [Outbox(kind, self.membership.me.id, self.pool) for kind in outbox.OutboxKind]
        self._store_alert = StoreAlert(self._access, self.pool)
        self._housekeeping = Housekeeping()
        self._stopping = Stopping(self._dispatcher)
        self._store_work = StoreWork(
            self._access, self._lifetime, self.membership, self.planning, self._dispatcher, self._outboxes
        )
        self._tick_at = 0.0
        self._readings = self._readings_tidied = 0
        """How often the whole site has been read, as at a deploy, and how often when memory was last tidied."""
        self.setup = setup_of(settings, active_features(settings, self.planning.switches.features)[0])
        self.pool.configure(self.setup)
        self._configure(settings)

    def run(self) -> bool:
        """Serve until stopped, or until its lifetime is over. False if a job failed or went unrecorded."""
        if self._lifetime.plans:
            self.planning.files.start()
        try:
            while not self._is_done():
                self.loop.wait(self.step(), gather=self._dispatcher.running.is_streaming)
            self._sign_off()
            save_removed_store(self._access.store, self.settings)
        finally:
            self.close()
        if self._stopping.failure:
            raise TasktreeError(self._stopping.failure)
        outcomes = self._dispatcher.running.recorder.outcomes
        store_is_fine = self._access.trouble is None and not self._lacks_removed_store
        return store_is_fine and not any(outcomes[outcome] for outcome in FAILURES)

    def stop(self) -> None:
        """The first call lets running jobs finish for the grace period; a second ends them."""
        self._stopping.requests += 1
        self.loop.wake()

    def reload(self) -> None:
        self.planning.files.hint(None)

    def healthy(self) -> bool:
        """Whether the loop turns and the store takes its writes."""
        now, me, access = clock.monotonic(), self.membership.me, self._access
        store_is_fine = access.trouble is None or now - access.trouble_since < me.heartbeat
        return store_is_fine and self.membership.engine.healthy and now - self._tick_at < me.quiet_after

    def start_at_once(self, add_job: Callable[[Transaction], JobRecord]) -> JobRecord:
        """Before `run`: queue a job and claim it in one commit, so that no other agent can take it."""
        try:
            with self._access.store.write() as tx:
                self.membership.beat(tx, self.settings, self._dispatcher.wait_causes.note_outage)
                job = add_job(tx)
                if not self._dispatcher.claim_at_once(tx, self.membership.me, job):
                    raise TasktreeError(
                        f"{job.name}, or a job with its mutex or pool, is active; see `tasktree jobs`."
                    )
        except BaseException:
            self.close()
            raise
        return job

    def step(self) -> float:
        """Do what there is to do now. Returns the seconds for which the loop may then wait."""
        self.membership.listen()
        for update in self.planning.take_updates():
            self.trouble_watch.load(update)
            if update.settings:
                self._configure(update.settings, update.setup)
                self._readings += 1
        if self._stopping.requests:
            me = self.membership.me
            self.membership.change(plans=False, stopping=self._access.now() if me.plans else me.stopping)
            self._stopping.proceed(self.settings.grace_period)
        self._dispatcher.start_jobs()
        if self._store_work.due_at() <= clock.monotonic():
            self._use_store()
            self._dispatcher.start_jobs()
        if self._readings > self._readings_tidied:
            self._tidy_memory()
        if clock.monotonic() >= self._tick_at:
            self._tick()
        deadlines = [self._dispatcher.running.watch(), self.pool.tidy()]
        deadlines += [each.proceed() for each in self._outboxes]
        wake = min(self._store_work.due_at(), self._tick_at, *deadlines)
        return 0 if self._is_done() else wake - clock.monotonic()

    def close(self) -> None:
        self._dispatcher.stop_all((Outcome.INTERRUPTED, reasons.of(Code.AGENT_FAILED)), at_once=True)
        self.membership.engine.close()
        self._housekeeping.stop()
        self.trouble_watch.stop()
        self._store_alert.close()
        for each in self._outboxes:
            each.close()
        self.pool.close()
        self.planning.files.stop()
        self.loop.close()
        self.membership.close()
        self._access.store.close()

    def _configure(self, settings: Settings, setup: Setup | None = None) -> None:
        # The first reading seldom changes anything.
        if setup and (self._store_work.is_ready or setup != self.setup):
            self.setup = setup
            self.pool.configure(setup)
        self.settings, self._store_work.must_save_pools = settings, True
        self._decide_on_planning()
        self.membership.change(workers=settings.workers, tags="\n".join(settings.server_tags) or None)
        self._dispatcher.configure(settings)
        for each in self._outboxes:
            each.secrets = self._dispatcher.running.secrets

    def _decide_on_planning(self) -> None:
        wanted = self._lifetime.plans and self.settings.frequency > 0 and not self._stopping.requests
        self._lacks_removed_store = wanted and bool(removed_store_problems(location_of(self.settings)))
        self.membership.change(plans=wanted and not self._lacks_removed_store)

    def _use_store(self) -> None:
        if self._dispatcher.running.in_burst:
            self.planning.files.last_runs.give_way()
        was_ready = self._store_work.is_ready
        self._store_work.perform(self.settings)
        if self._store_work.is_ready and not was_ready:
            for call in self.on_ready:
                call()
        self.planning.files.last_runs.expect(*self.planning.next_work())

    def _tidy_memory(self) -> None:
        """Once the store knows the site as it was read, and nothing is due, let go of the site as it was before.

        Its objects refer to each other, so only a full collection frees them.
        """
        if self._store_work.is_ready and self.planning.next_work()[0] > clock.monotonic():
            if self._readings > 1:
                recurrence.clear_caches()
                garbage.collect_and_freeze()
            else:
                gc.freeze()
            system.release_free_memory()
            self._readings_tidied = self._readings

    def _tick(self) -> None:
        """What is done about once a second, with or without the store."""
        now, store, running = clock.monotonic(), self._access.store, self._dispatcher.running
        self._tick_at = now + _TICK
        self.membership.change(problem=self.planning.files.problem or self.pool.problem)
        self._decide_on_planning()
        if self._store_work.is_ready and not self._stopping.requests and not self._has_made_last_check:
            self.trouble_watch.tick(self.settings)
        if store.was_replaced():
            self._stopping.give_up(f"The store {store.label} was removed or replaced; start the agent again.")
        if not self._lifetime.lasts:
            if self.planning.files.has_failed and not self.planning.has_read:
                self._stopping.give_up("The site could not be read.")
            if now - running.shortage.since > _LONGEST_SHORTAGE and not running.batches:
                self._stopping.give_up(f"No worker could be started: {running.shortage.why}")
        elif not self._stopping.requests:
            self._store_alert.tick(self.settings)
            at, count = self.planning.next_work()
            # Only for a time in the future: after a reload every schedule is checked at once, and most start nothing.
            wanted = count if 0 < at - now < _PREPARE_AHEAD else 0
            self.pool.prepare(max(min(wanted, self.settings.workers - len(running.batches)), 1))
            if self._store_work.is_ready:
                self._housekeeping.tick(self.settings)
        for call in self.on_beat:
            call()

    def _is_done(self) -> bool:
        if self._lifetime.lasts and not self._stopping.requests:
            return False
        idle = self._dispatcher.is_idle and all(each.is_idle for each in self._outboxes)
        if self._stopping.requests:
            return self._stopping.is_over(idle=idle)
        is_settled = self._store_work.is_ready and not self.membership.store_has_changed
        if not (idle and is_settled and self.planning.next_work()[0] == math.inf):
            return False
        if self._has_made_last_check:
            with contextlib.suppress(StoreError), self._access.store.read() as tx:
                return self._lifetime.is_over(tx, self._dispatcher.serving)
        else:
            self.trouble_watch.check_now(self.settings)
            self._has_made_last_check = True
            self.membership.store_has_changed = True  # The check may have queued messages.
            self.loop.wake()
        return False

    def _sign_off(self) -> None:
        self._dispatcher.close()
        self.membership.engine.close()
        self._store_work.perform_last(self.settings)
        if self._lifetime.plans and not self._lifetime.lasts:
            self._housekeeping.tick(self.settings)
            self._housekeeping.finish()


class Stopping:
    """Winding an agent down: the grace period for its jobs, and the time left for its last commits and messages."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.requests = 0
        """How often the agent has been asked to stop. A signal handler may raise it."""
        self.failure: str | None = None
        self._dispatcher = dispatcher
        self._grace_ends: float | None = None
        self._patience_ends = math.inf

    def give_up(self, reason: str) -> None:
        """Stop as for a signal, and then fail, so that a service manager starts another agent."""
        if not self.failure:
            self.failure, self.requests = reason, self.requests or 1

    def proceed(self, grace_period: float) -> None:
        if self._grace_ends is None:
            self._dispatcher.close()
            self._grace_ends = clock.monotonic() + grace_period
            if running := len(self._dispatcher.running.batches):
                message = "Stopping. %s running job(s) have %s s to finish; a second signal ends them."
                log.info(message, running, grace_period)
        if (at_once := self.requests > 1) or clock.monotonic() >= self._grace_ends:
            reason = reasons.of(Code.AGENT_STOPPED if at_once else Code.GRACE_PERIOD_OVER)
            self._dispatcher.stop_all((Outcome.INTERRUPTED, reason), at_once=at_once)

    def is_over(self, *, idle: bool) -> bool:
        if self._grace_ends is None or self._dispatcher.running.batches:
            return False
        patience = _TIME_FOR_LAST_WRITES if self.requests == 1 else 0
        self._patience_ends = min(self._patience_ends, clock.monotonic() + patience)
        return idle or clock.monotonic() >= self._patience_ends


def run_with_signals(agent: Agent) -> bool:
    """SIGTERM and Ctrl-C stop it; SIGHUP has it read the site again."""
    handlers = {
        signal.SIGTERM: lambda *_: agent.stop(),
        signal.SIGINT: lambda *_: agent.stop(),
        signal.SIGHUP: lambda *_: agent.reload(),
    }
    # In a burst, searching for garbage after every 700 new objects would take a tenth of the agent's time.
    gc.set_threshold(50_000, 10, 10)
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        return agent.run()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
