"""What the scheduler keeps of each schedule, when each is next planned, and which are planned in one transaction.

A step is planned with or after its upstream schedules, so that the jobs which it waits for exist.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from tasktree.content.names import fold
from tasktree.planner import Situation
from tasktree.store.records import NewJob
from tasktree.tasks.schedule import Schedule

_SPARE_MOMENTS = 16


@dataclass(slots=True)
class RegisteredSchedule:
    schedule: Schedule
    series: str
    situation: Situation
    """Its `running`, `queued` and `has_work` are not filled in: those are read from the store at each planning."""
    templates: list[NewJob] | None = None

    def turn(self) -> tuple[int, str]:
        return -self.schedule.priority, fold(self.schedule.path)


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
        if len(self._moments) > 2 * len(self._at) + _SPARE_MOMENTS:
            # Drop the moments that have no keys. They would otherwise stay until their time, which may be in years.
            self._keys = {at: keys for at, keys in self._keys.items() if keys}
            self._moments = sorted(self._keys)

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


class PlanningGroups:
    """Groups each follower with its heads, and each other step with its upstream schedules if those are due."""

    def __init__(self, entries: Mapping[str, RegisteredSchedule], *, once: bool) -> None:
        self._entries = entries
        self._once = once
        self._followers: dict[str, dict[str, None]] = {}
        self._heads: dict[str, tuple[str, ...]] = {}

    def note(self, schedule: Schedule) -> None:
        self.forget(schedule.key)
        if schedule.follows:
            self._heads[schedule.key] = schedule.heads
            for head in schedule.heads:
                self._followers.setdefault(head, {})[schedule.key] = None

    def forget(self, key: str) -> None:
        for head in self._heads.pop(key, ()):
            del self._followers[head][key]
            if not self._followers[head]:
                del self._followers[head]

    def sharing_heads(self, schedule: Schedule) -> list[RegisteredSchedule]:
        """The followers of the schedule, or of its heads."""
        return [self._entries[key] for head in schedule.heads for key in self._followers.get(head, ())]

    def first(self, due: Collection[str], most: int) -> list[RegisteredSchedule]:
        """About `most` schedules from the start of `due`, with the rest of their groups. Followers come last."""
        taken: dict[str, RegisteredSchedule] = {}
        has_chains = False
        for key in due:
            if len(taken) >= most:
                break
            todo = [key]
            while todo:
                entry = None if (key := todo.pop()) in taken else self._entries.get(key)
                if entry and entry.schedule.error is None:
                    taken[key] = entry
                    if entry.schedule.chain or key in self._followers:
                        has_chains = True
                        todo += self._companions(entry.schedule, due)
        if not has_chains:
            return list(taken.values())
        # Keep the order of `due`, since jobs get their ids, and so their turn, in this order.
        in_order = dict.fromkeys([*(key for key in due if key in taken), *taken])
        return [taken[key] for key in sorted(in_order, key=self._heads.__contains__)]

    def _companions(self, schedule: Schedule, due: Collection[str]) -> Iterator[str]:
        yield from reversed(self._followers.get(schedule.key, {}).keys())
        if schedule.follows:
            yield from schedule.heads
        elif schedule.chain:
            named = filter(None, (self._entries.get(key) for _, key in schedule.chain.upstream))
            # `agent --once` plans each schedule only once, so it includes upstream schedules that are not in `due`.
            yield from (key for each in named for key in each.schedule.heads if self._once or key in due)
