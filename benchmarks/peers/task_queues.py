"""In a Django project: `fill QUEUE ADDRESS LENGTHS COUNT` queues tasks, and `work QUEUE ADDRESS WORKERS` runs them."""

import os
import sys

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "mysite.settings"
django.setup()

from shop import tasks  # noqa: E402

FUNCTIONS = [function for name, function in vars(tasks).items() if name.startswith("task")]


def calls(lengths, count):
    """For each task, the number of its function and its arguments."""
    for number in range(int(count)):
        seconds = 0.1 if number % 50 == 7 else 0.01 if number % 10 == 3 else 0
        yield number % len(FUNCTIONS), [number, seconds if lengths == "mixed" else 0]


def in_processes(count, work):
    """They are forked once Django is loaded, so that all begin together."""
    for _ in range(int(count) - 1):
        if not os.fork():
            break
    work()


def with_tasktree(action, address, *arguments):
    from tasktree import JobManager, JobOptions

    JobManager().start_many(
        JobOptions(task=FUNCTIONS[which], parameters=values) for which, values in calls(*arguments)
    )


def with_celery(action, address, *arguments):
    from celery import Celery

    app = Celery(broker=address)
    known = [app.task(function) for function in FUNCTIONS]
    if action == "work":
        app.worker_main(["worker", f"--concurrency={arguments[0]}", "--loglevel=WARNING"])
        return
    for which, values in calls(*arguments):
        known[which].delay(*values)


def with_rq(action, address, *arguments):
    from redis import Redis
    from rq import Queue, Worker

    queue = Queue(connection=Redis.from_url(address))
    if action == "work":
        in_processes(
            *arguments, lambda: Worker([queue], connection=queue.connection).work(logging_level="WARNING")
        )
        return
    for which, values in calls(*arguments):
        queue.enqueue(FUNCTIONS[which], *values)


def with_django_tasks_db(action, address, *arguments):
    from django.core.management import call_command

    if django.VERSION < (6,):
        from django_tasks import task
    else:
        from django.tasks import task

    known = [task(function) for function in FUNCTIONS]
    vars(tasks).update({each.func.__name__: each for each in known})
    if action == "work":
        in_processes(*arguments, lambda: call_command("db_worker", "--no-startup-delay", verbosity=0))
        return
    call_command("migrate", "django_tasks_database", verbosity=0)
    for which, values in calls(*arguments):
        known[which].enqueue(*values)


if __name__ == "__main__":
    action, queue, *others = sys.argv[1:]
    globals()[f"with_{queue.replace('-', '_')}"](action, *others)
