"""Claims and endings in a farm, where two transactions are open at once."""

import threading

import pytest
from procrastinate import App, SyncPsycopgConnector
from procrastinate.schema import SchemaManager

from tasktree.dispatch.claims.claiming import Claiming
from tasktree.dispatch.claims.held_jobs import Room
from tasktree.dispatch.claims.sources import Offer
from tasktree.dispatch.claims.wait_causes import WaitCauses
from tasktree.farm.source import DeliverySource
from tasktree.planner.admission import Server
from tasktree.scheduling.endings import transitions
from tasktree.settings import load_settings
from tasktree.store import logs
from tasktree.store.active import claims, deliveries, offers, queue
from tasktree.store.active.claims import AttemptReport, Ending
from tasktree.store.database import LockTimeoutError, NeedsSiteLock
from tasktree.store.finished import history, statistics
from tasktree.store.opening import Location, open_store
from tasktree.store.records import Outcome, Stage
from tasktree.store.servers import agents
from tasktree.store.servers.agents import AgentRole
from tasktree.text import reasons
from tasktree.text.reasons import Code
from tests.postgres import with_long_lease
from tests.store.making import add, finish, new_job, ready, take


@pytest.fixture
def location(store_url, tmp_path):
    return Location(store_url, tmp_path / ".tasktree")


@pytest.fixture
def other(store, location):
    with with_long_lease(open_store, location) as second:
        yield second


@pytest.fixture
def settings(tmp_path):
    (config := tmp_path / "sitecore.config.yaml").touch()
    return load_settings(config)


def claim(tx, server, *ids, workers=1, source=None, busy=0):
    """As an agent does. With no ids, it takes what Procrastinate delivers."""
    source, room, me = (
        source or DeliverySource(lambda: None),
        Room(workers, True),
        Server(server, workers + busy),
    )
    source.serve(me)
    offer = Offer(list(claims.still_ready(tx, ids).values()), {}) if ids else source.offer(tx, room, [])
    claiming = Claiming(tx, agents.new(server, AgentRole.SERVICE, tx.now), [])
    claiming.lock_shared(each.job for each in offer.claims)
    claiming.take_offer(offer, room, me)
    claiming.write(WaitCauses())
    source.settle(tx, [each.job for each in claiming.taken], claiming.left)
    tx.ask()
    return [each.job.id for each in claiming.taken]


def end(tx, settings, job):
    logs.append(tx, job, "done")
    transitions.end_attempts(
        tx, settings, [Ending(history.get(tx, job), Outcome.SUCCEEDED, None, tx.now, AttemptReport())]
    )
    tx.ask()


def drain(store, workers=1):
    order = []
    while True:
        with store.write_unlocked() as tx:
            taken = claim(tx, "here", workers=workers)
        if not taken:
            return order
        order += taken


def test_jobs_that_share_nothing_start_and_end_beside_each_other_and_the_sites_lock(
    store, other, location, settings
):
    first, second = add(store, new_job("a"), new_job("b"))
    with (
        open_store(location) as third,
        third.write(),
        store.write_unlocked() as a,
        other.write_unlocked() as b,
    ):
        assert (claim(a, "a"), claim(b, "b")) == ([first], [second])
        end(a, settings, first)
        end(b, settings, second)
    with store.read() as tx:
        assert (len(history.finished(tx)), logs.written(tx)) == (2, 8)


@pytest.mark.parametrize("shared", [{"mutex": "m"}, {"pool": "p"}, {"series": "same"}, {"sync": True}])
def test_of_two_claims_under_one_limit_the_second_waits_and_is_refused(store, other, shared):
    first, second = add(store, *(new_job(**{"series": name} | shared) for name in "ab"))
    with store.write() as tx:
        offers.set_stages(tx, {second: Stage.READY})
    with store.write_unlocked() as a:
        assert claim(a, "here", first) == [first]
        with pytest.raises(LockTimeoutError), other.write_unlocked() as b:
            claim(b, "here", second)
    with other.write_unlocked() as b:
        assert claim(b, "here", second) == []


def test_a_cancel_that_read_a_job_before_its_claim_asks_the_agent(store, other, settings):
    (job,) = add(store, new_job())
    with store.write() as tx:
        stale = history.get(tx, job)
        drain(other)
        transitions.end_attempts(
            tx, settings, [Ending(stale, Outcome.SKIPPED, None, tx.now, AttemptReport())]
        )
        transitions.cancel(tx, settings, [stale], reasons.of(Code.CANCELLED, who="me"))
        now = history.get(tx, job)
    assert (now.stage, now.cancel, now.outcome) == (Stage.RUNNING, True, None)


def test_a_cancelled_job_is_not_offered_by_an_ending_that_saw_it_waiting(store, other, settings):
    first, second = add(store, new_job(), new_job())
    take(store, first)

    def end_first():
        with other.write_unlocked() as tx:
            end(tx, settings, first)

    ending = threading.Thread(target=end_first)
    with store.write() as tx:
        transitions.cancel(tx, settings, [history.get(tx, second)], reasons.of(Code.CANCELLED, who="me"))
        ending.start()
        ending.join(0.2)
    ending.join()
    with store.read() as tx:
        assert [job.outcome for job in history.finished(tx) if job.id == second] == ["cancelled"]
        assert queue.active(tx) == []


