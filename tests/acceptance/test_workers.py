"""A command can fail its own job and nothing else, and no process outlives the agent."""

import signal

from tests.harness import is_running, wait_for

FAILURES = {
    "raises": ("raise ValueError('boom')", "ValueError: boom"),
    "exits": ("sys.exit(3)", "sys.exit(3)"),
    "vanishes": ("os._exit(4)", "exited with code 4"),
    "segfaults": ("import ctypes; ctypes.string_at(0)", "SIGSEGV"),
    "is_killed": ("os.kill(os.getpid(), 9)", "SIGKILL"),
    "is_terminated": ("os.kill(os.getpid(), 15)", "SIGTERM"),
    "kills_its_group": ("os.killpg(0, 9)", "SIGKILL"),
    "is_a_generator": ("yield", "generator"),
    "closes_all": ("os.closerange(0, 100); time.sleep(5)", "worker"),
}

STUBBORN = """
    def Stubborn():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        note(child=child.pid)
        sum(range(10**15))  # In C, where no Python code can run.
"""


def test_each_way_of_failing_fails_only_its_own_job(site):
    site.config(workers=2)
    site.code("".join(f"def {name}():\n    {code}\n" for name, (code, _) in FAILURES.items()))
    for name in FAILURES:
        site.task(name)
        site.schedule(f"{name} then this")
    site.once(code=1)
    jobs = {row["name"]: row for row in site.history()}
    for name, (_, reason) in FAILURES.items():
        assert jobs[name]["outcome"] == "failed"
        assert reason in jobs[name]["reason"]
        assert jobs[f"{name} then this"]["outcome"] == "succeeded"


def test_nothing_of_one_job_reaches_the_next(site):
    site.config(workers=1)
    site.code("""
        import io, logging
        def seen():
            loggers = [logging.getLogger(), logging.getLogger("mine")]
            os.umask(mask := os.umask(0))
            state = os.getcwd(), os.getenv("LEAK"), mask, [(len(each.handlers), each.level) for each in loggers]
            note(state=state, path=sys.path, out=sys.stdout is sys.__stdout__)
        def A():
            seen()
            os.chdir("/"); os.environ["LEAK"] = "1"; os.umask(0o77); sys.path.append("/x"); sys.stdout = io.StringIO()
            for logger in (logging.getLogger(), logging.getLogger("mine")):
                logger.addHandler(logging.NullHandler()); logger.setLevel(50)
        def B(): seen()
    """)
    site.task("A")
    site.task("B")
    site.once()
    first, second = site.notes()
    assert first.pop("pid") != second.pop("pid")
    assert first == second


def test_a_library_imported_during_a_job_keeps_its_log_level(site):
    site.config(workers=1)
    site.write("library.py", "import logging\nlogging.getLogger(__name__).setLevel(logging.ERROR)")
    site.code(
        "def A():\n    import library, logging\n    note(level=logging.getLogger('library').level)\nB = A"
    )
    site.task("A")
    site.task("B")
    site.once()
    assert [note["level"] for note in site.notes()] == [40, 40]


def test_a_worker_that_grew_or_left_processes_is_replaced(site):
    site.config(workers=1)
    site.code("""
        hoard = []
        def A():
            note()
            hoard.append(b"x" * (300 << 20))
        def B():
            if (child := os.fork()) == 0:
                os.setsid()
                time.sleep(600)
            note(child=child)
        def C(): note()
    """)
    for name in "ABC":
        site.task(name)
    site.once()
    notes = site.notes()
    assert len({note["pid"] for note in notes}) == 3
    wait_for(lambda: not is_running(notes[1]["child"]))


def test_kill_9_takes_workers_and_their_children_along_and_the_next_start_says_so(site):
    site.code(STUBBORN)
    site.task("Stubborn")
    site.schedule("Waiting")
    agent = site.start_agent()
    (note,) = site.wait_for_notes()
    agent.stop(signal.SIGKILL)
    wait_for(lambda: not is_running(note["pid"]) and not is_running(note["child"]))
    assert [job["state"] for job in site.json("jobs")] == ["unknown", "queued"]
    site.once()
    assert [(row["name"], row["outcome"]) for row in site.history()] == [
        ("Waiting", "succeeded"),
        ("Stubborn", "interrupted"),
    ]
    assert len(site.notes("ran")) == 1


def test_sigterm_lets_jobs_finish_and_starts_no_more(site):
    site.schedule("A", Command="Held")
    site.schedule("B")
    agent = site.start_agent()
    site.wait_for_notes("A")
    agent.process.terminate()
    agent.wait_for_log("Stopping")
    site.open_gate()
    assert agent.process.wait(30) == 0
    assert [(job["name"], job["state"], job["outcome"]) for job in site.json("jobs")] == [
        ("B", "queued", None),
        ("A", "finished", "succeeded"),
    ]


def test_a_second_signal_ends_the_jobs(site):
    site.code(STUBBORN)
    site.task("Stubborn")
    agent = site.start_agent()
    (note,) = site.wait_for_notes()
    agent.process.send_signal(signal.SIGINT)
    agent.wait_for_log("Stopping")
    assert agent.stop(signal.SIGINT) == 0
    assert site.history()[0]["outcome"] == "interrupted"
    wait_for(lambda: not is_running(note["child"]))


def test_the_grace_period_has_an_end(site):
    site.config(grace_period="1s")
    site.code("def Child():\n    note()\n    subprocess.run(['sleep', '600'])")
    site.task("Child")
    agent = site.start_agent()
    site.wait_for_notes()
    assert agent.stop() == 0
    assert "grace period" in site.history()[0]["reason"]


def test_a_timeout_asks_then_kills_the_group_and_frees_the_slot(site):
    site.config(workers=2)
    site.code(STUBBORN)
    site.task("Stubborn", Timeout="3s", Async="on")
    site.write("hangs.py", "import time\ntime.sleep(600)")
    site.command("Hangs", Type="hangs")
    site.schedule("Hangs on import", Command="Hangs", Timeout="1s", Async="on")
    site.schedule("Then this", Async="on")
    site.once(code=1)
    assert sorted(row["outcome"] for row in site.history()) == ["succeeded", "timed_out", "timed_out"]
    wait_for(lambda: not is_running(site.notes("ran")[0]["child"]))


def test_a_log_holds_all_kinds_of_output_within_its_limit(site):
    site.code("""
        import logging
        def Talk():
            print("out"); print("err", file=sys.stderr); logging.getLogger("mine").info("logged")
            subprocess.run(["echo", "child"])
            for _ in range(300):
                print("x" * 100_000)
            raise KeyError("last")
    """)
    site.task("Talk")
    site.once(code=1)
    log = site.cli("logs", site.history()[0]["handle"]).stdout
    assert log.startswith("out\nerr\nINFO mine: logged\nchild\nxxx")
    assert log.endswith("KeyError: 'last'\n")
    assert "in Talk" in log and "bytes left out" in log
    assert 2 << 20 < len(log) < (2 << 20) + 100
