"""The files of a small Django project. They run on Django 6 and on the backport."""

SETTINGS = """
import os
from pathlib import Path

BASE_DIR = Path(__file__).parent
SECRET_KEY = "test"
USE_TZ = True
TIME_ZONE = "Asia/Tokyo"
INSTALLED_APPS = ["shop"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {{
    "default": {database},
    "other": {{"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
}}
LOGGING = {{
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {{"console": {{"class": "logging.StreamHandler", "level": "ERROR"}}}},
    "loggers": {{name: {{"handlers": ["console"]}} for name in ("django.tasks", "django_tasks")}},
}}
BACKEND = {{"BACKEND": "tasktree.django.Backend"}}
TASKS = {{
    "default": BACKEND | {{"QUEUES": ["default", "mail", "video"], "OPTIONS": {{"servers": {{"video": "gpu"}}}}}},
    "joined": BACKEND | {{"OPTIONS": {{"database": "default"}}}},
}}
"""

MODELS = """
from django.db import models

class Order(models.Model):
    pass
"""

TASKS = """
import importlib, os, time
import django
from shop.models import Order
from tasktree import Retry

PACKAGE = "django.tasks" if django.VERSION >= (6,) else "django_tasks"
api = importlib.import_module(PACKAGE)
signals = importlib.import_module(f"{PACKAGE}.signals")
exceptions = importlib.import_module(f"{PACKAGE}.exceptions")
task = api.task
heard = []

def hear(signal, sender, task_result, **_):
    name = next(name for name, each in vars(signals).items() if each is signal)
    heard.append((name, sender.__name__, task_result.id, task_result.status))
    print("heard", name, task_result.status)

for each in signals.task_enqueued, signals.task_started, signals.task_finished:
    each.connect(hear)

@task
def add(a, b=0):
    return a + b

@task
def process():
    return os.getpid()

@task
def other_process():
    return os.getpid()

@task
async def count_orders():
    return await Order.objects.acount()

@task(takes_context=True)
def again(context, word):
    assert type(context) is api.TaskContext
    if context.attempt == 1:
        raise Retry(after=0)
    result = context.task_result
    return [word, context.attempt, result.id, result.status, result.args, result.task.queue_name]

@task
def fail():
    raise KeyError("gone")

@task
def unstorable():
    return object()

@task
def slow():
    time.sleep(60)

@task
def start_another():
    return add.enqueue(20, 22).id
"""

