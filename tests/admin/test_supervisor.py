"""The pages as the agent serves them."""

import json
import os
import signal
import socket
import sqlite3
import subprocess

import pytest

from tasktree.settings import load_settings
from tasktree.site.cache import SiteCache
from tests.admin.pages import SECRETS, Pages, serve_with_agent
from tests.harness import is_running, wait_for


def pages_pid(agent):
    found = subprocess.run(
        ["pgrep", "-P", str(agent.pid), "-f", "tasktree.admin"], capture_output=True
    ).stdout
    return int(found)


def test_they_come_back_after_a_crash_and_die_with_the_agent(site):
    pages = serve_with_agent(site)
    agent = pages.process
    health = pages.web.get("/healthz")
    assert (health.status_code, health.text) == (200, "ok\n")
    os.kill(pages_pid(agent), signal.SIGKILL)
    wait_for(lambda: agent.log.count("http://") == 2)
    assert "The admin pages stopped (signal 9)" in agent.log
    assert "No agent is alive" not in Pages(agent).log_in().get("jobs")
    child = pages_pid(agent)
    agent.stop(signal.SIGKILL)
    wait_for(lambda: not is_running(child))


@pytest.mark.slow
def test_a_taken_port_stops_no_job_and_jobs_get_no_secret(site):
    site.code("def Look(): note(names=[name for name in os.environ if 'ADMIN' in name])")
    site.task("Look")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        site.config(admin={"port": port})
        agent = site.start_agent("--log-format", "json", env=SECRETS)
        assert site.wait_for_notes()[0]["names"] == []
        agent.wait_for_log(f"cannot listen on 127.0.0.1:{port}")
        assert "cannot listen on" in site.cli("admin", code=1).stderr
    assert Pages(agent).root == f"http://127.0.0.1:{port}"
    child = pages_pid(agent)
    assert (agent.stop(), is_running(child)) == (0, False)
    lines = [json.loads(line) for line in agent.log.splitlines()]
    assert {line["level"] for line in lines} == {"info", "warning"}
    assert any(line["job"] for line in lines)


def test_one_pass_serves_no_pages_and_a_json_log_is_json_to_its_end(site):
    site.config(admin={"port": 0})
    assert "http" not in site.once().stderr
    site.config(wokers="3")
    assert "wokers" in json.loads(site.cli("agent", "--log-format", "json", code=1).stderr)["message"]


def test_health_needs_a_heartbeat_which_a_stuck_loop_or_store_does_not_write(site):
    settings = load_settings(site.config_file)
    cache = SiteCache(settings)
    assert not cache.healthy()
    agent = site.start_agent(env={"TASKTREE_LEASE": "2"})
    wait_for(SiteCache(settings, agent.pid).healthy)
    assert not SiteCache(settings, os.getpid()).healthy()
    agent.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: not cache.healthy())
    agent.process.send_signal(signal.SIGCONT)
    wait_for(cache.healthy)
    holder = sqlite3.connect(settings.store, timeout=30)
    holder.execute("BEGIN IMMEDIATE")
    agent.wait_for_log("cannot be used")
    wait_for(lambda: not cache.healthy())
    holder.close()
    wait_for(cache.healthy)
