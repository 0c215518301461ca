"""`dismiss`: a person has seen that runs are owed, and they are not to run."""

from __future__ import annotations

from collections.abc import Sequence

from tasktree.errors import TasktreeError
from tasktree.scheduling.endings import judging
from tasktree.scheduling.state import identity
from tasktree.site.core import Site
from tasktree.site.owed import report
from tasktree.site.runs import jobs
from tasktree.store.active import links
from tasktree.store.database import Transaction, batches
from tasktree.store.finished import periods, verdicts
from tasktree.store.finished.periods import Period
from tasktree.store.finished.verdicts import Judgement, Verdict, time_of
from tasktree.store.operating import audit
from tasktree.store.records import JobRecord
from tasktree.text.reasons import Code


def of_handles(site: Site, handles: Sequence[str]) -> list[JobRecord]:
    """The jobs with these handles. If one is neither owed nor dismissed already, all are refused."""
    with site.store.read() as tx:
        found = jobs.distinct_records(tx, handles)
        for job, verdict in zip(found, verdicts.of(tx, found), strict=True):
            if verdict is not Verdict.OWED and job.judgement != Judgement.DISMISSED:
                hint = "; `tasktree cancel` stops it" if job.stage is not None else ""
                raise TasktreeError(f"Job {job.handle} ({job.name}) is not owed: it is {verdict}{hint}.")
    return found


def of_name(site: Site, name: str, period: Period | None = None) -> list[JobRecord]:
    """All that the task owes, oldest first."""
    scope = report.scope_of(site, name)
    with site.store.read() as tx:
        found = sorted(periods.undone(tx, scope, period or Period()), key=time_of)
        return [
            job for job, verdict in zip(found, verdicts.of(tx, found), strict=True) if verdict is Verdict.OWED
        ]


def runs_in(records: Sequence[JobRecord]) -> int:
    return sum(job.skips or 1 for job in records)


def dismiss(site: Site, records: Sequence[JobRecord], who: str) -> list[JobRecord]:
    """Dismiss runs, and the steps that were skipped because of them. Returns the runs that were still owed."""
    dismissed: list[JobRecord] = []
    _ = site.catalog  # Loading it reads the store, so that must come before the transaction.
    for batch in batches(records):
        with site.writable_store().write() as tx:
            owed = list(filter(verdicts.is_owed, links.records(tx, [job.id for job in batch]).values()))
            if owed and not dismissed:
                audit.add(tx, who, "dismiss", audit.job_target(owed[0], runs_in(records) - 1))
            judging.dismiss(tx, owed)
            _waive_missed_with(site, tx, [job for job in owed if job.skips and _is_unlinked(job)])
        dismissed += owed
    return dismissed


def _is_unlinked(skip: JobRecord) -> bool:
    return judging.first_code(skip) in (Code.MISSED, Code.OVERLAP)


def _waive_missed_with(site: Site, tx: Transaction, missed: Sequence[JobRecord]) -> None:
    """Waive the steps that were skipped along with these runs. They have no link to them, only the same due times."""
    present = site.catalog.schedules
    for series, head in identity.schedules_of(tx, {job.series for job in missed}, present).items():
        steps = identity.identify(tx, site.catalog.chains.behind(head.key), present)
        spans = [(job.due or 0, time_of(job)) for job in missed if job.series == series]
        waived = [
            (step, Judgement.WAIVED)
            for step in verdicts.owed_skips(tx, [known.series for known in steps.values()])
            if _is_unlinked(step)
            and any(first <= (step.due or 0) and time_of(step) <= last for first, last in spans)
        ]
        verdicts.judge(tx, waived)
