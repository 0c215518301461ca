import re
import subprocess

import pytest

from tasktree import JobManager
from tests.harness import COMMAND, wait_for
from tests.manual.pages import ROOT, Reader, blocks
from tests.receivers import MailServer


@pytest.mark.slow
def test_the_tutorial_ends_with_two_mails_and_a_service(tmp_path):
    reader = Reader(tmp_path, HOME=str(tmp_path), XDG_CONFIG_HOME=str(tmp_path / ".config"))
    log, agent = tmp_path / "agent.log", None
    with MailServer() as mail, log.open("w") as output:
        reader.replacements = {"localhost, port: 8025": f"127.0.0.1, port: {mail.port}"}
        try:
            for block in blocks("docs/tutorial.md"):
                if block.text == "tasktree agent\n":
                    agent = subprocess.Popen([COMMAND, "agent"], cwd=reader.folder, stderr=output)
                    wait_for(lambda: reader.run("tasktree history").count("succeeded") > 1)
                if "HANDLE" in block.text:
                    assert wait_for(mail.subjects) == ["[tasktree] Backup failed"]
                    status = reader.run("tasktree status", may_fail=True)
                    reader.replacements["HANDLE"] = re.search(r"\b[0-9a-f]{10}\b", status)[0]
                reader.do(block)
            wait_for(lambda: len(mail.subjects()) == 2)
            assert "recovered" in mail.subjects()[1]
        finally:
            print(log.read_text())
            if agent:
                agent.kill()
                agent.wait()
    assert "ExecStart=" in (tmp_path / ".config/systemd/user/tasktree-mysite.service").read_text()


@pytest.mark.slow
def test_the_readme_s_tasks(tmp_path):
    reader = Reader(tmp_path)
    reader.run("tasktree init --empty")
    reader.follow("README.md")
    assert "No problems in 2 schedules" in reader.run("tasktree validate --strict")
    line = re.search(r"^tasktree run .*", (ROOT / "README.md").read_text(), re.MULTILINE)[0]
    assert "older than 7 days" in reader.run(line)
    assert "older than 30 days" in reader.run("tasktree run Nightly")
    reader.run("python archive_now.py && tasktree agent --once")
    assert "older than 3 days" in reader.run("tasktree logs builds.archive")


@pytest.mark.slow
def test_the_recipe_for_celery(site):
    site.write(
        "builds/tasks.py", "import site_code\ndef archive(days, delete=False): site_code.note([days, delete])"
    )
    site.write(
        "builds/storage.py", "def is_ready(build): return True\ndef upload(build): return f'sent {build}'"
    )
    Reader(site.folder).follow("docs/from-celery.md")
    assert [note["what"] for note in site.notes()] == [[14, False]]
    site.start_agent()
    with JobManager(site.config_file) as jobs:
        assert jobs.start("builds.publishing.publish", parameters=[7]).wait(90).result == "sent 7"


def test_the_production_config(tmp_path):
    reader = Reader(tmp_path, SMTP_PASSWORD="made-up")
    reader.follow("docs/production.md")
    assert "No problems in 1 schedule" in reader.run("tasktree validate --strict")


@pytest.mark.slow
def test_the_python_api_and_fastapi(site):
    reader = Reader(site.folder)
    reader.follow("docs/python-api.md")
    site.write("products.csv", "a\nb\n")
    site.write(
        "visit.py",
        """
        from fastapi.testclient import TestClient
        from app import app
        from tests.harness import wait_for

        with TestClient(app) as client:
            handle = client.post("/imports").json()["handle"]
            wait_for(lambda: client.get(f"/imports/{handle}").json()["outcome"])
            print(client.get(f"/imports/{handle}").json(), client.get("/imports/none").status_code)
        """,
    )
    site.start_agent()
    assert reader.run("python start_import.py") == "succeeded {'rows': 2}\n"
    expected = {"outcome": "succeeded", "done": 2, "result": {"rows": 2}}
    reader.environment["PYTHONPATH"] = str(ROOT)
    assert f"{expected} 404" in reader.run("python visit.py")


def test_links_between_the_pages_lead_somewhere():
    broken = []
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
