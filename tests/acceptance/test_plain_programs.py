"""A job does what the same call does in a new `python` process: prints, writes, fails and leaves behind the same."""

import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap

import pytest

from tasktree import JobManager, JobOptions
from tasktree.site import Site
from tasktree.site.runs import jobs as site_jobs
from tests.acceptance import plain_programs as programs
from tests.harness import TestSite, is_running, wait_for
from tests.receivers import web_server

RUNS = 3
"""Alone, straight after itself, and after another task."""


def with_programs(site, sources):
    for name, source in sources.items():
        site.write(f"programs/{name}.py", programs.PRELUDE + textwrap.dedent(source))
    site.write("programs/untidy.py", programs.UNTIDY)
    site.write("settings.py", programs.DJANGO_SETTINGS)
    (site.folder / "out").mkdir()
    return site


def files_of(site):
    files = [each for each in (site.folder / "out").rglob("*") if each.suffix != ".seen"]
    return {str(each.relative_to(site.folder)): each.is_dir() or each.read_text() for each in files}


def comparable(site, output):
    return re.sub(r'  File "<string>".*\n(    .*\n)*', "", output).replace(str(site.folder), "")


def as_processes(site, names, *, set_up="pass"):
    seen = {}
    for name in names:
        for run in range(RUNS):
            done = subprocess.run(
                [sys.executable, "-uc", f"{set_up}; import programs.{name} as program; program.main()"],
                cwd=site.folder,
                env=os.environ | {"DJANGO_SETTINGS_MODULE": "settings"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            seen[name, run] = done.returncode == 0, comparable(site, done.stdout)
    return seen | files_of(site)


def as_jobs(site, names, **config):
    """One agent runs them all, in turn. Also returns its own log."""
    site.config(workers=1, **config)
    with JobManager(site.config_file) as manager:
        started = {}
        for name in names:
            for run in range(RUNS):
                if run == RUNS - 1:
                    manager.start(JobOptions("In turn", type="programs.untidy.main"))
                started[name, run] = manager.start(JobOptions("In turn", type=f"programs.{name}.main"))
        said = site.once(code=None).stderr
        seen = {key: (job.status.outcome == "succeeded", log_of(site, job)) for key, job in started.items()}
    return seen | files_of(site), said


def log_of(site, job):
    with Site(site.config_file) as opened:
        return comparable(site, site_jobs.log(opened, job.handle).data.decode())


@pytest.fixture
def sites(tmp_path):
    return lambda name, sources: with_programs(TestSite(tmp_path / name), sources)


@pytest.mark.slow
def test_ordinary_programs(sites):
    sources = programs.SELF_CONTAINED
    plain = as_processes(sites("plain", sources), sources)
    failing = {"raises", "sets_a_hook_in_main", "exits_with_a_message", "fails_with_a_file_in_its_globals"}
    assert {name for name in sources if not plain[name, 0][0]} == failing
    assert as_jobs(sites("jobs", sources), sources)[0] == plain
    preloaded, said = as_jobs(
        sites("preloaded", sources), sources, preload=[f"programs.{n}" for n in sources]
    )
    assert "imports itself" not in said
    assert preloaded == plain


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("sets_up_its_process", None),
        ("keeps_a_temporary_folder", "keeps a temporary folder"),
        ("appends_to_a_file_that_it_keeps", "leaves a file (rows) open"),
        ("keeps_a_file_for_writing", "leaves a file (report) open"),
    ],
)
@pytest.mark.slow
def test_programs_that_do_much_when_they_are_imported(sites, name, warning):
    sources = {name: programs.PRELOADED_ALONE[name]}
    plain = as_processes(sites("plain", sources), sources)
    assert as_jobs(sites("jobs", sources), sources)[0] == plain
    preloaded, said = as_jobs(sites("preloaded", sources), sources, preload=[f"programs.{name}"])
    assert warning in said if warning else "imports itself" not in said
    assert preloaded == plain


@pytest.mark.slow
def test_django_programs(sites):
    sources = programs.DJANGO
    plain = as_processes(sites("plain", sources), sources, set_up="import django; django.setup()")
    assert all(plain[name, 0][0] for name in sources)
    seen, said = as_jobs(sites("jobs", sources), sources, django="settings")
    assert "imports itself" not in said
    assert seen == plain


