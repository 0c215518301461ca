"""A caller needs only the config's keys that it uses."""

import pytest

from tasktree import JobManager, JobOptions, ProblemsError, TasktreeError, WorkQueue


def test_a_caller_needs_none_of_the_agents_variables(site):
    site.config(
        mail={"host": "${SMTP_HOST}", "password": "${SMTP_PASSWORD}"},
        notifications={"ops": "${CHAT_URL}"},
        defaults={"Notify": "${PAGER_URL}"},
        heartbeat_url="${HEARTBEAT}",
        workers="${WORKERS}",
        pools={"db": "${POOL_SIZE}"},
    )
    with JobManager(site.config_file) as jobs, WorkQueue(site.config_file) as work:
        job = jobs.start(JobOptions("A", type="a.b", pool="db", notify=["ops", "ann@example.org"]))
        assert job.status.state == "queued" and work.add("kind", 1) == 1
        with pytest.raises(TasktreeError, match="Did you mean ops"):
            jobs.start(JobOptions("A", type="a.b", notify="opps"))


@pytest.mark.parametrize("keys", [{"store": "${STORE_URL}"}, {"stroe": "elsewhere.db"}])
def test_a_caller_never_falls_back_to_another_store(site, keys):
    with pytest.raises(ProblemsError, match=next(iter(keys))):
        JobManager(site.config(**keys))
