"""Noticing that the store's clock was set."""

from __future__ import annotations

import math

from tasktree.host import clock
from tasktree.store.database import Transaction


class ClockJumps:
    def __init__(self) -> None:
        self._bounds = -math.inf, math.inf

    def since_last(self, tx: Transaction) -> float:
        """The seconds by which the clock has surely jumped since the last call; negative if it went back.

        `tx.now` was read at some time between the transaction's start and this call, so a stall is not taken for a
        jump.
        """
        least, most = self._bounds
        self._bounds = low, high = tx.now - clock.monotonic(), tx.now - tx.began
        return low - most if low > most else min(high - least, 0)
