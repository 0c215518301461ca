"""In a Django project: `fill QUEUE ADDRESS LENGTHS COUNT` queues tasks, and `work QUEUE ADDRESS WORKERS` runs them."""

import os
import sys
import time

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "mysite.settings"
django.setup()

from shop import tasks  # noqa: E402

FUNCTIONS = [function for name, function in vars(tasks).items() if name[:4] == "task" and name[4:]]


def calls(lengths, count):
    """For each task, the number of its function and its arguments."""
    next_at = 0
    for number in range(int(count)):
        if lengths == "paced":
            time.sleep(max(next_at - time.monotonic(), 0))
            next_at = time.monotonic() + 1 / 25  # A slow call, such as the first, is followed by no burst.
            yield number % len(FUNCTIONS), [number, 0, time.time()]
            continue
        seconds = 0.1 if number % 50 == 7 else 0.01 if number % 10 == 3 else 0
        yield number % len(FUNCTIONS), [number, seconds if lengths == "mixed" else 0]


def in_processes(count, work):
    """They are forked once Django is loaded, so that all begin together."""
    for _ in range(int(count) - 1):
        if not os.fork():
            break
    work()


def with_start(action, address, *arguments, has_keys=False):
    from tasktree import JobManager

    jobs = JobManager()
    for which, values in calls(*arguments):
        jobs.start(FUNCTIONS[which], parameters=values, key=values[0] if has_keys else None)


def with_keys(*arguments):
    with_start(*arguments, has_keys=True)


def with_django_tasks(action, address, *arguments):
    for which, values in calls(*arguments):
        FUNCTIONS[which].enqueue(*values)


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

    if action == "work":
        in_processes(*arguments, lambda: call_command("db_worker", "--no-startup-delay", verbosity=0))
        return
    call_command("migrate", "django_tasks_database", verbosity=0)
    with_django_tasks(action, address, *arguments)


if __name__ == "__main__":
    action, queue, *others = sys.argv[1:]
    globals()[f"with_{queue.replace('-', '_')}"](action, *others)
