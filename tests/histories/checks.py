"""What must hold in every history. Each failure's text begins with the name of its check and a colon."""

import itertools
import math
from collections import Counter

from tasktree.host import clock
from tasktree.scheduling.endings.judging import skipped_for
from tasktree.site import insight
from tasktree.site.health import trouble
from tasktree.site.owed import report
from tasktree.site.runs import work_items
from tasktree.store.finished import verdicts
from tests.histories.model import FINISH_WITHIN, HOUR, MINUTE

_CHOSEN = "overlap", "no_work", "disabled"
_ASKED_WHY = 4


def at_any_time(world):
    if world.model.agent.now == "up":
        world.agent.trouble_watch.check_now(world.agent.settings)
        world.hear()
    seen = Evidence(world)
    nothing_runs_twice(seen)
    verdicts_are_right(seen)
    what_is_owed_is_in_status(seen)
    what_is_past_its_deadline_is_overdue(seen)
    return seen


def once_mended(world):
    seen = at_any_time(world)
    every_occurrence_has_one_record(seen)
    why_names_a_true_cause(seen)


def after_retry(world):
    seen = at_any_time(world)
    nothing_accepted_is_lost(seen)
    for job in seen.records:
        if seen.verdict[job.id] == "owed" and seen.can_run(job.name):
            raise AssertionError(f"still owed: {describe(job)}")
        assert job.stage is None or not seen.can_run(job.name), f"never ends: {describe(job)}"


class Evidence:
    """The store's records with their verdicts, beside the model."""

    def __init__(self, world):
        self.site, self.model, self.now = world.fresh_site(), world.model, world.now
        self.records = sorted(world.records(), key=lambda job: job.id)
        self.trouble = trouble.current(self.site)
        with world.store.read() as tx:
            found = verdicts.of(tx, self.records)
        self.verdict = {job.id: verdict for job, verdict in zip(self.records, found, strict=True)}

    def of(self, name, source=None):
        return [job for job in self.records if job.name == name and source in (None, job.source)]

    def can_run(self, name):
        """Whether the task and all before it are enabled and valid. That of jobs from code always is."""
        chain = self.model.chain_of(name) if name in self.model.tasks else ()
        return all(each.now.is_enabled and not each.now.fault for each in chain)


def when(moment):
    return clock.iso(int(moment))[8:-1].replace("T", " ") if moment else "-"


def describe(job):
    dues = f"{when(job.due)} to {when(job.last_due)} ({job.skips})" if (job.skips or 0) > 1 else when(job.due)
    return f"{job.id} {job.name} {job.source} due {dues} attempt {job.attempt} {job.outcome or job.stage}: {job.reason}"


def listing(world):
    seen = Evidence(world)
    return [f"  {describe(job)} [{seen.verdict[job.id]}, ended {when(job.ended)}]" for job in seen.records]


def nothing_runs_twice(seen):
    attempts = seen.model.attempts
    for (job, number), times in Counter((each.job, each.number) for each in attempts).items():
        assert times == 1, f"twice: attempt {number} of job {job} began {times} times"
    jobs, succeeded = {}, set()
    for each in attempts:
        run = (each.name, each.due) if each.source == "schedule" and each.due else each.job
        if not _is_consumer_on_arrival(seen, each.name):
            assert jobs.setdefault(run, each.job) == each.job, (
                f"twice: {each.name}, due {when(each.due)}, has two jobs"
            )
        assert each.job not in succeeded, f"twice: job {each.job} began again after it had succeeded"
        if each.succeeded:
            succeeded.add(each.job)
    for item, times in Counter(seen.model.items_done).items():
        assert times == 1, f"twice: work item {item} was done {times} times"


def _is_consumer_on_arrival(seen, name):
    return name in seen.model.tasks and "Schedule" in seen.model.tasks[name].now.fields


