"""Which task a job from code belongs to, and what the job takes over from it."""

from __future__ import annotations

import functools
import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from tasktree.content.tree import Tree
from tasktree.scheduling.job_templates import jobs_of, spec_of
from tasktree.scheduling.state import identity
from tasktree.settings import Settings
from tasktree.store import policy, schedules
from tasktree.store.active import parking
from tasktree.store.active.parking import FROM_TASK
from tasktree.store.database import Transaction
from tasktree.store.operating import switches
from tasktree.store.operating.switches import Switches
from tasktree.store.records import FUNCTION, JobRecord, NewJob, task_name_in
from tasktree.store.schedules import Identity
from tasktree.tasks import naming
from tasktree.tasks.reading import read_function
from tasktree.tasks.schedule import Schedule


class Task(NamedTuple):
    series: str
    schedule: Schedule
    template: NewJob
    is_on: bool = True

    def applied_to(self, job: JobRecord) -> JobRecord:
        """The job with this task's policy, and with its own options laid over that."""
        return job._replace(**_values(self.template, job.options or "{}"))


class Tasks:
    """The tasks of one reading of the site's files. After any change of those, make a new one."""

    def __init__(
        self, settings: Settings, present: Mapping[str, Schedule], trees: Mapping[str, Tree] | None = None
    ) -> None:
        """`present` has the schedules by key. Give their `trees` unless a scheduler has registered them all."""
        self._settings = settings
        self._present = present
        self._trees = trees
        self._known: dict[str, Task | None] = {}
        self._switches: Switches | None = None

    def of(self, tx: Transaction, series: Collection[str]) -> dict[str, Task]:
        """The task of each series. A series that belongs to no file or function is left out."""
        new = self._look_up(tx, [name for name in series if name not in self._known])
        turned = switches.load(tx, self._switches)

        def committed() -> None:
            self._known |= new
            self._switches = turned

        tx.afterwards.append(committed)
        found = {name: task for name in series if (task := new.get(name) or self._known.get(name))}
        return {
            name: task._replace(is_on=identity.switched(task.schedule, task.series, turned).enabled)
            for name, task in found.items()
        }

    def _look_up(self, tx: Transaction, series: list[str]) -> dict[str, Task | None]:
        if not series:
            return {}
        stored = {known.series: known for known in schedules.identities_by(tx, "series", series)}
        by_series = identity.schedules_of(tx, series, self._present)
        found: dict[str, Task | None] = {}
        for name in series:
            schedule = by_series.get(name) or self._by_name(name, stored.get(name))
            found[name] = self._task(tx, schedule) if schedule else None
        return found

    def _by_name(self, series: str, known: Identity | None) -> Schedule | None:
        """The task of a series that belongs to no file: a file with its name, or else the function of that name."""
        name = task_name_in(series) or (known and known.name)
        if not name:
            return None
        if matches := naming.matching(name, self._present.values(), self._settings.databases):
            return matches[0] if len(matches) == 1 else None
        # A file that is missing but not recorded as removed is in an unreadable folder. Wait for its policy.
        is_unreadable = known and known.key != series and known.removed is None and self._trees is None
        if is_unreadable or not series.startswith(FUNCTION):
            return None
        return read_function(name, self._settings)

    def _task(self, tx: Transaction, schedule: Schedule) -> Task:
        known = identity.register(tx, [schedule], self._present)[schedule.key]
        if not schedule.error and (schedule.kind == "function" or self._trees is not None):
            spec = spec_of(schedule, (self._trees or {}).get(schedule.database))
            if spec != schedules.current_spec(tx, known.series):
                schedules.update(tx, {known.series: {"spec": spec, "removed": None}})
                parking.take_back(tx, [known.series])
        status_record = identity.status_record_of(schedule, enabled=True)
        if schedule.kind == "function" and known.status_record != status_record:
            schedules.note_changes(tx, {known.series: status_record})
        return Task(known.series, schedule, _template(schedule, known.series, self._settings))


def _template(schedule: Schedule, series: str, settings: Settings) -> NewJob:
    """What code's jobs take over from a task. Each start is one job, whatever `Lock` says, and ignores `After`."""
    job = jobs_of(schedule, series, settings, lambda: {"": ()})[0]
    has_times = bool(schedule.text or schedule.after)
    return job._replace(
        name=schedule.name if schedule.error else job.name,  # A broken file's Title may be what is broken.
        database=schedule.database,
        sync=False,
        serial=job.serial and has_times and schedule.concurrency == 1,
        pinned=schedule.server and schedule.server.casefold(),
        policy=policy.dump(policy.load(job.policy)._replace(step=None, on_arrival=False)),
    )


@functools.lru_cache(maxsize=1024)
def _values(template: NewJob, options: str) -> dict[str, Any]:
    given = json.loads(options)
    rules = json.loads(template.policy) | {k: v for k, v in given.items() if k not in FROM_TASK}
    values = {name: given.get(name, getattr(template, name)) for name in FROM_TASK}
    return values | {"policy": policy.dump(policy.load(json.dumps(rules)))}
