import asyncio
import functools
import importlib
import sys
import threading
import types

import pytest

from tasktree import JobManager, JobOptions, PayloadError, Priority, UsageError, WaitTimeoutError, WorkQueue

SHOP = """
def archive(days): return ["function", days]

class Task:
    def __init__(self, function): self.__wrapped__ = function
    def __call__(self, days): return self.__wrapped__(days)

@Task
def decorated(days): return ["decorated", days]

class Report:
    def execute(self, days): return ["class", days]
    def send(self, days): return ["method", days]
    @classmethod
    def of_class(cls, days): return [cls.__name__, days]
    @staticmethod
    def static(days): return ["static", days]

class Monthly(Report):
    pass
"""


@pytest.fixture
def jobs(site, either_store):
    with JobManager(site.config(**either_store)) as manager:
        yield manager


@pytest.fixture
def shop(site, monkeypatch):
    site.write("shop/__init__.py", "from shop.archive import archive")  # The function hides its module.
    site.write("shop/archive.py", SHOP)
    monkeypatch.syspath_prepend(site.folder)
    yield importlib.import_module("shop.archive")
    del sys.modules["shop"], sys.modules["shop.archive"]


def test_any_importable_function_class_or_method_is_a_type(site, shop):
    report = shop.Report
    targets = shop.archive, shop.decorated, report, report.send, shop.Monthly.of_class, report.static
    options = JobOptions("First", type=shop, method="archive")
    options.parameters, options.priority = {"days": 1}, Priority.HIGHEST
    with JobManager(site.config_file) as jobs:
        started = [
            jobs.start(options),
            *jobs.start_many(JobOptions("A", type=t, parameters=[2]) for t in targets),
        ]
        site.once()
        assert started[0].priority is Priority.HIGHEST
        assert [job.status.result for job in started] == [
            ["function", 1],
            *([kind, 2] for kind in ("function", "decorated", "class", "method", "Monthly", "static")),
        ]
    with pytest.raises(AttributeError):
        options.timout = 5


def test_what_a_worker_could_not_import_is_refused(site, shop):
    def closure(): ...

    script, replaced = {"__name__": "__main__"}, types.FunctionType(shop.archive.__code__, vars(shop))
    exec("def work(): ...", script)
    refusals = {
        lambda: None: "a lambda",
        closure: "defined inside a function",
        script["work"]: r"\(__main__\).*Move it to a module",
        shop.Report().send: "one Report object.*Give Report.send",
        shop.Report(): "cannot import",
        functools.partial(shop.archive, 1): "pass its values as `parameters`",
        replaced: "does not give that",
    }
    with JobManager(site.config_file) as jobs:
        for target, words in refusals.items():
            with pytest.raises(UsageError, match=words):
                jobs.start(JobOptions("A", type=target))
        for option in ("timeout", "memory_limit", "priority"):
            with pytest.raises(UsageError, match=option):
                jobs.start(JobOptions("A", type="a", **{option: "plenty"}))
        assert jobs.get_jobs() == []


def test_start_many_queues_all_or_none_and_keeps_the_order_of_a_name(site, jobs):
    def note(name, what):
        return JobOptions(name, type="site_code.note", parameters=[what])

    with pytest.raises(PayloadError, match=r"Job 2 of the list \('B'\)"):
        jobs.start_many([note("A", 0), note("B", object())])
    assert jobs.start_many([]) == jobs.get_jobs() == []
    jobs.start(note("A", 0))
    started = jobs.start_many([*(note("A", n) for n in range(1, 6)), note("B", "b")])
    assert [jobs.get_job(job.handle).name for job in started] == [*"AAAAAB"]
    site.once()
    assert [each["what"] for each in site.notes() if each["what"] != "b"] == list(range(6))
    assert {job.status.outcome for job in started} == {"succeeded"}


def test_many_async_waits_share_a_thread_and_can_be_cancelled(site, jobs):
    async def main():
        job = await jobs.start_async(JobOptions("Held", type="site_code.hold"))
        with WorkQueue(site.config_file) as work:
            assert await work.add_async("a", key="k") and await work.add_async("a", key="k") is None
        threads = threading.active_count()
        waits = [asyncio.create_task(job.wait_async()) for _ in range(500)]
        with pytest.raises(WaitTimeoutError, match="still queued"):
            await job.wait_async(0.05)
        assert threading.active_count() <= threads + 1
        waits[0].cancel()
        site.open_gate()
        await asyncio.to_thread(site.once)
        assert {each.outcome for each in await asyncio.gather(*waits[1:])} == {"succeeded"}
        assert waits[0].cancelled()
        assert (await job.wait_async(0)).outcome == "succeeded"
        await asyncio.sleep(0.01)
        assert len(asyncio.all_tasks()) == 1

    asyncio.run(main())


def test_an_async_wait_lends_the_only_worker_and_notices_a_deadlock(site):
    site.config(workers=1)
    site.code("""
        import asyncio
        from tasktree import DeadlockError, JobManager, JobOptions

        def square(number):
            return number * number

        async def parent():
            jobs = JobManager()
            children = jobs.start_many(JobOptions(f"c{n}", type=square, parameters=[n]) for n in range(3))
            done = await asyncio.gather(*(child.wait_async() for child in children))
            namesake = await jobs.start_async(JobOptions("Parent", type=square, parameters=[1]))
            try:
                await namesake.wait_async()
            except DeadlockError:
                return [each.result for each in done]
    """)
    with JobManager(site.config_file) as jobs:
        job = jobs.start(JobOptions("Parent", type="site_code.parent"))
        site.once()
        assert job.status.result == [0, 1, 4]
