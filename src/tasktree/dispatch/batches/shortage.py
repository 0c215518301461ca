"""Going on with fewer workers while the system has no processes or descriptors for more."""

from __future__ import annotations

import logging
import math

from tasktree.host import clock
from tasktree.planner.admission import Server

_PAUSE = 1.0

log = logging.getLogger("tasktree")


class Shortage:
    """When no worker can be started, jobs wait for those that are busy, and more are tried for once a second."""

    def __init__(self) -> None:
        self.why: str | None = None
        self.since = math.inf
        self.until = -math.inf
        self._busy = 0
        self._logged: str | None = None

    @property
    def is_pausing(self) -> bool:
        """Whether it is too soon to try for another worker."""
        return clock.monotonic() < self.until

    def note(self, why: str, *, busy: int) -> None:
        now = clock.monotonic()
        if why != self._logged:
            log.error("Jobs wait, because no further worker can be started: %s.", why.rstrip("."))
        self.why = self._logged = why
        self.since, self.until, self._busy = min(self.since, now), now + _PAUSE, busy

    def clear(self) -> None:
        self.why, self.since = None, math.inf

    def limit(self, server: Server) -> Server:
        return (
            server._replace(workers=min(server.workers, self._busy))
            if self.why and self.is_pausing
            else server
        )