def nothing_accepted_is_lost(seen):
    missing = set(seen.model.started_from_code) - {job.id for job in seen.records}
    assert not missing, f"lost: jobs {missing}"
    kept = {item.id for item in work_items.listing(seen.site, None, set_aside=False, limit=None)}
    missing = set(seen.model.items_added) - set(seen.model.items_done) - kept
    assert not missing, f"lost: work items {missing}"


# Each occurrence has exactly one verdict


def every_occurrence_has_one_record(seen):
    for name, timeline in seen.model.tasks.items():
        records = seen.of(name, "schedule")
        for due in seen.model.occurrences(name, seen.now):
            found = [job.id for job in records if job.due <= due <= (job.last_due or job.due)]
            assert found, f"no record: of {name}, due {when(due)}"
            assert len(found) == 1, f"two records: of {name}, due {when(due)}: {found}"
        if timeline.now.rule:
            _intervals_have_no_gaps(seen, name, records)


def _intervals_have_no_gaps(seen, name, records):
    """An interval has no fixed times, but none passes without a record. A make-up job stands for a missed one.

    An edit that no agent saw is dated by the file's last modification, so the rule before it may have held longer.
    """
    spans = sorted((job.due, job.last_due or job.due) for job in records)
    for (_, earlier), (later, _) in itertools.pairwise([*spans, (seen.now, seen.now)]):
        states = seen.model.tasks[name].during(seen.model.last_known(name, earlier), later)
        chains = [task for each in seen.model.chain_of(name) for task in each.during(earlier, later)]
        rule = states[0].rule
        is_steady = all(each.rule == rule and each.is_enabled for each in states)
        if rule.minute is None and is_steady and not any(each.fault == "deleted" for each in chains):
            was_served = seen.model.agent.during(earlier, later) == ["up"] and not any(
                each.fault for each in chains
            )
            most = rule.hours * HOUR * (1 if was_served else 2)
            assert later - earlier <= most, f"gap: {name} has no record from {when(earlier)} to {when(later)}"


def verdicts_are_right(seen):
    succeeded = {each.job for each in seen.model.attempts if each.succeeded}
    for job in seen.records:
        assert (job.outcome == "succeeded") == (job.id in succeeded), f"outcome: {describe(job)}"
        verdict, right = seen.verdict[job.id], _right_verdicts(seen, job)
        assert verdict in right, f"verdict {verdict} for {' or '.join(sorted(right))}: {describe(job)}"
    counted = Counter()
    for job in seen.records:
        counted[seen.verdict[job.id]] += job.skips or 1
    rows = [row.as_json() for row in report.report(seen.site, None, report.Period())]
    for verdict in ("done", "pending", "waived", "covered", "owed"):
        total = sum(row[verdict] for row in rows)
        assert total == counted[verdict], f"report: has {total} {verdict}, and the history {counted[verdict]}"


def _right_verdicts(seen, job):
    """More than one where the model does not know enough, as after an edit of `Catch up`."""
    if job.outcome is None:
        return {"pending"}
    if job.outcome == "succeeded":
        return {"done"}
    is_needed = job.code == "overlap" and _has_deadline(seen, job.name)
    is_replaced = job.code == "replaced" and job.source == "schedule"
    if not is_replaced and (job.outcome == "cancelled" or (job.code in _CHOSEN and not is_needed)):
        return {"waived"}
    right = {"covered" if is_covered else "owed" for is_covered in _may_be_covered(seen, job)}
    if is_replaced and not _has_deadline(seen, job.name):
        steps = [name for name in seen.model.tasks if _has_deadline(seen, name)]
        is_awaited = any(seen.model.tasks[job.name] in seen.model.chain_of(name) for name in steps)
        return {"waived"} | (right if is_awaited else set())
    if (job.id, job.attempt, job.outcome, job.skips) in seen.model.dismissed:
        # A skip may have been pending then, or have been retried and skipped again since.
        right = right - (set() if job.outcome == "skipped" else {"owed"}) | {"waived"}
    if job.outcome == "skipped":
        task = (timeline := seen.model.tasks[job.name]).now
        if any(each.outcome is None for each in seen.of(job.name)):
            right.add("pending")  # One of those may be its make-up job.
        if any("Work item type" in each.now.fields for each in seen.model.chain_of(job.name)):
            right.add("waived")  # There may have been no work.
        if job.code == "upstream" and any(each.fault for each in timeline.during(job.ended, seen.now)):
            right.add("waived")  # A retry of the job before it takes up no step whose file is broken.
        if job.code == "upstream":
            right = _behind(seen, job, task, right)
    return right


