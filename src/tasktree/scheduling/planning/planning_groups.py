"""Which schedules are planned in one transaction, so that a step never looks for a run that is yet to be made."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from tasktree.scheduling.planning.entries import Entry
from tasktree.tasks.schedule import Schedule


class PlanningGroups:
    """A follower is planned whenever a head of it is, and a step together with what it names, if that is due."""

    def __init__(self, entries: Mapping[str, Entry], *, once: bool) -> None:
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

    def sharing_heads(self, schedule: Schedule) -> list[Entry]:
        """The followers of the schedule, or of its heads."""
        return [self._entries[key] for head in schedule.heads for key in self._followers.get(head, ())]

    def first(self, due: Collection[str], most: int) -> list[Entry]:
        """About `most` schedules from the start of `due`, with all that belong with them. Followers come last."""
        taken: dict[str, Entry] = {}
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
        # Jobs are numbered in the order of `due`, whatever brought their schedules here.
        in_order = dict.fromkeys([*(key for key in due if key in taken), *taken])
        return [taken[key] for key in sorted(in_order, key=self._heads.__contains__)]

    def _companions(self, schedule: Schedule, due: Collection[str]) -> Iterator[str]:
        yield from reversed(self._followers.get(schedule.key, {}).keys())
        if schedule.follows:
            yield from schedule.heads
        elif schedule.chain:
            named = filter(None, (self._entries.get(key) for _, key in schedule.chain.upstream))
            # In a single pass, a schedule that was planned a moment ago is not seen to come due again.
            yield from (key for each in named for key in each.schedule.heads if self._once or key in due)
