"""The `django.tasks` backend, on Django 6 and on the backport. Each runs in a process with a Python of its own."""

import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.django_backend import project
from tests.faults.processes import clean_environment

DJANGO_6 = Path(__file__).resolve().parents[2] / ".venv/django6"


@pytest.fixture(params=["backport", pytest.param("django6", marks=pytest.mark.slow)])
def python(request):
    if request.param == "backport":
        return sys.executable
    if not (DJANGO_6 / "installed").exists():
        pytest.skip("Django 6 is not set up; run `make .venv/django6/installed`, which needs micromamba.")
    return DJANGO_6 / "bin/python"


def write_project(folder, database):
    (folder / "shop").mkdir()
    files = {
        "settings.py": project.SETTINGS.format(database=database),
        "shop/__init__.py": "",
        "shop/models.py": project.MODELS,
        "shop/tasks.py": project.TASKS,
        "shop/tests.py": project.ISOLATED,
        "flows.py": f"import django\ndjango.setup()\n{project.WITH_AGENT}",
    }
    for name, text in files.items():
        (folder / name).write_text(text)


def run(folder, *command):
    variables = clean_environment() | {"DJANGO_SETTINGS_MODULE": "settings"}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=150)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_a_projects_own_tests_need_no_config_and_no_agent(python, tmp_path):
    write_project(tmp_path, {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"})
    assert f"Ran {project.ISOLATED.count('def test_')} tests" in run(tmp_path, python, "-m", "django", "test")
    assert not (tmp_path / ".tasktree").exists()


@pytest.mark.slow
def test_tasks_run_under_an_agent(python, tmp_path, request):
    """The backport has a SQLite store and a config that does not name Django. Django 6 shares one PostgreSQL."""
    if python == sys.executable:
        database = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(tmp_path / "shop.db")}
        config, expected = "time_zone: UTC\n", "this site's is a SQLite file"
    else:
        url = urlsplit(address := request.getfixturevalue("postgres_url"))
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:], "USER": url.username}
        database |= {"PASSWORD": url.password, "HOST": url.hostname, "PORT": url.port}
        config, expected = f"django: settings\nstore: {address}\n", "joined the transaction"
    write_project(tmp_path, database)
    (tmp_path / "sitecore.config.yaml").write_text(config)
    (schedules := tmp_path / "content/system/Tasks/Schedules").mkdir(parents=True)
    for name, policy in ("fail", "Retries: 1\nRetry delay: 0s"), ("slow", "Timeout: 1s"):
        (schedules / f"shop.tasks.{name}.yaml").write_text(f"Type: shop.tasks.{name}\n{policy}\n")
    run(tmp_path, python, "-m", "django", "migrate", "--run-syncdb")
    with subprocess.Popen(
        [python, "-m", "tasktree", "agent"], cwd=tmp_path, env=clean_environment()
    ) as agent:
        try:
            shown = run(tmp_path, python, "flows.py")
        finally:
            agent.terminate()
    assert expected in shown
    log = run(tmp_path, python, "-m", "tasktree", "logs", shown.split()[-1])
    assert (log.count("heard task_started RUNNING"), log.count("heard task_finished FAILED")) == (2, 1)
    assert log.count('raise KeyError("gone")') == 2, (
        "one traceback for each attempt, with a console handler too"
    )
