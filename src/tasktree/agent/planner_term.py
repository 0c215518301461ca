"""An agent's scheduler, which in a farm works only while that agent is the planner."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence

from tasktree.content import internals
from tasktree.scheduling.scheduler import FileKeeper, Loaded, Scheduler
from tasktree.settings import Settings


class PlannerTerm:
    def __init__(self, settings: Settings, files: FileKeeper, *, once: bool, in_farm: bool) -> None:
        self.scheduler = None if in_farm else Scheduler(settings, files, once=once)
        """None while another agent plans."""
        self.tree: str | None = None
        """In a farm, a digest of the schedules and their commands: equal on servers whose trees say the same."""
        self._settings = settings
        self._files = files
        self._once = once
        self._in_farm = in_farm
        self._term = 0
        self._loaded: dict[str, Loaded] = {}
        self._digest = 0

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        if self.scheduler:
            self.scheduler.settings = settings

    def load(self, changed: Sequence[Loaded], removed: Sequence[str], *, whole: bool) -> None:
        if self.scheduler:
            self.scheduler.load(changed, removed, whole=whole)
        if self._in_farm:
            arrivals = {loaded.schedule.key: loaded for loaded in changed}
            for key in list(self._loaded) if whole else (*removed, *arrivals):
                if old := self._loaded.pop(key, None):
                    self._digest ^= _digest_of(old)
            for loaded in arrivals.values():
                self._digest ^= _digest_of(loaded)
            self._loaded |= arrivals
            self.tree = f"{self._digest:012x}"

    def enter(self, term: int) -> None:
        """Each term starts afresh, since the planner before may have filled the store from another tree."""
        if self._in_farm and term != self._term:
            self._term, self.scheduler = term, None
            if term:
                self.scheduler = Scheduler(self._settings, self._files, once=self._once)
                self.scheduler.load(self._loaded.values(), (), whole=True)

    def wants_store_at(self) -> tuple[float, int]:
        return self.scheduler.wants_store_at() if self.scheduler else (math.inf, 0)


def _digest_of(loaded: Loaded) -> int:
    schedule = loaded.schedule
    said = ascii((schedule.key, schedule.digest, schedule.command and internals.digest(schedule.command)))
    return int.from_bytes(hashlib.blake2b(said.encode(), digest_size=6).digest())
