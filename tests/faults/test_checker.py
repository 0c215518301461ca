"""The checker passes a real run, and catches each breach that is planted in that run's evidence."""

import dataclasses

import pytest

from tasktree.text import reasons
from tests.faults.checker import MUTEX, check
from tests.faults.rig import Rig


@pytest.fixture(scope="module")
def evidence():
    rig = Rig("sqlite", seed=1, short=True)
    try:
        rig.prepare()
        rig.start()
        return rig.settle()
    finally:
        rig.close()


def first(evidence, what, name=None):
    return next(note for note in evidence.noted(what) if name in (None, note.get("name")))


def without(records, **facts):
    return [
        record
        for record in records
        if not all(
            (record.get(key) if isinstance(record, dict) else getattr(record, key)) == value
            for key, value in facts.items()
        )
    ]


def plants(evidence):
    """Each as the words that its finding must hold, and the parts of the evidence to replace."""
    notes, jobs = evidence.notes, evidence.jobs
    run, accepted = first(evidence, "begin", "rule"), first(evidence, "accepted job")
    item = first(evidence, "accepted item")["item"]
    job = next(job for job in jobs if job.handle == run["handle"])
    others = without(jobs, id=job.id)
    holder = first(evidence, "begin", f"{MUTEX}-a")
    rivals = [holder | {"handle": "rival"}, holder | {"what": "end"}]
    return {
        "began 2 times": {"notes": [*notes, run]},
        "twice: rule ran for": {"notes": [*notes, run | {"handle": "another"}]},
        "twice: rule has a second record": {"jobs": [*jobs, job._replace(id=10**6)]},
        "twice: work item": {"notes": [*notes, first(evidence, "delivered")]},
        "which the store does not show": {"jobs": others},
        "unaccounted: rule has no record": {
            "jobs": without(jobs, name="rule"),
            "notes": without(notes, name="rule"),
        },
        "unaccounted: rule has no record from " + str(job.due): {
            "jobs": [job._replace(due=job.due - 1), *others]
        },
        "never got to its end": {"notes": without(notes, handle=run["handle"])},
        "was accepted, and is not in the store": {"jobs": without(jobs, handle=accepted["handle"])},
        "never delivered": {"notes": without(notes, what="delivered", item=item)},
        "stuck: work item": {"items": {item: "taken"}},
        "stuck: rule": {"jobs": [job._replace(stage=4, outcome=None), *others]},
        "harmed: rule": {
            "jobs": [
                job._replace(outcome="interrupted", cause=reasons.of(reasons.Code.AGENT_FAILED).dump()),
                *others,
            ]
        },
        "silent: rule": {"jobs": [job._replace(outcome="failed"), *others]},
        "share a mutex": {"notes": [*notes, *rivals]},
    }


@pytest.mark.slow
def test_a_sound_run_passes_and_every_planted_breach_is_caught(evidence):
    assert check(evidence) == []
    for words, changes in plants(evidence).items():
        findings = check(dataclasses.replace(evidence, **changes))
        assert any(words in finding for finding in findings), (words, findings)