ISOLATED = """
from datetime import UTC, datetime, timedelta

from django.core import checks
from django.db import transaction
from django.test import TestCase, TransactionTestCase, override_settings
from django.utils import translation

from shop import tasks
from shop.models import Order
from tasktree import JobManager, PayloadError, Priority, TasktreeError, testing

class Isolated:
    databases = "__all__"

    def setUp(self):
        self.site = self.enterContext(testing.isolated())
        tasks.heard.clear()

    def drained(self, result):
        self.site.drain()
        result.refresh()
        return result

class Results(Isolated, TestCase):
    def test_a_result_follows_its_job(self):
        result = tasks.add.enqueue(1, b=2)
        self.assertEqual([(job.type, job.category) for job in self.site.jobs], [("shop.tasks.add", "default")])
        stored = tasks.add.get_result(result.id)
        self.assertEqual((stored.status, stored.attempts, stored.args, stored.kwargs), ("READY", 0, [1], {"b": 2}))
        self.assertEqual(stored.task, tasks.add)
        self.assertEqual((self.drained(result).return_value, result.attempts), (3, 1))
        self.assertTrue(result.enqueued_at <= result.started_at <= result.finished_at)
        steps = ("task_enqueued", "READY"), ("task_started", "RUNNING"), ("task_finished", "SUCCESSFUL")
        self.assertEqual(tasks.heard, [(name, "Backend", result.id, status) for name, status in steps])

    def test_a_lazy_text_is_translated_by_the_caller(self):
        with translation.override("de"):
            result = tasks.add.enqueue([translation.gettext_lazy("Monday")], b=[])
        self.assertEqual(self.drained(result).return_value, ["Montag"])

    def test_other_ids_are_refused(self):
        self.assertRaises(tasks.exceptions.TaskResultMismatch, tasks.fail.get_result, tasks.add.enqueue(1).id)
        for wrong in "", "a\\0", 7, self.site.jobs[0].handle:
            self.assertRaises(tasks.exceptions.TaskResultDoesNotExist, tasks.add.get_result, wrong)

    def test_a_failure_has_its_exception(self):
        result = tasks.fail.enqueue()
        with self.assertRaises(KeyError), self.assertLogs(tasks.PACKAGE, "ERROR"):
            self.site.drain()
        result.refresh()
        self.assertEqual((result.status, result.errors[0].exception_class), ("FAILED", KeyError))
        self.assertIn('raise KeyError("gone")', result.errors[0].traceback)
        self.assertEqual(tasks.heard[-1][::3], ("task_finished", "FAILED"))

    def test_a_task_that_is_retried_finishes_once(self):
        result = self.drained(tasks.again.using(queue_name="mail").enqueue("hi"))
        self.assertEqual((result.status, result.attempts), ("READY", 1))
        self.assertEqual(self.drained(result).return_value, ["hi", 2, result.id, "RUNNING", ["hi"], "mail"])
        self.assertEqual([each[0][5:] for each in tasks.heard], ["enqueued", "started", "started", "finished"])

    def test_jobs_start_gives_a_context_too(self):
        job = JobManager().start(tasks.again, parameters=["hi"])
        self.assertEqual(job.wait().result[:3], ["hi", 2, job.handle])

    def test_a_cancelled_task_has_failed(self):
        result = tasks.add.enqueue(1)
        tasks.add.get_backend().get_job(result.id).cancel()
        result.refresh()
        self.assertEqual((result.status, result.attempts), ("FAILED", 0))
        self.assertIs(result.errors[0].exception_class, TasktreeError)
        self.assertIn("cancelled", result.errors[0].traceback)

    def test_a_value_that_was_not_kept_raises_when_it_is_read(self):
        result = self.drained(tasks.unstorable.enqueue())
        self.assertEqual(result.status, "SUCCESSFUL")
        self.assertRaises(PayloadError, lambda: result.return_value)

    def test_priorities_keep_their_order(self):
        results = [tasks.add.using(priority=each).enqueue(1) for each in (-100, -1, 0, 1, 50)]
        self.assertEqual([job.priority for job in self.site.jobs], sorted(Priority))
        self.assertEqual(tasks.add.get_result(results[1].id).task.priority, -1)

    def test_a_naive_time_is_in_the_projects_zone(self):
        with override_settings(USE_TZ=False):
            result = tasks.add.using(run_after=datetime(2090, 1, 1, 9)).enqueue(1)
            self.assertEqual(tasks.add.get_result(result.id).task.run_after, datetime(2090, 1, 1, 9))
        self.assertEqual(self.site.jobs[0]._record.ready_at, datetime(2090, 1, 1, tzinfo=UTC).timestamp())

    async def test_async_callers(self):
        result = await tasks.add.aenqueue(1)
        self.assertEqual((await tasks.add.aget_result(result.id)).status, "READY")

    def test_a_wrong_option_is_named(self):
        options = {"databse": "x", "database": "x", "servers": {"x": "gpu"}}
        with override_settings(TASKS={"default": {"BACKEND": "tasktree.django.Backend", "OPTIONS": options}}):
            self.assertEqual([each.level for each in tasks.add.get_backend().check()], [checks.ERROR] * 3)
            self.assertRaisesRegex(TasktreeError, "has 'databse'", tasks.add.enqueue, 1)

class Transactions(Isolated, TransactionTestCase):
    def test_it_is_queued_at_the_commit_with_the_arguments_that_it_was_given(self):
        for backend in "default", "joined":
            before, given = len(self.site.jobs), [1]
            with transaction.atomic():
                result = tasks.add.using(backend=backend).enqueue(given, [2])
                given.append(9)
                result.refresh()
                self.assertEqual((result.status, result.enqueued_at), ("READY", None))
                self.assertEqual(len(self.site.jobs), before)
            self.assertEqual(self.drained(result).return_value, [1, 2])

    def test_a_rollback_of_any_database_or_savepoint_drops_it(self):
        for outer, inner in ("default", "default"), ("default", "other"), ("other", "default"):
            with transaction.atomic(outer), transaction.atomic(inner):
                result = tasks.add.enqueue(1)
                transaction.set_rollback(True, inner)
            self.assertRaises(tasks.exceptions.TaskResultDoesNotExist, result.refresh)
        self.assertEqual((self.site.jobs, tasks.heard), ([], []))

    def test_bad_arguments_are_refused_before_the_commit(self):
        with transaction.atomic():
            for wrong in timedelta(1), Order(), float("nan"), "x" * 2**21:
                self.assertRaises(TypeError, tasks.add.enqueue, wrong)
        self.assertEqual(self.site.jobs, [])
"""

WITH_AGENT = """
import os
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from shop import tasks
from shop.models import Order
from tasktree import UsageError

def job_of(result):
    return result.task.get_backend().get_job(result.id)

def finished(result):
    job_of(result).wait(90)
    result.refresh()
    return result

os.chdir("/")
with transaction.atomic():
    Order.objects.create()
    counted = tasks.count_orders.enqueue()
later = tasks.add.using(run_after=timezone.now() + timedelta(hours=1)).enqueue(1)
elsewhere = tasks.add.using(queue_name="video").enqueue(1)
again, failed, slow = tasks.again.enqueue("hi"), tasks.fail.enqueue(), tasks.slow.enqueue()
outer, process = tasks.start_another.enqueue(), tasks.process.enqueue()

assert finished(counted).return_value == 1
assert finished(again).return_value == ["hi", 2, again.id, "RUNNING", ["hi"], "default"]
assert (finished(failed).errors[0].exception_class, failed.attempts) == (KeyError, 2)
assert finished(slow).errors[0].exception_class is TimeoutError
assert finished(tasks.add.get_result(finished(outer).return_value)).return_value == 42
assert finished(process).return_value != finished(tasks.other_process.enqueue()).return_value
assert [tasks.add.get_result(each.id).status for each in (later, elsewhere)] == ["READY", "READY"]

joined = tasks.count_orders.using(backend="joined")
try:
    with transaction.atomic():
        dropped = joined.enqueue()
        dropped.refresh()
        transaction.set_rollback(True)
except UsageError as error:
    print(error)
else:
    with transaction.atomic():
        kept = joined.enqueue()
        transaction.get_connection().run_on_commit.clear()  # As if the process had died at the commit.
        Order.objects.create()
    assert (job_of(dropped), finished(kept).return_value) == (None, 2)
    print("joined the transaction")
print(job_of(failed).handle)
"""
