"""An agent's scheduler, which in a farm works only while that agent is the planner."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence

from tasktree.content import internals
from tasktree.scheduling.planning.scheduler import FileKeeper, Scheduler
from tasktree.scheduling.state.loaded import Loaded
from tasktree.settings import Settings


class PlannerTerm:
    def __init__(self, settings: Settings, files: FileKeeper, *, once: bool, in_farm: bool) -> None:
        self.scheduler = None if in_farm else Scheduler(settings, files, once=once)
        """None while another agent plans."""
        self.tree: str | None = None
        """A digest of the schedules and their commands: equal on servers whose trees say the same.

        Outside a farm all agents are on one machine, where another folder is another site, so the folder counts too.
        """
        self._settings = settings
        self._files = files
        self._once = once
        self._in_farm = in_farm
        self._term = 0
        self._loaded: dict[str, Loaded] = {}
        self._digests: dict[str, int] = {}
        self._digest = 0

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        if self.scheduler:
            self.scheduler.settings = settings

    def load(
        self, changed: Sequence[Loaded], removed: Sequence[str], *, whole: bool, only_saved: bool = False
    ) -> None:
        if self.scheduler:
            self.scheduler.load(changed, removed, whole=whole, only_saved=only_saved)
        arrivals = {loaded.schedule.key: loaded for loaded in changed}
        for key in list(self._digests) if whole else (*removed, *arrivals):
            self._digest ^= self._digests.pop(key, 0)
            self._loaded.pop(key, None)
        for key, (schedule, *_) in arrivals.items():
            # Saved schedules come from the store, and so tell nothing about this server's files.
            command = schedule.command and internals.digest(schedule.command)
            self._digests[key] = 0 if schedule.saved else _digest_of(key, schedule.digest, command)
            self._digest ^= self._digests[key]
        if self._in_farm:
            self._loaded |= arrivals
        self.tree = f"{self._digest ^ (0 if self._in_farm else _digest_of(self._settings.real_folder)):012x}"

    def enter(self, term: int) -> None:
        """Each term starts afresh, since the planner before may have filled the store from another tree."""
        if self._in_farm and term != self._term:
            self._term, self.scheduler = term, None
            if term:
                self.scheduler = Scheduler(self._settings, self._files, once=self._once)
                self.scheduler.load(self._loaded.values(), (), whole=True)

    def wants_store_at(self) -> tuple[float, int]:
        return self.scheduler.wants_store_at() if self.scheduler else (math.inf, 0)


def _digest_of(*facts: object) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(facts).encode(), digest_size=6).digest())