def _has_deadline(seen, name):
    return name in seen.model.tasks and "Finish by" in seen.model.tasks[name].now.fields


def _behind(seen, step, task, right):
    """A step that was skipped behind a waived run is waived, and behind any other it is not."""
    before = [
        job
        for job in seen.of(task.after, step.source)
        if job.due == step.due and job.last_due == step.last_due
    ]
    # A retry may have a step wait for a backfill of its due time, or for a later run. Its reason then names that.
    named = [job for job in seen.of(task.after) if job.id == skipped_for(step)]
    before = [job for job in named if (job.due or 0) >= (step.due or 0)] or before
    states = seen.model.tasks[task.after].during(step.due or 0, step.ended)
    was_steady = len({(each.fault, each.is_enabled) for each in states}) == 1
    if task.rule or len(before) != 1 or not was_steady or before[0].outcome in (None, "succeeded"):
        return right | {"waived", "pending"}
    if seen.verdict[before[0].id] != "waived":
        return right | {"pending"}
    if _has_deadline(seen, step.name) and "overlap" in step.reason:
        return right | {"waived"}
    # A step that was disabled or cancelled has left a retry, so it does not learn that the retry was cancelled.
    was_retried = before[0].attempt > 1 or before[0].ended > step.ended
    return {"waived", "covered"} | (right if was_retried else set())


def _may_be_covered(seen, job):
    if job.name not in seen.model.tasks:
        return {False}
    timeline = seen.model.tasks[job.name]
    successes = [each for each in seen.of(job.name) if each.outcome == "succeeded"]
    if "Work item type" in timeline.now.fields:
        later = [each for each in successes if each.ended >= job.ended]
        sure = job.outcome != "skipped" and any(each.started > job.ended for each in later)
        return {True} if sure else {False, bool(successes)}
    if job.source == "backfill":
        return {False}
    if job.source == "api":
        key = seen.model.started_from_code[job.id]
        return {
            any(
                key and seen.model.started_from_code.get(each.id) == key and each.id > job.id
                for each in successes
            )
        }
    moment = job.last_due or job.due or job.created
    is_followed = any(
        each.due > moment if each.source == "schedule" else each.source == "manual" and each.created >= moment
        for each in successes
    )
    if job.source == "manual":
        return {is_followed}
    return {is_followed and not own_work for own_work in seen.model.catches_up_all(job.name)}


def what_is_owed_is_in_status(seen):
    listed = {}
    for entry in (each for each in seen.trouble if not each.deadline):
        name = entry.schedule.name if entry.schedule else entry.name.removeprefix("work.")
        listed.setdefault(name, {})[entry.kind] = entry.count
    for name in {job.name for job in seen.records}:
        owed = [job for job in seen.of(name) if seen.verdict[job.id] == "owed"]
        counts = [count for kind, count in listed.get(name, {}).items() if kind in ("failing", "owed")]
        task = seen.model.tasks[name].now if name in seen.model.tasks else None
        if task and (task.fault or (task.after and seen.model.tasks[task.after].now.fault == "deleted")):
            assert task.fault == "deleted" or not task.is_enabled or name in listed, (
                f"status: lacks the broken {name}"
            )
        elif counts or (
            owed and (task is None or task.is_enabled) and not _is_cause_listed(seen, task, owed, listed)
        ):
            count = sum(job.skips or 1 for job in owed)
            assert counts == [count], f"status: counts {counts} for {name}, which owes {count}"


