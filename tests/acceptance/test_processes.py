"""A job gets a new process, which ends as a Python program does."""

import os
import resource
import sys
import time

import pytest

from tasktree import JobManager, JobOptions, PayloadError, Priority
from tests.harness import is_running, wait_for


def start(site, method, *parameters, name=None, type="site_code", **options):
    options = JobOptions(name or method, type=type, method=method, parameters=parameters, **options)
    with JobManager(site.config_file) as manager:
        return manager.start(options)


def run(site, method, *parameters, **options):
    return start(site, method, *parameters, **options).wait(60)


@pytest.mark.slow
def test_a_worker_takes_a_further_job_only_of_its_own_kind_and_while_nothing_has_changed(site):
    site.config(workers=1)
    site.code("""
        import threading
        os.environ["SET_ON_IMPORT"] = "1"
        def job(code):
            note()
            exec(code)
        other = job
    """)
    changes = [
        "os.chdir('/')",
        "os.environ['X'] = '1'",
        "threading.Thread(target=time.sleep, args=[9], daemon=True).start()",
        "subprocess.Popen(['sleep', '9'])",
        "os.umask(0o707)",
        "signal.alarm(99)",
        "import resource; resource.setrlimit(resource.RLIMIT_CPU, (99, 99))",
        "1 / 0",
    ]
    for code in ["", "", *changes, ""]:
        start(site, "job", code)
    start(site, "other", "", name="job")
    start(site, "other", "", name="job", memory_limit="1G")
    start(site, "other", "", name="job", memory_limit="1G", priority=Priority.LOWEST)
    site.once(code=1)
    pids = [note["pid"] for note in site.notes()]
    assert pids[0] == pids[1] == pids[2]
    assert len(set(pids[2:])) == len(pids[2:]) == 12


def test_an_idle_worker_exits_and_flushes_what_its_module_left_open(site):
    site.code("file = open('kept', 'w')\ndef job():\n    file.write('text')\n    return os.getpid()")
    site.start_agent()
    first = run(site, "job").result
    wait_for(lambda: not is_running(first))
    assert (site.folder / "kept").read_text() == "text"
    assert run(site, "job").result != first


def test_a_job_ends_as_a_program_does(site):
    site.code("""
        import atexit, threading
        from concurrent.futures import ThreadPoolExecutor
        def exits(*code): sys.exit(*code)
        def threads():
            atexit.register(current_job().message, "atexit")
            ThreadPoolExecutor().submit(lambda: (time.sleep(0.3), current_job().message("executor")))
            threading.Thread(target=lambda: (time.sleep(0.2), current_job().message("thread"))).start()
            return "returned"
        def leaves(): return subprocess.Popen(["sleep", "600"]).pid
        def crashes():
            note(child=subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
            os._exit(1)
        def forks():
            if os.fork() == 0:
                sys.exit(7)
            return os.waitstatus_to_exitcode(os.wait()[1])
    """)
    exits = [start(site, "exits", *code) for code in ([], [0], [2], ["text"])]
    threads, leaves, forks = (start(site, method) for method in ("threads", "leaves", "forks"))
    start(site, "crashes")
    site.once(code=1)
    assert not is_running(site.notes()[0]["child"])
    assert [job.status.outcome for job in exits] == ["succeeded", "succeeded", "failed", "failed"]
    status = threads.status
    assert (status.result, sorted(status.messages[:2]), status.messages[2]) == (
        "returned",
        ["executor", "thread"],
        "atexit",
    )
    assert not is_running(leaves.status.result)
    assert "left 1 process running (sleep)" in site.cli("logs", leaves.handle).stdout
    assert forks.status.result == 7


def test_async_jobs_of_one_worker_share_its_event_loop(site):
    site.config(workers=1, pipelines={"job": [{"type": "site_code", "method": "process"}]})
    site.code("""
        import asyncio
        loops = []
        async def process(job, proceed): return await proceed()
        async def job():
            loops.append(asyncio.get_running_loop())
            return len(set(loops)), len(loops)
    """)
    jobs = [start(site, "job") for _ in range(3)]
    site.once()
    assert [job.status.result for job in jobs] == [[1, 1], [1, 2], [1, 3]]


@pytest.mark.slow
def test_priority_path_and_figures(site):
    site.config(workers=1)
    site.code("""
        def nice(): return os.nice(0), os.environ["PATH"].split(":")[0]
        def uses(megabytes, seconds):
            data = b"x" * (megabytes << 20)
            subprocess.run([sys.executable, "-Sc", f"import time\\nwhile time.process_time() < {seconds}: pass"])
    """)
    nice = [start(site, "nice", priority=priority) for priority in Priority]
    start(site, "uses", 150, 0.5), start(site, "uses", 0, 0)
    site.cli("agent", "--once", env={"PATH": "/usr/bin:/bin"})
    own = os.nice(0)
    assert [job.status.result[0] for job in nice] == [min(own + more, 19) for more in (15, 5, 0, 0, 0)]
    assert nice[0].status.result[1] == os.path.dirname(sys.executable)
    small, large = site.history("uses")
    assert large["cpu_seconds"] > 0.5 > small["cpu_seconds"] > 0
    assert large["peak_memory"] > 150 << 20 > small["peak_memory"] > 1 << 20


def test_a_memory_limit_counts_all_of_a_jobs_processes(site):
    site.code("""
        HOG = [sys.executable, "-Sc", "import sys, time; data = b'x' * (80 << 20); time.sleep(float(sys.argv[1]))"]
        def Hogs(count, seconds):
            for child in [subprocess.Popen([*HOG, str(seconds)]) for _ in range(count)]:
                child.wait()
    """)
    site.task("Hogs", Memory_limit="200M", Parameters=[3, 600])
    within = start(site, "Hogs", 1, 0.3, name="within", memory_limit="200M")
    site.once(code=1)
    (over,) = site.history("Hogs")
    assert (over["outcome"], over["reason"]) == ("failed", "it used more than its memory limit of 200M")
    assert over["peak_memory"] > 200 << 20
    assert within.status.outcome == "succeeded"


