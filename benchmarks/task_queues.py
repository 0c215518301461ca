"""Tasks of a Django project, beside the queues that such projects use.

Each queue is filled first. Then its workers are started, and the rate is that of the middle 80% of the starts.
"""

import contextlib
import functools
import shutil
import socket
import sys

from benchmarks.farm import rate
from benchmarks.folder import WORKERS, Folder
from benchmarks.report import Row, version
from tests.faults.processes import TASKTREE, wait_for
from tests.postgres import PostgresServer

_COUNT = 2000
_FUNCTIONS = 20
_TASK = """
def task{number}(name, seconds):
    body.note(name)
    if seconds:
        time.sleep(seconds)
"""


def settings():
    return (
        f"Celery {version('celery')} has {WORKERS} prefork processes, its default prefetch and early "
        "acknowledgement, and keeps no results. "
        f"RQ {version('rq')} has {WORKERS} workers with Django loaded, each of which forks for every job, as by "
        "default. Both use Redis on loopback, which writes nothing to disk. "
        f"django-tasks-db {version('django-tasks-db')} has {WORKERS} `db_worker` processes. It and tasktree's "
        "farm use PostgreSQL on loopback, which syncs every commit."
    )


def empty_tasks(effort):
    """2,000 empty tasks of 20 functions, beside Celery."""
    return _beside_celery(effort, "empty", (2, 1))


def mixed_tasks(effort):
    """The same, but every tenth task sleeps 10 ms and every fiftieth 100 ms."""
    return _beside_celery(effort, "mixed", (1, 1))


def other_queues(effort):
    """Empty tasks of 20 functions, beside RQ and django-tasks-db, which get 400 of them."""
    count = effort.size(_COUNT, 100)
    with PostgresServer(durable=True) as postgres:
        ours, *peers = effort.medians(
            {
                "tasktree": functools.partial(_tasktree, postgres, "empty", count),
                "RQ": functools.partial(_rq, "empty", count // 5),
                "django-tasks-db": functools.partial(_django_tasks_db, postgres, "empty", count // 5),
            }
        ).values()
    case = f"Empty tasks of {_FUNCTIONS} functions in a Django project, on PostgreSQL"
    return [
        Row(case, "/s", ours["rate"], name, theirs["rate"], ("≥", 2))
        for name, theirs in zip(("RQ", "django-tasks-db"), peers, strict=True)
    ]


def _beside_celery(effort, lengths, targets):
    count = effort.size(_COUNT, 100)
    with PostgresServer(durable=True) as postgres:
        found = effort.medians(
            {
                "SQLite": functools.partial(_tasktree, None, lengths, count),
                "PostgreSQL": functools.partial(_tasktree, postgres, lengths, count),
                "Celery": functools.partial(_celery, lengths, count),
            }
        )
    case = f"{count:,} {lengths} tasks of {_FUNCTIONS} functions in a Django project"
    return [
        Row(
            f"{case}, on {store}",
            "/s",
            found[store]["rate"],
            "Celery",
            found["Celery"]["rate"],
            ("≥", target),
        )
        for store, target in zip(("SQLite", "PostgreSQL"), targets, strict=True)
    ]


@contextlib.contextmanager
def _project():
    with Folder() as folder:
        folder.time(sys.executable, "-m", "django", "startproject", "mysite", ".")
        tasks = "".join(_TASK.format(number=number) for number in range(_FUNCTIONS))
        (folder.path / "shop").mkdir()
        (folder.path / "shop/tasks.py").write_text(f"import time\nimport body\n{tasks}")
        _add_settings(folder, "INSTALLED_APPS += ['shop']")
        yield folder


def _add_settings(folder, *lines):
    with (folder.path / "mysite/settings.py").open("a") as file:
        print(*lines, sep="\n", file=file)


def _fill(folder, queue, lengths, count, address=""):
    folder.finish(folder.start_peer("task_queues", "fill", queue, address, lengths, count))


def _tasktree(postgres, lengths, count):
    with _project() as folder:
        store = f"store: {postgres.new_database()}\n" if postgres else ""
        (folder.path / "sitecore.config.yaml").write_text(f"django: mysite.settings\n{store}")
        _fill(folder, "tasktree", lengths, count)
        folder.start(TASKTREE, "agent")
        return rate(folder.wait_for_notes(count))


def _celery(lengths, count):
    with _project() as folder:
        url = _start_redis(folder)
        _fill(folder, "celery", lengths, count, url)
        folder.start_peer("task_queues", "work", "celery", url, WORKERS)
        return rate(folder.wait_for_notes(count))


def _rq(lengths, count):
    with _project() as folder:
        url = _start_redis(folder)
        _fill(folder, "rq", lengths, count, url)
        folder.start_peer("task_queues", "work", "rq", url, WORKERS)
        return rate(folder.wait_for_notes(count))


def _django_tasks_db(postgres, lengths, count):
    from psycopg.conninfo import conninfo_to_dict

    given = conninfo_to_dict(postgres.new_database())
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": given.pop("dbname"), "OPTIONS": given}
    with _project() as folder:
        _add_settings(
            folder,
            "DEBUG = False",
            "INSTALLED_APPS += ['django_tasks_db']",
            f"DATABASES = {{'default': {database!r}}}",
            "TASKS = {'default': {'BACKEND': 'django_tasks_db.DatabaseBackend'}}",
        )
        _fill(folder, "django-tasks-db", lengths, count)
        folder.start_peer("task_queues", "work", "django-tasks-db", "", WORKERS)
        return rate(folder.wait_for_notes(count))


def _start_redis(folder):
    if not shutil.which("redis-server"):
        raise RuntimeError("redis-server was not found; install it (apt install redis-server).")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folder.start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--appendonly", "no")

    def answers():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    wait_for(answers, "Redis")
    return f"redis://127.0.0.1:{port}"
