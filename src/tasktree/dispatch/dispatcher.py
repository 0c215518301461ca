"""Runs claimed jobs on workers, and writes what became of them to the store in batches."""

from __future__ import annotations

import functools
import logging
import math
from collections import Counter
from collections.abc import Sequence

from tasktree import clock
from tasktree.dispatch import batch
from tasktree.dispatch.activity import Activity
from tasktree.dispatch.batch import Convoy, Follower
from tasktree.dispatch.intake import NO_ROOM, Intake, Room
from tasktree.dispatch.lease_guard import Fence
from tasktree.dispatch.pool import Pool
from tasktree.dispatch.run import LAPSED, Run
from tasktree.planner.admission import LANE_LIMIT
from tasktree.scheduling import transitions
from tasktree.secrets import Secrets
from tasktree.settings import Settings
from tasktree.store import claims, logs, queue, schedules
from tasktree.store.claims import Claim, Ending, Held, Report
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, Outcome, Stage

_GROUP_STATES = 0.03
"""Starts and ends wait this long for others to share their commit."""
_GROUP_PROGRESS = 0.25

log = logging.getLogger("tasktree")


class Dispatcher:
    def __init__(
        self,
        agent: str,
        settings: Settings,
        pool: Pool,
        intake: Intake,
        marks: int,
        fence: Fence | None = None,
    ) -> None:
        self.fence = fence
        self.pool = pool
        self.marks = marks
        self.secrets = Secrets(settings.secrets)
        self.running: dict[int, Run] = {}
        self.outcomes: Counter[Outcome] = Counter()
        """Of the jobs that finished here."""
        self.open = True
        """Whether it takes further jobs."""
        self.in_burst = False
        """Whether a job that was claimed ahead has started since the last commit."""
        self._activity = Activity()
        self._convoys: list[Convoy] = []
        self._convoy_length = 1
        self._paused = False
        self._agent = agent
        self._settings = settings
        self._intake = intake
        self._lane: Run | None = None
        self._changed: dict[int, Run] = {}
        self._save_at = math.inf
        self._free_places: list[int] = []
        self._places = 0
        self._store_clock = clock.now() - clock.monotonic()

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self.secrets = Secrets(settings.secrets)

    def close_intake(self) -> None:
        self.open = False
        for each in list(self._convoys):
            each.recall()
        self._intake.drop(self._intake.held())
        self._save_at = 0

    def pause(self, paused: bool) -> None:
        """Take no jobs for now, or take them again. Call it before `save`, which gives back what is held."""
        self._paused = paused
        if paused:
            self._intake.drop(self._intake.held())

    @property
    def idle(self) -> bool:
        return (
            not (self.running or self._changed or self._intake.held())
            and self.wants_store_at() > clock.monotonic()
        )

    def start_jobs(self) -> None:
        while claim := self._intake.next(self._room()):
            run = self.begin(claim, self._take_place())
            if self.in_burst and batch.may_join(claim.job):
                self._lead(run)
            else:
                run.start()
        if not self.in_burst:
            self._activity.flush()

    def begin(self, claim: Claim, place: int) -> Run:
        job = claim.job
        self.running[job.id] = run = Run(self, claim, place, clock.monotonic() + self._store_clock)
        if job.sync:
            self._lane = run
        self.in_burst = job.stage != Stage.RUNNING
        if self.in_burst:
            self._note(run, _GROUP_STATES)
        self._activity.started(run)
        return run

    def on_recall(self, followers: Sequence[Follower]) -> None:
        self._free_places += [place for _, place in followers]
        if self.open and not self._paused:  # Otherwise nobody holds them, and `save` gives them back.
            self._intake.put_back([claim for claim, _ in followers])

    def on_disband(self, ended: Convoy) -> None:
        self._convoys.remove(ended)
        length = self._convoy_length
        self._convoy_length = min(length + 1, batch.LONGEST) if ended.intact else max(length // 2, 1)

    def _lead(self, run: Run) -> None:
        def fits(job: JobRecord) -> bool:
            return job.priority == run.job.priority and batch.may_join(job)

        spare = self._intake.spare(self._convoy_length, self._room(), fits)
        followers = [(claim, self._take_place()) for claim in spare]
        run.start(followers)
        if followers and run.worker:
            self._convoys.append(Convoy(self, run, followers))
        elif followers:
            self.on_recall(followers)

    def _take_place(self) -> int:
        if self._free_places:
            return self._free_places.pop()
        self._places += 1
        return self._places - 1

    def watch_deadlines(self) -> float:
        """Stop the jobs whose time is up, and return the next monotonic time at which one may be."""
        now = clock.monotonic()
        if overdue := [each for each in self._convoys if each.deadline <= now]:
            for each in overdue:
                each.recall()
            return now  # What was recalled may start on another worker.
        for run in [run for run in self.running.values() if run.deadline <= now]:
            run.on_deadline()
        if self._lane and now - self._lane.began > LANE_LIMIT:
            job, self._lane = self._lane.job, None
            log.warning(
                "%s (job %s) has run for an hour; other sync jobs no longer wait for it.",
                job.name,
                job.handle,
            )
        deadlines = [run.deadline for run in self.running.values()] + [
            each.deadline for each in self._convoys
        ]
        return min(deadlines, default=math.inf)

    def on_progress(self, run: Run) -> None:
        self._note(run, _GROUP_PROGRESS)

    def on_end(self, run: Run) -> None:
        del self.running[run.job.id]
        if self._lane is run:
            self._lane = None
        self._intake.on_end(run.job)
        self._note(run, _GROUP_STATES)
        self._activity.ended(run)

    def wants_store_at(self) -> float:
        if self._changed and not self.running:
            return 0
        return min(self._save_at, self._intake.wants_store_at(self._room()))

    def save(self, tx: Transaction) -> None:
        """Write what has happened since the last commit."""
        self._activity.flush()
        self._store_clock, self.in_burst = tx.now - clock.monotonic(), False
        owned = claims.owned(tx, self._agent)
        changed = list(self._changed.values())
        ours, given_up = [], []
        for run in changed:
            if (held := owned.get(run.job.id)) and held.attempt == run.job.attempt:
                ours.append(run)
            elif claims.was_given_up(tx, self._agent, run.job):
                given_up.append(run)
                if run.outcome:
                    claims.correct(tx, self._agent, _ending(run))
        logs.add(tx, [chunk for run in ours + given_up for chunk in run.output.unsaved()])
        claims.report(tx, [(run.job.id, run.report()) for run in ours if not run.outcome])
        ended = [run for run in ours if run.outcome]
        for run in ended:
            if owned[run.job.id].cancel:
                run.job = run.job._replace(cancel=True)
            if run.takes_work:
                transitions.return_work(tx, run.job, run.in_hand, run.reason)
        schedules.update(
            tx, {run.job.series: {"properties": run.properties} for run in ended if run.properties}
        )
        transitions.end_attempts(tx, self._settings, [_ending(run) for run in ended])
        tx.afterwards.append(lambda: self._saved(changed))
        self._reconcile(tx, owned)

    def claim(self, tx: Transaction) -> None:
        if tx.ready:
            self._intake.on_news()
        if self.open and not self._paused:
            self._intake.claim(tx, self._room())
        else:
            self._intake.refuse(tx)

    def _reconcile(self, tx: Transaction, owned: dict[int, Held]) -> None:
        """Make the store's claims and ours agree: some were cancelled, dropped, or taken from us."""
        lost = []
        for run in self.running.values():
            if (claim := owned.get(run.job.id)) and claim.cancel:
                run.job = run.job._replace(cancel=True)
                run.ask_to_stop(Outcome.CANCELLED, claim.cancel)
            elif run.fence and not claim:
                lost.append(run)  # The fence's deadline stands still while a machine is suspended.
        tx.afterwards += [functools.partial(run.kill, *LAPSED) for run in lost]
        held = self._intake.held()
        if gone := {job for job in held if job not in owned or owned[job].cancel}:
            self._intake.drop(gone)
        loose = owned.keys() - self.running.keys() - self._changed.keys() - (held.keys() - gone)
        loose -= {claim.job.id for each in self._convoys for claim, _ in each.followers}
        queue.make_ready(tx, [job for job in loose if not owned[job].cancel])
        if cancelled := {job for job in loose if owned[job].cancel}:
            jobs = [job for job in claims.held_by(tx, self._agent) if job.id in cancelled]
            over = [Ending(job, Outcome.CANCELLED, job.reason, tx.now, Report()) for job in jobs]
            transitions.end_attempts(tx, self._settings, over)

    def _saved(self, runs: list[Run]) -> None:
        self._changed.clear()
        self._save_at = math.inf
        for run in runs:
            run.output.saved()
            if run.outcome:
                self._free_places.append(run.place)  # Only now is its mark no longer needed.
                if not transitions.will_retry(run.job, run.outcome):
                    self.outcomes[run.outcome] += 1

    def _note(self, run: Run, delay: float) -> None:
        self._changed[run.job.id] = run
        self._save_at = min(self._save_at, clock.monotonic() + delay)

    def _room(self) -> Room:
        if self._paused or not self.open:
            return NO_ROOM
        return Room(max(self._settings.workers - len(self.running), 0), self._lane is None)


def _ending(run: Run) -> Ending:
    report = run.report()
    assert run.outcome and report.started is not None
    return Ending(run.job, run.outcome, run.reason, report.started + run.duration, report)
