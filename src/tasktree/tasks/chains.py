"""What each `After` means: the schedules that it names, and the due times of a step without a Schedule.

A step is a schedule with `After`. A follower is a step without a Schedule of its own. Its heads are the nearest
schedules before it that are no followers, and it takes their due times. An index word is a name or GUID under which a
schedule is looked up (see `naming.index_words`).
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from tasktree.content.names import fold
from tasktree.errors import Problem
from tasktree.host import clock
from tasktree.planner import (
    CatchUp,
    OnHoliday,
    Situation,
    Timing,
    due_later_same_day,
    share_due_times,
    upcoming,
)
from tasktree.recurrence.zones import DAY, to_wall
from tasktree.settings.kinds import shown
from tasktree.tasks import cycles, naming
from tasktree.tasks.fields import problem_at
from tasktree.tasks.schedule import Chain, Schedule, Upstream
from tasktree.text import timewords

_LONGEST_CYCLE_SHOWN = 12
_MOST_SUGGESTIONS = 20
"""How many unknown names get a "did you mean". Each is compared with every schedule, so a mass rename would be slow."""


class Chains:
    """Links each step among `schedules` to those that it runs after. An update relinks only what a change affects."""

    def __init__(self, schedules: dict[str, Schedule], databases: Collection[str]) -> None:
        self._schedules = schedules
        self._databases = databases
        self._as_read: dict[str, Schedule] = {}
        """The steps, as their own files have them."""
        self._by_word: dict[str, dict[str, None]] | None = None
        """By index word, the keys of the schedules that have it. It is built only if the site has a step."""
        self._naming: dict[str, dict[str, None]] = {}
        """By index word, the keys of the steps whose `After` has a name with that word."""
        self._suggestions = 0

    def update(self, changed: Sequence[Schedule], removed: Sequence[str]) -> list[Schedule]:
        """Take in changed and removed schedules.

        Returns the changed ones, linked, and other steps that changed with them.
        """
        schedules = self._schedules
        if self._by_word is None and not any(each.after for each in changed):
            for key in removed:
                del schedules[key]
            schedules.update((each.key, each) for each in changed)
            return list(changed)
        if self._by_word is None:
            self._by_word = {}
            for each in schedules.values():
                self._index(each)
        read = {each.key: each for each in changed}
        words: list[str] = []
        for key in (*removed, *read):
            old, new = self._as_read.get(key) or schedules.get(key), read.get(key)
            # It may have been in a cycle, whose other steps need linking anew.
            was_broken = key in self._as_read and schedules[key].error is not None
            own = self._replace(key, old, new)
            # Relink later steps only if the change affects them. The agent's write of `Last run` at each occurrence
            # does not.
            if old is None or new is None or was_broken or _as_upstream(old) != _as_upstream(new):
                words += own
        before = self._link_all([key for key in read if key in self._as_read], words)
        others = [key for key, old in before.items() if key not in read and _differs(old, schedules[key])]
        return [schedules[key] for key in (*read, *others)]

    def behind(self, key: str, *, only_followers: bool = False) -> list[Schedule]:
        """The steps that run after a schedule, directly or not. With `only_followers`, it stops at any Schedule."""

        def just_behind(before: str) -> list[str]:
            steps = (self._schedules[each] for each in self._steps_naming(before))
            return [s.key for s in steps if before in s.upstream_keys and not (only_followers and s.text)]

        return [self._schedules[each] for each in cycles.reached([key], just_behind)[1:]]

    def with_edit(self, key: str, now: float, **fields: Any) -> list[tuple[Schedule, list[Problem]]]:
        """A schedule and the steps behind it with their warnings, were it given these fields. Nothing is changed."""
        behind = cycles.reached([key], self._steps_naming)
        if len(behind) == 1 and key not in self._as_read:
            return []
        read = self._schedules | self._as_read
        read[key] = replace(read[key], **fields)
        linked: dict[str, Schedule] = {}
        trial = Chains(linked, self._databases)
        trial.update(list(read.values()), [])
        return [(linked[each], trial.warnings(linked[each], now)) for each in sorted(behind)]

    def warnings(self, step: Schedule, now: float) -> list[Problem]:
        """Where a step will never run, or will not get the run that its author probably means."""
        if step.chain is None or step.item is None or step.error:
            return []
        found = []
        for name, key in step.chain.upstream:
            upstream = self._schedules[key]
            heads = [self._schedules[head] for head in upstream.heads]
            runs = step.enabled and not upstream.error and (step.follows or not step.has_expired(now))
            if runs and not upstream.enabled:
                found.append(
                    f"{shown(name)} is off in its file, so this schedule never runs; "
                    "turn that one on, or this one off."
                )
            elif runs and not upstream.follows and upstream.has_expired(now):
                found.append(
                    f"{shown(name)} has expired, so this schedule never runs again; "
                    "give that one a later end, or remove it from After."
                )
            elif step.follows:
                continue
            elif all(head.timing.recurrence is None and not head.error for head in heads):
                found.append(
                    f"{shown(name)} runs only by hand, so every run of this schedule will be skipped; "
                    "give that one a Schedule, or remove this one's and use `tasktree run --chain`."
                )
            elif later := due_later_same_day(upstream.timing, step.timing, now):
                ours, theirs = (timewords.absolute(each, step.zone) for each in later)
                found.append(
                    f"{shown(name)} is due later on the same day, so this schedule takes its run of the day "
                    f"before: the run due {ours} does not wait for the one due {theirs}. "
                    "Move this Schedule after that time, or remove it."
                )
        return [problem_at(step.item, "After", message, "warning") for message in found]

    def _steps_naming(self, key: str) -> list[str]:
        """The keys of the steps whose `After` has a name that may mean this schedule."""
        return [step for word in _words(self._schedules[key]) for step in self._naming.get(word, ())]

    def _replace(self, key: str, old: Schedule | None, new: Schedule | None) -> list[str]:
        """Replace a schedule in the indexes. Returns the index words of its old and new version."""
        assert self._by_word is not None
        words = []
        if old is not None:
            words = _words(old)
            for word in words:
                _take_out(self._by_word, word, key)
            for name in old.after:
                _take_out(self._naming, naming.index_word(name), key)
            self._as_read.pop(key, None)
        if new is None:
            del self._schedules[key]
            return words
        self._schedules[key] = new
        if new.after:
            self._as_read[key] = new
            for name in new.after:
                self._naming.setdefault(naming.index_word(name), {})[key] = None
        return words + self._index(new)

    def _index(self, schedule: Schedule) -> list[str]:
        assert self._by_word is not None
        words = _words(schedule)
        for word in words:
            self._by_word.setdefault(word, {})[schedule.key] = None
        return words

    def _link_all(self, steps: list[str], words: list[str]) -> dict[str, Schedule]:
        """Link `steps` anew, and every step whose `After` may name a schedule with one of the index `words`.

        The steps that run after those are linked anew too. Returns each of them as it was before.
        """
        before = {key: self._schedules[key] for key in steps}
        seen = set()
        words = [word for word in words if word in self._naming]
        while words:
            if (word := words.pop()) not in seen:
                seen.add(word)
                for key in self._naming.get(word, ()):
                    before[key] = self._schedules[key]
                    words += _words(before[key])
        self._suggestions = _MOST_SUGGESTIONS
        named = {key: self._resolve(self._as_read[key]) for key in before}
        graph = {key: {each.key for each in upstream} for key, (upstream, _) in named.items()}
        order = cycles.in_order(graph)
        if len(order) < len(graph):
            for key, (cycle, place) in cycles.cycles(graph).items():
                named[key][1].append(self._cycle_message(cycle, place))
                graph[key] = set()
            order = cycles.in_order(graph)
        for key in order:
            self._schedules[key] = self._linked(self._as_read[key], *named[key])
        return before

    def _resolve(self, step: Schedule) -> tuple[list[Upstream], list[str]]:
        """The schedules that the step's `After` names, and a message for each name that cannot be used."""
        assert self._by_word is not None
        upstream, faults = [], []
        for name in step.after:
            alike = [self._schedules[key] for key in self._by_word.get(naming.index_word(name), ())]
            # The end of a saved schedule's path may also fit other customers' schedules, so prefer a match of the whole
            # path.
            whole = [each for each in alike if not each.saved or fold(name).endswith(each.saved.place)]
            if len(whole) < len(alike) and (step.saved or naming.matching(name, whole, self._databases)):
                alike = whole
            if not (len(alike) == 1 and alike[0].name == name):
                # Prefer files, so that saving a schedule cannot make a file's name ambiguous.
                files = naming.matching(name, (each for each in alike if not each.saved), self._databases)
                alike = files or alike
                alike = naming.matching(name, alike, self._databases)
                # If several databases have the chain, each step runs after the schedule in its own.
                alike = [each for each in alike if each.database == step.database] or alike
            if not alike:
                self._suggestions -= 1
                message = naming.unknown_message(name, self._others(step) if self._suggestions >= 0 else ())
                faults.append(message[0].lower() + message[1:])
            elif len(alike) > 1:
                faults.append(naming.ambiguous_message(name, alike, " "))
            elif alike[0].on_arrival:
                faults.append(
                    f"{shown(name)} runs on arrival, so it has no occurrences to wait for; "
                    "give it a Schedule, or have its method add a work item for this one."
                )
            else:
                upstream.append(Upstream(name, alike[0].key))
        if step.on_arrival:
            faults.append("cannot be used beside `Schedule: on arrival`; remove one of the two.")
        return upstream, faults

    def _others(self, step: Schedule) -> Iterable[Schedule]:
        return (each for each in self._schedules.values() if each.key != step.key)

    def _cycle_message(self, cycle: list[str], place: int) -> str:
        shown_keys = (cycle[(place + n) % len(cycle)] for n in range(min(len(cycle), _LONGEST_CYCLE_SHOWN)))
        names = [self._schedules[key].name for key in shown_keys]
        if len(cycle) > len(names):
            names.append(f"({len(cycle) - len(names):,} more)")
        return f"this is a cycle, so none of it can start: {' after '.join([*names, names[0]])}."

    def _linked(self, read: Schedule, upstream: list[Upstream], faults: list[str]) -> Schedule:
        assert read.item is not None
        step = copy.copy(read)
        heads: tuple[str, ...] = ()
        if not (read.text or faults):
            heads = tuple(dict.fromkeys(key for each in upstream for key in self._schedules[each.key].heads))
            valid = [head for key in heads if (head := self._schedules[key]).error is None]
            if apart := next((h for h in valid[1:] if not share_due_times(valid[0].timing, h.timing)), None):
                faults, heads = [_apart_message(valid[0], apart)], ()
            elif valid:
                step.timing = _inherited(read, valid)
                step.zone = read.zone if "Time zone" in read.item else valid[0].zone
        step.chain = Chain(tuple(upstream), heads)
        step.problems += tuple(problem_at(read.item, "After", fault) for fault in faults)
        return step


