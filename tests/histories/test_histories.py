"""A few of the histories that `make faults` plays by the thousand, and proof that they find faults."""

import math

import pytest

from tasktree.planner import decide
from tasktree.scheduling.endings import judging
from tasktree.scheduling.state import identity
from tasktree.store.finished import covering
from tests.histories import history
from tests.histories.world import World

_MOST_TRIED = 300


@pytest.fixture
def make_world(monkeypatch, tmp_path):
    made = []
    yield lambda url=None: made.append(World(monkeypatch, tmp_path, url)) or made[0]
    for world in made:
        world.close()


@pytest.mark.slow
def test_no_history_has_a_fault(make_world, either_store):
    world = make_world(either_store.get("store"))
    for seed in range(5 if either_store else 25):
        assert history.play(world, seed)[0] is None, history.account(world, seed)


def any_success_ends_a_failure(monkeypatch):
    cover = covering.cover
    monkeypatch.setattr(
        covering, "cover", lambda tx, some: cover(tx, [each._replace(moment=math.inf) for each in some])
    )


def a_failed_job_from_code_is_no_trouble(monkeypatch):
    jobs_ended = judging.jobs_ended
    monkeypatch.setattr(
        judging, "jobs_ended", lambda tx, ends: jobs_ended(tx, [each for each in ends if each.job.schedule])
    )


def editing_or_disabling_drops_what_was_owed(monkeypatch):
    monkeypatch.setattr(decide, "_before_change", lambda timing, cursor, now, situation: (cursor, None, now))


def a_file_that_is_moved_and_edited_is_a_new_schedule(monkeypatch):
    monkeypatch.setattr(identity, "likeness_of", lambda schedule: schedule.key)


@pytest.mark.parametrize(
    "put_back, first_seed",
    [
        (any_success_ends_a_failure, 110),
        (a_failed_job_from_code_is_no_trouble, 16),
        (editing_or_disabling_drops_what_was_owed, 14),
        (a_file_that_is_moved_and_edited_is_a_new_schedule, 4),
    ],
)
@pytest.mark.slow
def test_a_fault_of_release_0_2_is_found_when_it_is_put_back(make_world, put_back, first_seed):
    """The first seed only saves time. A new operation changes every history, and the search then goes on."""
    world = make_world()
    with pytest.MonkeyPatch.context() as patch:
        decide.plan.cache_clear()
        put_back(patch)
        faults = ((seed, history.play(world, seed)[0]) for seed in range(first_seed, _MOST_TRIED))
        seed, fault = next(((seed, fault) for seed, fault in faults if fault), (None, None))
    decide.plan.cache_clear()
    assert fault and history.kind_of(fault) != "crash"
    assert history.play(world, seed)[0] is None, history.account(world, seed)
