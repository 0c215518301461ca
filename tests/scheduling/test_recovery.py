import pytest

from tasktree.scheduling.endings import recovery
from tasktree.scheduling.site_store import store_of
from tasktree.settings import load_settings
from tasktree.store.finished import history
from tasktree.store.records import Stage
from tasktree.store.servers import agents, presence
from tasktree.store.servers.agents import AgentRole
from tests.store.making import add, new_job, take


@pytest.mark.parametrize(
    ("fate", "expected"),
    [
        ("alive", [(Stage.RUNNING, None), (Stage.RUNNING, None)]),
        ("killed", [(None, "interrupted"), (Stage.READY, None)]),
        ("power lost", [(None, "interrupted"), (None, "interrupted")]),
    ],
)
def test_a_claimed_job_is_queued_again_only_if_it_surely_never_began(site, fate, expected):
    settings = load_settings(site.config_file)
    with store_of(settings) as store:
        begun, _ = ids = add(store, new_job("a"), new_job("b"))
        other = agents.new("here", AgentRole.SERVICE, 0)
        files = presence.Presence(store.run_folder, other.id)
        with store.write() as tx:
            agents.beat(tx, other._replace(boot="an earlier boot") if fate == "power lost" else other)
        take(store, *ids, agent=other.id)
        presence.write_mark(files.marks, 3, presence.Mark(begun, 1, 0))
        if fate != "alive":
            files.close()
        with store.write() as tx:
            recovery.recover_dead(store, tx, settings, agents.new("here", AgentRole.SERVICE, tx.now))
            assert [(job.stage, job.outcome) for job in (history.get(tx, each) for each in ids)] == expected