@pytest.mark.parametrize("preload", [[], ["site_code"]])
@pytest.mark.slow
def test_sentry_gets_each_failure_with_its_task_and_job(site, preload):
    with web_server() as web:
        site.config(preload=preload)
        site.code(f"""
            import sentry_sdk
            PLAIN = dict(transport_compression_level=0)
            sentry_sdk.init("http://key@{web.address}/1", auto_enabling_integrations=False, _experiments=PLAIN)
            def Charge(): raise RuntimeError("the card service is down")
        """)
        site.task("Charge")
        assert "imports itself" not in site.once(code=1).stderr
    (event,) = [
        json.loads(each.body.splitlines()[2]) for each in web.received if '"type":"event"' in each.body
    ]
    assert event["exception"]["values"][0]["value"] == "the card service is down"
    assert event["tags"] == {"tasktree.task": "Charge", "tasktree.job": site.history()[0]["handle"]}
    assert "in Charge" in site.cli("logs", "Charge").stdout


def test_a_preloaded_log_is_rotated_once_when_its_time_comes(site):
    site.config(preload=["site_code"], workers=1)
    site.code("""
        import logging.handlers
        logging.basicConfig(handlers=[logging.handlers.TimedRotatingFileHandler("log", "D")], format="%(message)s")
        def A(): logging.warning("yesterday"); os.utime("log", (time.time() - 90000,) * 2)
        def B(): logging.warning("today")
        C = B
    """)
    for name in "ABC":
        site.task(name)
    site.once()
    assert [each.read_text() for each in sorted(site.folder.glob("log*"))] == [
        "today\ntoday\n",
        "yesterday\n",
    ]


def test_a_preloaded_module_with_native_threads_is_imported_by_each_job(site):
    site.config(preload=["site_code"])
    site.code("""
        import ctypes
        libc = ctypes.CDLL(None)
        libc.pthread_create(ctypes.byref(ctypes.c_void_p()), None, libc.pause, None)
        IMPORTED_BY = os.getpid()
        def Job(): assert IMPORTED_BY == os.getpid()
    """)
    site.task("Job")
    assert "preload: site_code starts a thread" in site.once().stderr


def test_a_daemon_belongs_to_the_job_that_started_it(site):
    """It counts towards that job's memory, outlives other jobs, and is killed when its own ends."""
    site.code("""
        def daemon(megabytes):
            code = f"import time; data = b'x' * ({megabytes} << 20); time.sleep(600)"
            return int(subprocess.check_output(f'setsid {sys.executable} -Sc "{code}" >&2 & echo $!', shell=True))
        def Keeps():
            note("daemon", daemon=(pid := daemon(0)))
            hold()
            os.kill(pid, 0)
        def Hogs():
            note("daemon", daemon=daemon(120))
            time.sleep(600)
    """)
    site.task("Keeps", Async="on")
    site.task("Hogs", Async="on", Memory_limit="100M")
    site.start_agent().wait_for_log("memory limit")
    site.open_gate()
    wait_for(lambda: len(site.history()) == 2)
    assert site.history("Keeps")[0]["outcome"] == "succeeded"
    assert "left 1 process running" in site.cli("logs", "Keeps").stdout
    wait_for(lambda: not any(is_running(note["daemon"]) for note in site.notes("daemon")))


@pytest.fixture
def file_on_disk():
    """The site's folder may be in memory, where a file's pages do count as memory."""
    with tempfile.NamedTemporaryFile(dir="/var/tmp") as file:
        yield file


def test_memory_is_what_the_job_itself_holds(site, file_on_disk):
    site.config(preload=["site_code"])
    file_on_disk.truncate(100 << 20)
    (site.folder / "data").symlink_to(file_on_disk.name)
    site.code("""
        import mmap
        MODEL = b"x" * (100 << 20)
        def Maps():
            with open("data", "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                data.find(b"needle"); time.sleep(0.2)
        def Forks():
            own = b"y" * (30 << 20)
            for _ in range(3):
                if not os.fork():
                    time.sleep(0.3); os._exit(0)
            for _ in range(3): os.wait()
        def Grows():
            own = b"y" * (80 << 20)
            time.sleep(600)
    """)
    for name in ("Maps", "Forks", "Grows"):
        site.task(name, Memory_limit="60M")
    site.once(code=1)
    seen = {row["name"]: (row["outcome"], row["peak_memory"] > 60 << 20) for row in site.history()}
    assert seen == {"Maps": ("succeeded", False), "Forks": ("succeeded", False), "Grows": ("failed", True)}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells which pages are shared.")
