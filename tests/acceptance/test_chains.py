"""`After`, through the command and real agents."""

import json

import pytest

from tests.harness import wait_for

PIPELINE = """
def step(schedule):
    after = {name: status.result for name, status in schedule.after.items()}
    note(schedule.name, due=schedule.due.timestamp(), after=after, database=schedule.database)
    if os.path.exists(os.path.join(HOME, f"hold {schedule.name}")):
        hold()
    if os.path.exists(os.path.join(HOME, f"break {schedule.name}")):
        raise OSError("disk full")
    return f"{schedule.name} of {schedule.database}"
"""


@pytest.fixture
def add(site):
    site.code(PIPELINE)
    site.command("Step", Type="site_code", Method="step")
    return lambda name, when=None, **fields: site.schedule(name, when, "Step", Async=True, **fields)


def outcomes(site, name):
    return [row["outcome"] for row in site.history(name)]


def test_a_failure_skips_the_rest_and_a_retry_takes_it_up_again(site, add, either_store):
    site.config(**either_store)
    add("Extract", "1h")
    add("Orders", After="Extract")
    add("Customers", After="extract")
    add("Report", After=["Orders", "Schedules/Customers"])
    add("Mail", After="Report")
    site.open_gate("break Orders")
    site.once(code=1)

    (failed,), (mail,) = site.history("Orders"), site.history("Mail")
    assert outcomes(site, "Customers") == ["succeeded"] and outcomes(site, "Report") == ["skipped"]
    assert mail["reason"] == f"Report was skipped, because Orders failed (job {failed['handle']})"
    troubles = [each["schedule"] for each in site.json("status", code=1) if each["kind"] == "failing"]
    assert [path.rpartition("/")[2] for path in troubles] == ["Orders"]
    advice = f"tasktree retry {failed['handle']}"
    assert advice in site.cli("retry", mail["handle"], code=1).stderr
    assert advice in site.cli("graph", "Mail").stderr

    (site.folder / "break Orders").unlink()
    site.cli("retry", failed["handle"])
    (report,) = site.notes("Report")
    assert report["after"] == {"Orders": "Orders of master", "Schedules/Customers": "Customers of master"}
    assert len(site.notes("Mail")) == len(site.notes("Customers")) == 1
    assert len({note["due"] for note in site.notes()}) == 1
    assert [node["outcome"] for node in site.json("graph")] == ["succeeded"] * 5


@pytest.mark.slow
def test_two_agents_run_each_step_once_and_in_order(site, add, either_store):
    site.config(**either_store)
    add("Z first", "* * * * * ?", Overlap="allow")
    add("M second", After="Z first", Overlap="allow", Catch_up="all")
    add("A third", "*/2 * * * * ?", After="M second", Overlap="allow", Catch_up="all")
    agents = [site.start_agent(env={"TASKTREE_SERVER": name}) for name in ("one", "two")]
    site.wait_for_notes("A third", 2)
    for agent in agents:
        agent.stop()
    ran = [(note["what"], note["due"]) for note in site.notes()]
    assert len(set(ran)) == len(ran)
    before = {"M second": "Z first", "A third": "M second"}
    assert all((before[name], due) in ran[:place] for place, (name, due) in enumerate(ran) if name in before)


def test_runs_by_hand(site, add):
    add("Extract", "daily at 02:00")
    add("Load", After="Extract")
    add("Weekly", "0 6 * * MON", After="Load")
    site.cli("run", "Extract")
    assert [note["what"] for note in site.notes()] == ["Extract"]
    site.cli("run", "Load", "--here")
    assert site.notes("Load")[0]["after"] == {"Extract": "Extract of master"}

    rows = site.json("run", "Extract", "--chain", "--from", "2026-03-01", "--to", "2026-03-03", "--yes")
    assert [row["outcome"] for row in rows] == ["succeeded"] * 6
    ran = [(note["what"], note["due"]) for note in site.notes()[2:]]
    assert [due for name, due in ran if name == "Load"] == [due for name, due in ran if name == "Extract"]
    assert all(("Extract", due) in ran[:place] for place, (name, due) in enumerate(ran) if name == "Load")

    site.open_gate("break Extract")
    assert [row["outcome"] for row in site.json("run", "Extract", "--chain", code=1)] == ["failed", "skipped"]
    assert not site.notes("Weekly")
    assert site.cli("graph", "--mermaid").stdout.splitlines()[-2:] == ["    n1 --> n2", "    n2 --> n3"]


def test_each_database_gets_its_own_result(site, add):
    (site.folder / "web").mkdir()
    site.config(databases={"master": "content", "web": "web"})
    add("Index", "1h", Lock="ContentDatabase")
    add("Check", After="Index", Lock="ContentDatabase")
    site.once()
    got = {note["database"]: note["after"]["Index"] for note in site.notes("Check")}
    assert got == {"master": "Index of master", "web": "Index of web"}
    assert [note["what"] for note in site.notes()] == ["Index", "Index", "Check", "Check"]


def test_a_waiting_step_is_queued_and_still_runs_when_its_upstream_is_deleted(site, add):
    file = add("Extract", "1h")
    add("Load", After="Extract", Mutex="db")
    add("Other", Mutex="db")
    site.open_gate("hold Extract")
    agent = site.start_agent()
    site.wait_for_notes("Extract")
    states = {row["name"]: row["state"] for row in json.loads(site.cli("jobs", "--json").stdout)}
    assert states["Load"] == "queued"
    site.cli("run", "Other", "--wait")  # The step holds nothing.
    file.unlink()
    agent.wait_for_log("there is no schedule 'Extract'")
    site.open_gate()
    (load,) = wait_for(lambda: site.history("Load"))
    assert load["outcome"] == "succeeded"


@pytest.mark.slow
def test_a_step_shares_the_work_items_that_the_job_before_it_added(site):
    site.code("""
        from tasktree import WorkQueue

        def find():
            for number in range(6):
                WorkQueue().add("mail", number)

        def send(item, schedule):
            note("sent", number=item.payload, after=list(schedule.after))
    """)
    site.task("find")
    site.task("send", None, After="find", Work_item_type="mail", Concurrency=2)
    site.schedule("Report", None, After="send")
    site.once()
    assert sorted(note["number"] for note in site.notes()[:6]) == list(range(6))
    assert site.notes()[0]["after"] == ["find"] and site.notes()[6]["what"] == "Report"
    assert outcomes(site, "send") == ["succeeded"] * 2


def test_a_result_that_was_not_kept_does_not_reach_a_step_as_none(site, add):
    site.code(PIPELINE + "def Extract(): return {1, 2}")
    site.task("Extract", None)
    add("Load", After="Extract")
    extract, load = site.json("run", "Extract", "--chain", code=1)
    assert extract["outcome"] == "succeeded" and "The result of Extract was not kept" in load["reason"]
