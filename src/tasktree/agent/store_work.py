"""All that an agent does in the store in one turn of its loop, as one transaction, and when that is needed.

In a farm, a turn takes the site's lock only to plan, to admit new jobs, or when one of its parts asks for it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from tasktree.agent.lifetimes import Lifetime
from tasktree.agent.membership import Membership
from tasktree.agent.planning import Planning
from tasktree.agent.store_access import StoreAccess
from tasktree.dispatch.dispatcher import Dispatcher
from tasktree.dispatch.outbox import Outbox
from tasktree.host import clock
from tasktree.scheduling.endings import caller_requests
from tasktree.scheduling.from_code import intake
from tasktree.settings import Settings
from tasktree.store import work
from tasktree.store.active import offers, queue
from tasktree.store.database import Transaction
from tasktree.text import reasons
from tasktree.text.reasons import Code

_PLANNER_IS_LATE = 1.0
"""At its heartbeat, any agent admits jobs that have been due for this long: the planner may be frozen."""


class StoreWork:
    """A transaction may fail, or be committed without the agent hearing of it. Either way it is simply done again."""

    def __init__(
        self,
        access: StoreAccess,
        lifetime: Lifetime,
        membership: Membership,
        planning: Planning,
        dispatcher: Dispatcher,
        outboxes: Sequence[Outbox],
    ) -> None:
        self.is_ready = False
        """Whether a transaction has been committed since the site was first read."""
        self.must_save_pools = False
        self._access = access
        self._lifetime = lifetime
        self._membership = membership
        self._planning = planning
        self._dispatcher = dispatcher
        self._outboxes = outboxes
        self._next_delayed: float | None = None
        self._clock_jump = 0.0
        """The seconds by which the store's clock was set, kept until a commit has dealt with that."""

    def due_at(self) -> float:
        """The monotonic time at which to `perform`."""
        if self._membership.has_new:
            self._dispatcher.on_new_items()
            self._membership.has_new = self._admits  # Only the agent that admits jobs needs a turn for it.
        is_wanted = any(each.wants_store for each in self._outboxes)
        wanted = 0 if is_wanted else min(self._upkeep_at(), self._dispatcher.wants_store_at())
        return max(wanted, self._access.retry_at)

    def perform(self, settings: Settings) -> None:
        locked = self._admits and self._upkeep_at() <= clock.monotonic()
        self._access.write(lambda tx: self._turn(tx, settings), locked=locked)

    def perform_last(self, settings: Settings) -> None:
        """Save what is left, pass on the jobs that were offered here, and record that the agent has stopped."""

        def leave(tx: Transaction) -> None:
            self._dispatcher.save(tx, self._membership.me, settings)
            for each in self._outboxes:
                each.save(tx, take_more=False)
            self._dispatcher.claim(tx, self._membership.me)
            self._planning.tend_files(tx)
            self._membership.leave(tx)

        self._access.write(leave)

    @property
    def _admits(self) -> bool:
        return not self._membership.engine.has_other_planner

    def _upkeep_at(self) -> float:
        """The monotonic time at which there is more to do than to start and end jobs."""
        membership = self._membership
        if membership.store_has_changed or membership.has_new:
            return 0
        delayed = math.inf if self._next_delayed is None else self._access.as_monotonic(self._next_delayed)
        return min(membership.beat_at, self._planning.next_work()[0], delayed)

    def _turn(self, tx: Transaction, settings: Settings) -> None:
        membership, dispatcher, planning = self._membership, self._dispatcher, self._planning
        self._follow_clock(tx)
        is_beat = clock.monotonic() >= membership.beat_at
        # A wake-up can be missed, so each heartbeat looks for others' changes too.
        may_have_changed = membership.store_has_changed or is_beat
        if is_beat:
            membership.beat(tx, settings, dispatcher.wait_causes.note_outage)
        if self.must_save_pools:
            offers.resize_pools(tx, settings.pools)
        if may_have_changed and tx.is_farm and (self._admits or is_beat):
            caller_requests.carry_out_waiting(tx, settings)
        if may_have_changed:
            drained = membership.is_drained(tx, dispatcher.wait_causes.note_outage)
            dispatcher.pause(not (planning.has_read and self._lifetime.takes_jobs(drained=drained)))
            dispatcher.on_store_change()
        dispatcher.save(tx, membership.me, settings)
        # A turn without the site's lock leaves planning to the next turn, which takes the lock from its start.
        is_planning_due = membership.has_new or planning.next_work()[0] <= clock.monotonic()
        if may_have_changed or (is_planning_due and (tx.has_site_lock or not self._admits)):
            planning.step(tx)
        if is_beat:
            planning.tend_files(tx)
        delayed = self._next_delayed
        if self._must_admit(tx, may_have_changed=may_have_changed, is_beat=is_beat):
            tx.require_site_lock()
            delayed = intake.admit(tx, settings, lambda: planning.tasks(tx))
        if not planning.is_starting:
            dispatcher.claim(tx, membership.me)
        for each in self._outboxes:
            each.save(tx, take_more=may_have_changed or tx.wake_agents)

        def committed() -> None:
            membership.store_has_changed, membership.has_new = tx.wake_agents, tx.wake_planner
            self._clock_jump = 0
            self._next_delayed, self.must_save_pools = delayed if self._admits else None, False
            self.is_ready = planning.has_read

        tx.afterwards.append(committed)

    def _must_admit(self, tx: Transaction, *, may_have_changed: bool, is_beat: bool) -> bool:
        if not self._admits:
            first = queue.next_delayed(tx) if is_beat else None
            return first is not None and first < tx.now - _PLANNER_IS_LATE
        if may_have_changed or self._membership.has_new:
            return True
        is_due = self._next_delayed is not None and self._next_delayed <= tx.now
        return tx.has_site_lock and (is_due or tx.wake_agents or tx.wake_planner)

    def _follow_clock(self, tx: Transaction) -> None:
        jump = self._clock_jump = self._clock_jump + self._access.clock_jump(tx)
        if jump:
            # By this clock the last heartbeat may be long ago, as after a suspension.
            self._membership.beat_at = 0
        if jump < 0:
            self._planning.replan()
            work.advance_retries(tx, -jump)
        if jump < 0 or not self.is_ready:
            queue.advance_retries(tx)
        if self._access.trouble:
            since = tx.now - (clock.monotonic() - self._access.trouble_since)
            self._dispatcher.wait_causes.note_outage(reasons.of(Code.STORE_AWAY), since, tx.now)
