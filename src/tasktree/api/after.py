"""`schedule.after` and `current_job().after`: the jobs that a job ran after."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tasktree.api.status import JobStatus, state_of, status_of
from tasktree.content.names import fold
from tasktree.errors import TasktreeError
from tasktree.store.records import UpstreamJob


def name_at(place: int) -> str:
    """The name of the link to the job at this index of the option `after`. Other links have a name from `After`."""
    return f"after[{place}]"


class AfterSequence(Sequence[JobStatus]):
    """`current_job().after`. Each status is made on demand, so that one oversized result does not hide the others."""

    def __init__(self, jobs: Sequence[UpstreamJob]) -> None:
        self._by_name = After(jobs)

    def __getitem__(self, place: Any) -> Any:
        places = range(len(self))[place]
        if isinstance(places, range):
            return [self[each] for each in places]
        return self._by_name[name_at(places)]

    def __len__(self) -> int:
        return len(self._by_name)

    def __repr__(self) -> str:
        return f"<{len(self)} statuses>"


class After(Mapping[str, JobStatus]):
    """The status of each job, by the name that `After` has for it. Letter case makes no difference."""

    def __init__(self, jobs: Iterable[UpstreamJob] = ()) -> None:
        self._jobs = {fold(each.name): each for each in jobs}
        self._statuses: dict[str, JobStatus] = {}

    def __getitem__(self, name: str) -> JobStatus:
        found = self._find(name)
        if found is None:
            known = f"it ran after {', '.join(self)}" if self._jobs else "it ran after no job"
            raise KeyError(f"{name} is not in schedule.after: {known}.")
        if found.job is None:
            raise TasktreeError(
                f"The result of {name} was not passed on: the results and messages that one step gets may "
                "have 16 MiB together. Return where the data is, not the data."
            )
        if found.name not in self._statuses:
            state = state_of(found.job)
            self._statuses[found.name] = status_of(found.job, state, found.messages, found.result)
        return self._statuses[found.name]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._find(name) is not None

    def __iter__(self) -> Iterator[str]:
        return (each.name for each in self._jobs.values())

    def __len__(self) -> int:
        return len(self._jobs)

    def __repr__(self) -> str:
        return f"<After {list(self)}>"

    def _find(self, name: str) -> UpstreamJob | None:
        """A schedule that `After` names by its path or GUID is also found by its plain name."""
        wanted = fold(name.strip())
        if wanted in self._jobs:
            return self._jobs[wanted]
        ending, jobs = "/" + wanted.lstrip("/"), self._jobs.values()
        alike = [each for each in jobs if each.job and fold(each.job.schedule or "").endswith(ending)]
        return alike[0] if len(alike) == 1 else None
