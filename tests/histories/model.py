"""What the test itself knows of a history: the files, the switches, the agent and what its workers did.

Nothing here comes from tasktree, so the checks can hold the store against it.
"""

import itertools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

MINUTE, HOUR, DAY = 60, 3600, 86400
FINISH_WITHIN = 3 * HOUR
"""The `Finish by` of the tasks that have one."""


class Rule(NamedTuple):
    hours: int
    minute: int | None = None
    """Of a clock rule, which is due at that minute of each hour that `hours` divides. None is an interval."""

    def __str__(self):
        return f"{self.hours}h" if self.minute is None else f"{self.minute} 0-23/{self.hours} * * *"

    def dues(self, first, last):
        """A clock rule's due times from `first` to `last`."""
        step, offset = self.hours * HOUR, self.minute * MINUTE
        return range(math.ceil((first - offset) / step) * step + offset, math.floor(last) + 1, step)


class Task(NamedTuple):
    """A schedule as it stands for a while. Its name never changes, and no other has it."""

    name: str
    rule: Rule | None
    fields: dict
    """The rest of its file."""
    folder: str = ""
    fault: str | None = None
    """`field`, `yaml` or `deleted`."""
    is_switched_off: bool = False

    @property
    def after(self):
        return self.fields.get("After")

    @property
    def is_enabled(self):
        return self.fields.get("Enabled", True) and not self.is_switched_off


class Timeline:
    """A value that changes over time."""

    def __init__(self, first):
        self.changes = [(-math.inf, first)]

    @property
    def now(self):
        return self.changes[-1][1]

    def set(self, moment, value):
        self.changes.append((moment, value))

    def periods(self):
        """Each value, with the moments at which it began and ended."""
        ends = [moment for moment, _ in self.changes[1:]] + [math.inf]
        return [(value, first, last) for (first, value), last in zip(self.changes, ends, strict=True)]

    def during(self, first, last):
        return [value for value, began, ended in self.periods() if began <= last and first < ended]

    def at(self, moment):
        return self.during(moment, moment)[-1]


@dataclass
class Attempt:
    """One call of a job's function."""

    job: int
    number: int
    name: str
    source: str
    due: int | None
    began: float
    ended: float = math.inf
    succeeded: bool = False


@dataclass
class Model:
    tasks: dict[str, Timeline] = field(default_factory=dict)
    agent: Timeline = field(default_factory=lambda: Timeline("down"))
    """`up`, `stopping` or `down`."""
    attempts: list[Attempt] = field(default_factory=list)
    started_from_code: dict[int, str | None] = field(default_factory=dict)
    """The key of each job, by its id."""
    dismissed: set[tuple] = field(default_factory=set)
    """The id, attempt, outcome and number of skips of each record that had ended when its task was dismissed."""
    items_added: list[int] = field(default_factory=list)
    items_done: list[int] = field(default_factory=list)

    def present(self):
        return [each.now for each in self.tasks.values()]

    def chain_of(self, name):
        """The task's timeline, and those of the tasks before it."""
        timeline = self.tasks[name]
        return [timeline, *(self.chain_of(timeline.now.after) if timeline.now.after else ())]

    def next_seen(self, moment):
        """When an agent was first up at or after the moment."""
        ups = (
            max(first, moment)
            for state, first, last in self.agent.periods()
            if state == "up" and last > moment
        )
        return next(ups, math.inf)

    def followed(self, name):
        """The timelines of the task and of those whose due times it takes, ending with the one that has the rule."""
        timeline = self.tasks[name]
        follows = timeline.now.after and not timeline.now.rule
        return [timeline, *(self.followed(timeline.now.after) if follows else ())]

    def catches_up_all(self, name):
        """Each answer that has held at some time. A step without a rule or a `Catch up` has that of its head."""
        own, *_, head = self.followed(name) * 2
        said = {task.fields.get("Catch up") for _, task in own.changes}
        if None in said:
            said |= {task.fields.get("Catch up") for _, task in head.changes}
        return {each == "all" for each in said}

    def occurrences(self, name, until):
        """The due times of clock rules that the task must have a record of.

        Left out are those of a rule that no agent had seen yet, and those of a task that is disabled or deleted.
        A run is not yet missed in the second after its due time. If its task is disabled then, it is part of the
        disabled stretch, which has no record until the task is enabled.
        """
        *_, head = followed = self.followed(name)
        found = []
        for task, first, last in head.periods()[1:]:
            for due in (
                task.rule.dues(first, min(last, until - 1))
                if task.rule and task.rule.minute is not None
                else ()
            ):
                since, settled = self.last_known(name, due), self._next_known(name, due)
                seen_by_agent = self.last_known(task.name, due) if since > -math.inf else since
                before = [state for each in followed for state in each.during(since, due)]
                before += [each.at(due + 1) for each in followed if not each.now.is_enabled]
                around = [state for each in self.chain_of(name) for state in each.during(since, settled)]
                if (
                    settled < math.inf
                    and all(state.rule == task.rule for state in head.during(seen_by_agent, due))
                    and all(state.is_enabled for state in before)
                    and not any(state.fault == "deleted" for state in around)
                ):
                    found.append(due)
        return found

    def _known(self, name):
        """The periods in which an agent was up, and the task and those before it were valid."""
        chain = self.chain_of(name)
        moments = sorted({moment for each in (self.agent, *chain) for moment, _ in each.changes})
        return [
            (first, last)
            for first, last in itertools.pairwise([*moments, math.inf])
            if self.agent.at(first) == "up" and not any(each.at(first).fault for each in chain)
        ]

    def last_known(self, name, moment):
        return max(
            (min(last - 0.01, moment) for first, last in self._known(name) if first < moment),
            default=-math.inf,
        )

    def _next_known(self, name, moment):
        return min(
            (max(first, moment) for first, last in self._known(name) if last > moment), default=math.inf
        )