@pytest.mark.parametrize("limit", ["0", "1G"])
def test_the_peak_counts_pages_that_forks_share_once(site, limit):
    site.code("""
        def Forks():
            own = b"y" * (30 << 20)
            for _ in range(3):
                if not os.fork():
                    time.sleep(0.4); os._exit(0)
            for _ in range(3): os.wait()
    """)
    site.task("Forks", Memory_limit=limit)
    site.once()
    assert 25 << 20 < site.history()[0]["peak_memory"] < 50 << 20


def test_a_job_keeps_its_release_when_a_link_is_swapped(site):
    site.config(code=["current"])
    for release in "12":
        site.write(f"releases/{release}/late.py", f"RELEASE = {release}")
        site.write(
            f"releases/{release}/shop.py",
            f"""
            import os
            def bill():
                os.symlink("releases/2", "next"); os.rename("next", "current")
                import late
                return {release}, late.RELEASE
            """,
        )
    (site.folder / "current").symlink_to("releases/1")
    site.start_agent()
    with JobManager(site.config_file) as manager:
        results = [manager.start(JobOptions("Bill", type="shop.bill")).wait(30).result for _ in range(2)]
    assert results == [[1, 1], [2, 2]]


@pytest.mark.slow
def test_a_function_under_another_queues_decorator_is_itself_run(site):
    site.config(django="settings")
    site.write("settings.py", "SECRET_KEY = 'x'")
    site.code("""
        import celery, django_tasks, dramatiq, dramatiq.brokers.stub, huey, rq.decorators
        dramatiq.set_broker(dramatiq.brokers.stub.StubBroker())
        @celery.Celery().task(bind=True)
        def Celery(self, days: int): note("Celery", days=days)
        @huey.MemoryHuey().task()
        def Huey(days: int): note("Huey", days=days)
        @rq.decorators.job("default", connection=None)
        def Rq(days: int): note("Rq", days=days)
        @dramatiq.actor
        async def Dramatiq(days: int): note("Dramatiq", days=days)
        @django_tasks.task(takes_context=True)
        def Django(context, days: int): note("Django", days=days * context.attempt)
    """)
    names = ["Celery", "Huey", "Rq", "Dramatiq", "Django"]
    for name in names:
        site.task(name, Parameters={"days": "7"})
        site.item(
            f"system/Tasks/Schedules/Own {name}", Type=f"site_code.{name}", Parameters=["7"], Schedule="1h"
        )
    site.once()
    assert sorted((note["what"], note["days"]) for note in site.notes()) == sorted((n, 7) for n in names * 2)


def test_each_management_command_has_its_own_process_and_its_words_as_typed(site):
    site.config(django="settings", workers=1)
    site.write("settings.py", "SECRET_KEY, INSTALLED_APPS = 'x', ['shop']")
    for name in "ab":
        site.write(
            f"shop/management/commands/{name}.py",
            """
            from django.core.management import BaseCommand
            from site_code import note
            class Command(BaseCommand):
                def add_arguments(self, parser): parser.add_argument("words", nargs="*")
                def handle(self, words, **_): note(words=words)
            """,
        )
    for order, name in enumerate("aab"):
        site.write(
            f"content/system/Tasks/Schedules/{order}.yaml",
            f"Type: django.core.management.call_command\nParameters: [{name}, true, no, null, 0644]\nSchedule: 1h",
        )
    site.once()
    first, again, other = site.notes()
    assert first["pid"] == again["pid"] != other["pid"]
    assert other["words"] == ["true", "no", "null", "0644"]


def test_a_job_of_a_lasting_agent_imports_nothing_to_start_another(site):
    site.code("""
        def Starts():
            before = set(sys.modules)
            from tasktree import JobManager, JobOptions, WorkQueue
            JobManager().start(JobOptions("Next", type="site_code.note"))
            WorkQueue().add("mail")
            note("imported", modules=sorted(set(sys.modules) - before))
    """)
    site.task("Starts")
    site.start_agent()
    assert site.wait_for_notes("imported")[0]["modules"] == []