def test_preloads_are_imported_once_and_again_after_an_edit(site):
    site.config(preload=["heavy", "numpy.random"])
    site.write("heavy.py", "import os\nIMPORTED_BY, VALUE = os.getpid(), 1")
    site.code("""
        def one():
            import heavy, numpy
            return heavy.IMPORTED_BY != os.getpid(), heavy.VALUE, numpy.random.random()
        two = three = one
    """)
    site.start_agent()
    one, two = run(site, "one").result, run(site, "two").result
    assert one[:2] == two[:2] == [True, 1]
    assert one[2] != two[2]
    site.write("heavy.py", "import os\nIMPORTED_BY, VALUE = os.getpid(), 22")
    assert run(site, "three").result[:2] == [True, 22]


@pytest.mark.parametrize(
    ("code", "words", "outcome"),
    [
        (
            "from threading import *; Thread(target=Event().wait, daemon=True).start()",
            "starts a thread",
            "succeeded",
        ),
        ("import socket; ends = socket.socketpair()", "leaves a connection open", "succeeded"),
        ("import sqlite3; kept = sqlite3.connect('own.db')", "leaves a connection open", "succeeded"),
        ("1 / 0", "cannot be imported: ZeroDivisionError", "failed"),
    ],
)
@pytest.mark.slow
def test_a_module_that_is_unsafe_to_fork_is_named_and_imported_by_each_job(site, code, words, outcome):
    site.config(preload=["heavy"])
    site.write("heavy.py", f"import os\nIMPORTED_BY = os.getpid()\n{code}")
    site.code("def job(): assert sys.modules['heavy'].IMPORTED_BY == os.getpid()")
    site.write("content/system/Tasks/Schedules/Shell.yaml", "Shell: 'true'\nSchedule: 1h")
    job = start(site, "job")
    assert f"preload: heavy {words}" in site.once(code=None).stderr
    assert (job.status.outcome, site.history("Shell")[0]["outcome"]) == (outcome, "succeeded")
    checked = site.cli("validate", code=None)
    assert f"preload: heavy {words}" in " ".join((checked.stdout + checked.stderr).split())


def test_jobs_go_on_when_their_template_is_killed(site):
    site.code("def job(gate):\n    note(template=os.getppid())\n    gate and hold()")
    site.start_agent()
    held = start(site, "job", True, name="held")
    os.kill(site.wait_for_notes()[0]["template"], 9)
    assert run(site, "job", False).outcome == "succeeded"
    site.open_gate()
    assert held.wait(30).outcome == "succeeded"


def test_jobs_wait_when_the_agent_has_no_descriptors_for_further_workers(site):
    site.config(workers=32)
    site.code("def job(): hold()")
    agent = site.start_agent()
    resource.prlimit(agent.pid, resource.RLIMIT_NOFILE, (100, 100))
    jobs = [start(site, "job", name=f"n{number}") for number in range(32)]
    agent.wait_for_log("no further worker can be started: Too many open files")
    site.open_gate()
    assert {job.wait(60).outcome for job in jobs} == {"succeeded"}


def test_a_job_succeeds_though_its_result_or_properties_cannot_be_kept(site):
    site.code("""
        def huge():
            sys.set_int_max_str_digits(0)
            return 10**5000
        def deep():
            tree = []
            for _ in range(900): tree = [tree]
            return tree
        def Saves(schedule):
            note(kept=repr(sorted(schedule.properties.items())))
            schedule.properties.update(seen={1}, day=schedule.due.date().replace(2020, 1, 2))
            schedule.properties["runs"] = schedule.properties.get("runs", 0) + 1
        def odd(name):
            current_job().message(name)
            return ["9" * 5000, "[" * 500, name]
    """)
    huge, deep, odd = start(site, "huge", retries=2), start(site, "deep"), start(site, "odd", "\udcff")
    site.task("Saves")
    assert "Saves: its property 'seen' was not saved" in site.once().stderr
    site.cli("run", "Saves")
    assert site.notes()[-1]["kept"] == "[('day', datetime.date(2020, 1, 2)), ('runs', 1)]"
    for job, cause in (huge, "4,000 digits"), (deep, "200 deep"):
        assert (job.status.outcome, job.status.attempt) == ("succeeded", 1)
        assert cause in site.json("logs", job.handle)[0]["log"]
        with pytest.raises(PayloadError, match=f"The result of {job.name} was not kept.*{job.handle}"):
            job.status.result  # noqa: B018
    assert odd.status.result == ["9" * 5000, "[" * 500, "\udcff"]


def test_runs_that_follow_or_overlap_keep_each_others_properties(site):
    site.config(workers=1, databases={"master": "content", "web": "content"})
    site.code("""
        def Count(schedule):
            for name in ("runs", schedule.database):
                schedule.properties[name] = schedule.properties.get(name, 0) + 1
            note(**schedule.properties)
    """)
    site.task("Count", "0 0 * * *", Overlap="allow", Async="true", Lock="ContentDatabase")
    first, last = (time.strftime("%Y-%m-%d", time.gmtime(time.time() - days * 86400)) for days in (40, 1))
    site.cli("run", "Count", "--from", first, "--to", last, "--yes")
    assert [note["runs"] for note in site.notes()] == list(range(1, 81))
    assert (site.notes()[-1]["master"], site.notes()[-1]["web"]) == (40, 40)