@pytest.mark.parametrize("shared", [{"mutex": "m"}, {"pool": "p"}, {"series": "same"}])
@pytest.mark.parametrize("by_the_agent", [True, False])
def test_a_job_that_began_to_wait_during_an_ending_is_found_afterwards(
    store, other, settings, shared, by_the_agent
):
    (first,) = add(store, new_job(**{"series": "a"} | shared))
    drain(store)
    with store.write_unlocked() as ending:
        end(ending, settings, first)
        (second,) = add(other, new_job(**{"series": "b"} | shared))
    assert ready(store) == []
    with store.write_unlocked() as tx:
        offers.reconsider(tx, ending.reconsidered if by_the_agent else offers.first_waiting_jobs(tx))
    assert drain(store) == [second]


def test_only_the_holder_of_the_sites_lock_ends_a_job_that_waits(store, settings):
    (job,) = add(store, new_job())
    with pytest.raises(NeedsSiteLock), store.write_unlocked() as tx:
        end(tx, settings, job)


def test_sums_of_the_history_miss_no_job_that_commits_late(store, other, settings):
    first, second = add(store, new_job("a"), new_job("b"))
    take(store, first, second)
    with store.write_unlocked() as tx:
        end(tx, settings, first)
        finish(other, second)
        statistics.totals(other)
    assert statistics.totals(other)["outcome succeeded"] == 2


def test_a_long_queue_travels_in_few_deliveries_and_keeps_its_order(store, location, postgres):
    ids = add(store, *(new_job(f"s{number}") for number in range(100)))
    assert postgres.sql(location.address, "SELECT count(*) FROM procrastinate_jobs")[0][0] < 20
    (urgent,) = add(store, new_job("urgent", priority=4, sync=True))
    assert drain(store, workers=3) == [urgent, *ids]
    assert postgres.sql(location.address, "SELECT count(*) FROM procrastinate_jobs") == [(0,)]


@pytest.mark.parametrize(
    ("other_agents", "busy", "made", "taken"), [(0, 1, 1, 1), (1, 0, 1, 1), (1, 0, 2, 1), (1, 1, 1, 0)]
)
def test_a_job_is_claimed_in_the_transaction_that_made_it_ready_unless_others_may_be_less_busy(
    store, other_agents, busy, made, taken
):
    source = DeliverySource(lambda: None)
    source.other_agents = other_agents
    with store.write() as tx:
        ids = queue.add(tx, [new_job(serial=False)] * made)
        assert claim(tx, "here", source=source, busy=busy) == ids[:taken]
    assert tx.wake_idle == (taken < made)
    assert drain(store) == ids[taken:]


def test_a_claim_takes_a_limited_number_of_locks_and_leaves_the_other_jobs_in_order(store, monkeypatch):
    monkeypatch.setattr("tasktree.farm.source._MOST_SHARING", 10)
    ids = add(store, *(new_job(f"job:{number}", serial=number >= 40) for number in range(120)))
    source, claimed = DeliverySource(lambda: None), []
    while len(claimed) < len(ids):
        with store.write_unlocked() as tx:
            claimed += (taken := claim(tx, "here", workers=120, source=source))
        assert taken
        assert len(set(taken) & set(ids[40:])) <= 10
    assert claimed == ids


def test_a_claim_does_not_wait_for_the_holder_of_an_earlier_job_of_its_delivery(store, other):
    for job in add(store, *(new_job(f"s{number}") for number in range(8))):
        with other.write_unlocked() as tx, store.write_unlocked() as holder:
            for agent in {each.agent for each in claims.held(holder)}:
                claims.owned(holder, agent)
            assert claim(tx, "b") == [job]


def test_a_claim_that_is_rolled_back_or_given_back_keeps_its_turn(store):
    ids = add(store, *(new_job(name) for name in "abc"))
    with pytest.raises(ZeroDivisionError), store.write_unlocked() as tx:
        claim(tx, "here")
        raise ZeroDivisionError
    with store.write_unlocked() as tx:
        claim(tx, "here")
    with store.write_unlocked() as tx:
        claims.give_back(tx, claims.held(tx))
    assert drain(store) == ids


@pytest.mark.parametrize("application_comes_first", [True, False])
def test_another_user_of_procrastinate_keeps_its_jobs_and_workers(
    postgres_url, tmp_path, postgres, application_comes_first
):
    url, location = postgres_url, Location(postgres_url, tmp_path / ".tasktree")
    if application_comes_first:
        postgres.sql(url, SchemaManager.get_schema())
    with open_store(location) as store, App(connector=SyncPsycopgConnector(conninfo=url)).open() as app:
        theirs = app.configure_task("shop.send_receipt", queue="mail").defer(jobs=[1])
        postgres.sql(url, "INSERT INTO procrastinate_workers (last_heartbeat) VALUES ('2000-01-01')")
        cancelled, taken, waiting = add(store, *(new_job(name) for name in "abc"))
        finish(store, cancelled)
        # This is what their worker does, if it was started for all queues.
        postgres.sql(
            url, f"UPDATE procrastinate_jobs SET status = 'failed' WHERE args -> 'jobs' = '[{taken}]'"
        )
        with store.read() as tx:
            lost, useless = deliveries.survey(tx)
        with store.write_unlocked() as tx:
            tx.ready += lost
            deliveries.drop(tx, useless)
        assert drain(store) == [waiting, taken]
    assert postgres.sql(url, "SELECT id, status::text FROM procrastinate_jobs") == [(theirs, "todo")]
    assert postgres.sql(url, "SELECT count(*) FROM procrastinate_workers") == [(1,)]
