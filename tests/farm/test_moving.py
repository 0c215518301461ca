import pytest
from sqlalchemy import select

from tasktree import JobManager, JobOptions, StoreError, WorkQueue
from tasktree.site import Site
from tasktree.store import tables
from tests.farm.conftest import Farm
from tests.postgres import PASSWORD


def _state(site):
    with Site(site.config_file) as opened, opened.store.read() as tx:
        kept = [table for table in tables.metadata.sorted_tables if table.name not in ("audit", "counters")]
        return {table.name: set(tx.connection.execute(select(table))) for table in kept}


def test_a_site_moves_to_postgresql_with_all_that_it_has(site, postgres_url):
    farm = Farm(site, postgres_url)
    site.config()
    site.schedule("Hourly", Command="Where")
    site.schedule("Off", Command="Where", when=None)
    site.cli("disable", "Off")
    agent = site.start_agent()
    assert farm.job("done").wait(30).outcome == "succeeded"
    site.wait_for_notes("Hourly")
    assert "Stop it first" in site.cli("store", "copy", farm.url, code=1).stderr
    agent.stop()
    left_open = WorkQueue(site.config_file)
    first_item = left_open.add("mail", {"to": "\\N\tå"})
    waiting = farm.job("waiting").handle
    before = _state(site)

    said = site.cli("store", "copy", farm.url).stdout
    assert "2 schedules, 3 jobs and 1 work item" in said and PASSWORD not in said
    assert "was copied to PostgreSQL" in site.cli("agent", code=1).stderr
    with pytest.raises(StoreError, match=r"delete .*tasktree\.db-moved"):
        left_open.add("mail", {})
    (site.config_file.parent / ".tasktree/tasktree.db-moved").unlink()
    assert "in use already" in site.cli("store", "copy", farm.url, code=1).stderr
    site.config(store=farm.url)
    assert _state(site) == before

    farm.start("a")
    jobs = JobManager(site.config_file)
    assert jobs.get_job(waiting).wait(30).outcome == "succeeded"
    assert jobs.start(JobOptions("new", type="site_code", method="job", parameters=["new"])).wait(30)
    assert WorkQueue(site.config_file).add("mail", {}) > first_item
    assert len(site.notes("Hourly")) == 1
