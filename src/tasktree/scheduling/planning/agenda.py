"""Which schedule is to be looked at when."""

from __future__ import annotations

import heapq
import math


class Agenda:
    def __init__(self) -> None:
        self._moments: list[int] = []
        self._keys: dict[int, set[str]] = {}
        self._at: dict[str, int] = {}

    def put(self, key: str, moment: int | None) -> None:
        """Replace the key's moment. None takes it off the agenda."""
        if (old := self._at.pop(key, None)) is not None:
            self._keys[old].remove(key)
        if moment is not None:
            if moment not in self._keys:
                self._keys[moment] = set()
                heapq.heappush(self._moments, moment)
            self._keys[moment].add(key)
            self._at[key] = moment

    def first(self) -> tuple[float, int]:
        """The earliest moment, and how many keys have it."""
        while self._moments and not self._keys[self._moments[0]]:
            del self._keys[heapq.heappop(self._moments)]
        return (self._moments[0], len(self._keys[self._moments[0]])) if self._moments else (math.inf, 0)

    def take(self, now: float) -> list[tuple[int, str]]:
        """Remove and return all that is due."""
        due = []
        while self._moments and self._moments[0] <= now:
            moment = heapq.heappop(self._moments)
            for key in self._keys.pop(moment):
                del self._at[key]
                due.append((moment, key))
        return due
