import shutil

from prometheus_client.parser import text_string_to_metric_families

from tests.admin.pages import serve, serve_with_agent
from tests.harness import wait_for


def scrape(pages):
    families = text_string_to_metric_families(pages.api.get("/metrics").text)
    return {
        (each.name, *sorted(each.labels.values())): each.value for one in families for each in one.samples
    }


def test_it_has_the_command_lines_keys_and_actions(site):
    site.schedule("Mail/Send", None)
    site.schedule("Slow", None, Command="Held")
    pages = serve_with_agent(site)
    api = pages.api
    assert api.get("/api/schedules").json() == site.json("list")

    for name in ("Send", "Mail/Send", "sitecore/system/Tasks/Schedules/Mail/Send"):
        (sent,) = api.post(f"/api/schedules/{name}/run").json()
    pages.outcome(sent["handle"])
    (again,) = api.post(f"/api/jobs/{sent['handle']}/again").json()
    wait_for(lambda: api.get(f"/api/jobs/{again['handle']}").json()["outcome"] == "succeeded")
    (slow,) = api.post("/api/schedules/Slow/run").json()
    wait_for(lambda: site.notes("Slow") and api.get("/api/jobs").json()[0]["state"] == "running")
    assert api.get("/api/jobs").json() == site.json("jobs")
    first = api.get("/api/jobs?state=finished&limit=2&schedule=Send")
    assert first.json() + api.get(first.links["next"]["url"]).json() == site.history("Send")

    api.post(f"/api/jobs/{slow['handle']}/cancel")
    site.open_gate()
    wait_for(lambda: api.get("/api/jobs?state=finished&q=slow").json())
    refusal = api.post(f"/api/jobs/{slow['handle']}/cancel")
    assert refusal.status_code == 409 and "already finished" in refusal.json()["error"]
    assert api.post("/api/schedules/Nothing/run").status_code == 404
    assert [row["status"] for row in api.post("/api/schedules/Mail/disable").json()] == ["disabled"]
    assert [row["status"] for row in api.post("/api/schedules/Send/enable").json()] == ["manual"]
    assert [row["status"] for row in api.post("/api/servers/web-1/drain").json()] == ["drained"]
    pages.log_in().post("servers/resume", name="web-1")
    assert [row["status"] for row in api.get("/api/servers").json()] == ["up"]
    site.schedule("Broken", "sometimes")
    wait_for(lambda: pages.web.get("/healthz?trouble").text == "trouble: invalid\n")
    assert [pages.web.get(f"/healthz{query}").status_code for query in ("", "?trouble")] == [200, 503]


def test_metrics_count_outcomes_and_tell_each_last_success(site):
    site.code("def Bad(): raise ValueError('no')")
    site.task("Bad")
    site.schedule("Good")
    site.once(code=1)
    pages = serve(site)
    assert pages.api.get("/metrics").status_code == 200  # As the very first request, and after an edit.
    site.config(workers=3)
    assert pages.api.get("/metrics").status_code == 200
    pages.api.post("/api/schedules/Good/run")
    seen = scrape(pages)
    assert seen["tasktree_jobs_total", "succeeded"] == seen["tasktree_jobs_total", "failed"] == 1
    assert (
        seen["tasktree_job_duration_seconds_bucket", "+Inf"]
        == seen["tasktree_job_lateness_seconds_count",]
        == 2
    )
    assert (seen["tasktree_queue_depth", "worker"], seen["tasktree_agents_up",]) == (1, 0)
    assert [seen["tasktree_trouble", kind] for kind in ("failing", "no_agent", "stuck")] == [1, 1, 0]
    assert seen["tasktree_schedule_trouble", "/sitecore/system/Tasks/Schedules/Bad", "failing", "master"] == 1
    last = "tasktree_schedule_last_success_timestamp_seconds"
    good, bad = ((last, f"/sitecore/system/Tasks/Schedules/{name}", "master") for name in ("Good", "Bad"))
    assert seen[good] > seen[bad] == 0
    site.once()
    later = scrape(pages)
    assert later["tasktree_jobs_total", "succeeded"] == later["tasktree_job_lateness_seconds_count",] == 2
    assert later[good] > seen[good]


def test_pages_without_an_agent_go_on_with_a_new_store(site):
    site.schedule("Send", None)
    api = serve(site).api
    assert api.get("/api/schedules").status_code == 200
    api.post("/api/schedules/Send/run")
    shutil.rmtree(site.folder / ".tasktree")
    assert api.get("/api/schedules").status_code == 200
    (job,) = api.post("/api/schedules/Send/run").json()
    assert [each["handle"] for each in site.json("jobs")] == [job["handle"]]
