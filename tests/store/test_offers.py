"""The stages of waiting jobs never hide the job that the admission rules would start."""

import random

import pytest

from tasktree.planner.admission import Holdings, turn
from tasktree.store.active import claims, offers, queue
from tasktree.store.active.claims import AttemptReport, Ending
from tasktree.store.records import Outcome, Stage
from tests.planner.test_admission import POOLS, SERVERS, by_the_rules, random_facts
from tests.store.making import new_job


def next_for(tx, holdings, server):
    """As an agent finds it: the first job on offer, putting back those that the rules refuse."""
    while True:
        kinds = {False, holdings.lane_is_free(server)}
        offered = [each.job for sync in kinds for each in claims.ready(tx, server.names, sync=sync, most=1)]
        job = min(offered, key=turn, default=None)
        if job is None or not holdings.shared_obstacle(job):
            return job
        queue.put_back(tx, [job])


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_the_job_on_offer_is_the_one_whose_turn_it_is(store, seed):
    chance, holdings = random.Random(seed), Holdings(POOLS)
    with store.write() as tx:
        offers.resize_pools(tx, POOLS)
        for _ in range(500):
            active = queue.active(tx)
            running = [job for job in active if job.stage == Stage.RUNNING]
            waiting = [job for job in active if job.stage != Stage.RUNNING]
            if (roll := chance.random()) < 0.25:
                queue.add(tx, [new_job(**random_facts(chance)) for _ in range(chance.randint(1, 2))])
            elif roll < 0.55 and (pick := running if roll < 0.5 else waiting):
                holdings.remove(job := chance.choice(pick))
                claims.finish(tx, [Ending(job, Outcome.CANCELLED, None, tx.now, AttemptReport())])
            elif roll < 0.6 and waiting:
                job, facts = chance.choice(waiting), random_facts(chance)
                edit = {name: facts[name] for name in ("priority", "sync", "mutex", "pool", "pinned")}
                queue.revise(tx, [job.series], lambda each, edit=edit: each._replace(**edit))
            elif holdings.free_workers(server := chance.choice(SERVERS)):
                job, expected = next_for(tx, holdings, server), by_the_rules(waiting, holdings, server)
                assert (job and job.id) == (expected and expected.id)
                if job:
                    holdings.add(job, server.name)
                    claims.take(tx, [job.claimed(Stage.RUNNING, "agent", server.name, tx.now, None)])