def _is_cause_listed(seen, task, owed, listed):
    """Or is being dealt with: a step is not listed while a run before it is pending."""
    if not (task and task.after and all(job.code == "upstream" for job in owed)):
        return False
    before = [each.now.name for each in seen.model.chain_of(task.after)]
    return any(
        name in listed or any(seen.verdict[job.id] == "pending" for job in seen.of(name)) for name in before
    )


def what_is_past_its_deadline_is_overdue(seen):
    """While no agent runs, or a file is broken, runs that have no record yet may be overdue too."""
    listed = {each.schedule.name for each in seen.trouble if each.kind == "overdue"}
    for task in seen.model.present():
        is_overdue = _has_deadline(seen, task.name) and any(
            job.due + FINISH_WITHIN <= seen.now
            and seen.verdict[job.id] in ("owed", "pending")
            and job.judgement not in ("covered", "dismissed")
            for job in seen.of(task.name, "schedule")
            if job.due
        )
        if seen.can_run(task.name) and (is_overdue or seen.model.agent.now == "up"):
            assert (task.name in listed) == is_overdue, f"overdue: is {not is_overdue} for {task.name}"


# `why`


def why_names_a_true_cause(seen):
    """Asked about the latest runs that did not happen."""
    begun = {(each.name, each.due) for each in seen.model.attempts}
    passed = [(due, name) for name in seen.model.tasks for due in seen.model.occurrences(name, seen.now)]
    passed = [(due, name) for due, name in sorted(passed) if (name, due) not in begun]
    for due, name in passed[:: len(passed) // _ASKED_WHY + 1]:
        answer = insight.why(seen.site, seen.site.catalog.find(name), due, 1)
        assert _held(seen, name, due, answer), f"why {answer.kind}: of {name}, due {when(due)}: {answer.text}"


def _held(seen, name, due, answer):
    model, task = seen.model, seen.model.tasks[name].at(due)
    agent, until = model.agent.at(due), model.next_seen(due) + MINUTE
    was_broken = any(state.fault for each in model.chain_of(name) for state in each.during(due, until))
    if "slept" in answer.text or "not dealt with in time" in answer.text:
        return False
    if "no agent ran" in answer.text.lower() and "down" not in model.agent.during(
        due, seen.now if task.after else until
    ):
        return False
    match answer.kind:
        case "missed":
            is_step = task.after is not None  # Of runs whose waits end together, only the latest starts.
            return (
                ("stopping" in answer.text) == (agent == "stopping")
                if agent != "up" and not (was_broken or is_step)
                else was_broken or is_step
            )
        case "invalid" | "not_loaded":
            return was_broken
        case "disabled":
            # Nothing tells when a file was edited while no agent was there to see it.
            in_file = any(
                not each.fields.get("Enabled", True) for each in model.tasks[name].during(due, until)
            )
            return (
                in_file or not model.tasks[name].at(due + 1).is_enabled
            )  # A run is not yet missed a second later.
        case "overlap":
            others = [job for job in seen.of(name) if job.due != due and not job.skips]
            return any(
                (task.after or job.created <= until) and _active_until(seen, job) >= due for job in others
            )
        case "no_work":
            return "Work item type" in task.fields
        case "upstream":
            return task.after is not None
        case "cancelled" | "queued" | "ran":
            return any(job.due == due and job.outcome != "skipped" for job in seen.of(name))
    return False


def _active_until(seen, job):
    """A job whose further attempt is cancelled is left as it had ended, though it was queued until then."""
    if job.ended is None:
        return math.inf
    task = seen.model.tasks[job.name].at(job.created)
    has_attempts_left = job.attempt <= task.fields.get("Retries", 0)
    if has_attempts_left and job.outcome in ("failed", "timed_out", "interrupted"):
        return job.ended + (2 * HOUR if "Retry delay" in task.fields else MINUTE)
    return job.ended