def _take_out(index: dict[str, dict[str, None]], word: str, key: str) -> None:
    """A word goes with its last key, since a site may have new names for ever."""
    keys = index.get(word, {})
    keys.pop(key, None)
    if not keys:
        index.pop(word, None)


def _words(schedule: Schedule) -> list[str]:
    words = naming.index_words(schedule.path)
    return [*words, schedule.id] if schedule.id and schedule.id not in words else words


def _as_upstream(schedule: Schedule) -> object:
    """All that later steps depend on in a schedule."""
    timing = schedule.timing
    rules = timing.recurrence, timing.holidays, timing.on_holiday, timing.catch_up, schedule.zone
    return schedule.path, schedule.id, schedule.text, schedule.after, schedule.error is None, rules


def _differs(old: Schedule, new: Schedule) -> bool:
    return any(getattr(old, name) != getattr(new, name) for name in ("chain", "timing", "zone", "problems"))


def _inherited(follower: Schedule, heads: list[Schedule]) -> Timing:
    """A follower's timing: its heads' due times, and `Catch up: all` if all heads have that and it sets none itself."""
    assert follower.item is not None
    own, first = follower.timing, heads[0].timing
    all_catch_up = all(head.timing.catch_up is CatchUp.ALL for head in heads)
    return Timing(
        first.recurrence,
        CatchUp.ALL if all_catch_up and "Catch up" not in follower.item else own.catch_up,
        own.overlap,
        own.holidays or first.holidays,
        first.on_holiday if first.holidays else OnHoliday.SKIP,
        own.file_last_run,
    )


def _apart_message(one: Schedule, other: Schedule) -> str:
    rules = " and ".join(f"{each.name} ({each.text or 'by hand'})" for each in (one, other))
    timed = [each for each in (one, other) if each.timing.recurrence]
    proposal = min(timed, key=_rarest_first).text if timed else "daily at 06:00"
    return (
        f"{rules} are not always due together, so this schedule cannot take its due times from them; give it "
        f"its own, such as `Schedule: {proposal}`. It then waits for the latest run of each."
    )


def _rarest_first(schedule: Schedule) -> tuple[int, int]:
    """A sort key for suggesting a step's Schedule: the least frequent first, and then the later in the day."""
    coming = upcoming(Timing(schedule.timing.recurrence), None, clock.now(), Situation())
    times = list(itertools.islice(coming, 3)) or [0]
    return times[0] - times[-1], -(to_wall(schedule.zone, times[0]) % DAY)
