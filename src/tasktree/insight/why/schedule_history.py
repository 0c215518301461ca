"""Whether a schedule was active, disabled, invalid or absent at a past moment, and what its rule was then."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from tasktree.content.names import path_key
from tasktree.planner import Timing
from tasktree.scheduling.state import past_rules
from tasktree.scheduling.state.schedule_state import ScheduleState
from tasktree.settings import Settings
from tasktree.store import schedules
from tasktree.store.database import Transaction
from tasktree.store.operating import switches


class StatusPeriod(NamedTuple):
    """A time in which the status stayed the same."""

    status: str
    """active, disabled, invalid, removed, or unseen before any agent had loaded it."""
    since: float | None
    until: float | None
    problem: str | None
    timing: Timing
    """The timing of the file that was last valid at that time."""


class ScheduleHistory:
    def __init__(
        self, tx: Transaction, state: ScheduleState, settings: Settings, watched_until: float
    ) -> None:
        """`watched_until` is when an agent last ran. Nothing was recorded after that, so the file itself is read."""
        schedule, series, _, situation = state
        self._schedule, self._settings = schedule, settings
        changes = schedules.changes_of(tx, [series]).get(series, []) if series else []
        self._noted: list[tuple[float, dict[str, Any]]] = [(at, json.loads(text)) for at, text in changes]
        switch = switches.load(tx).of(series, path_key(schedule.path))
        self.modified = past_rules.modified(schedule)
        self.switched_off = switch.at if switch and not switch.enabled else None
        for off, on in switch.earlier if switch else ():
            self._note_switching(off, on)
        if switch and switch.off_since is not None:
            self._note_switching(switch.off_since, switch.at if switch.enabled else None)
        status = "invalid" if schedule.error else "active" if situation.enabled else "disabled"
        last = self._noted[-1][1]["status"] if self._noted else "active"
        if status != last:
            switched = switch and schedule.enabled and "invalid" not in (status, last)
            since = switch.at if switch and switched else max(self.modified, watched_until)
            since = max([min(since, tx.now), *(at for at, _ in self._noted[-1:])])
            self._noted.append((since, {"status": status, "problem": schedule.error and str(schedule.error)}))

    def _note_switching(self, off: float, on: float | None) -> None:
        """Add when it was disabled and enabled.

        Agents record that only when they see it, which may be late or never.
        """
        if self.at(off).status == "active":
            self._noted.append((off, {"status": "disabled"}))
            self._noted.sort(key=lambda each: each[0])
        if on is not None and self.at(on).status == "disabled" and self._schedule.enabled:
            self._noted.append((on, {"status": "active"}))
            self._noted.sort(key=lambda each: each[0])

    def at(self, moment: float) -> StatusPeriod:
        place = sum(at <= moment for at, _ in self._noted)
        earlier, later = self._noted[:place], self._noted[place:]
        # A follower's status record has no rule from the time when its head's file was invalid.
        needed = "schedule" if self._schedule.follows else "zone"
        valid = (facts for _, facts in (*reversed(earlier), *later) if facts.get(needed))
        timing = self._schedule.timing
        if status_record := next(valid, None):
            timing = past_rules.timing_of(self._schedule, status_record, self._settings.frequency)
        if not earlier:
            return StatusPeriod("unseen", None, later[0][0] if later else None, None, timing)
        facts = earlier[-1][1]
        while len(earlier) > 1 and earlier[-2][1]["status"] == facts["status"] != "active":
            earlier.pop()
        until = next((at for at, then in later if then["status"] != facts["status"]), None)
        return StatusPeriod(facts["status"], earlier[-1][0], until, facts.get("problem"), timing)
