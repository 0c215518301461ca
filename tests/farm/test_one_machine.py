from tasktree import JobManager, JobOptions
from tasktree.site import Site
from tasktree.site.health import servers
from tests.harness import wait_for


def test_lock_types_and_draining_work_on_sqlite(site):
    site.config(server="solo", databases={"master": "content", "web": "web"})
    site.write("web/content/Home.yaml", "Title: Home")
    site.schedule("All", Lock="None")
    site.schedule("Each", Lock="ContentDatabase")
    site.start_agent()
    wait_for(lambda: len(site.history()) == 3)
    assert sorted(row["database"] for row in site.history("Each")) == ["master", "web"]

    with Site(site.config_file) as opened:
        servers.drain(opened, "SOLO", "me")
        job = JobManager(site.config_file).start(JobOptions("held", type="site_code", method="note"))
        site.schedule("Meanwhile", Lock="None")
        wait_for(lambda: [row for row in site.history() if row["reason"] == "its server, solo, was drained"])
        assert [(row.name, row.status, row.planner) for row in servers.rows(opened)] == [
            ("solo", "drained", True)
        ]
        assert job.status.state == "queued"
        servers.drain(opened, "solo", "me", draining=False)
    assert job.wait(30).outcome == "succeeded"
