"""Tasks of a Django project, beside the queues that such projects use.

For a rate, each queue is filled first. Then its workers are started, and the time counts from the first start to
the last. A part of the run would not do, since tasktree starts short jobs ahead of slow ones.
"""

import contextlib
import functools
import itertools
import shutil
import socket
import statistics
import sys
import time

from benchmarks.folder import WORKERS, Folder
from benchmarks.report import Row, version
from tasktree import JobManager
from tasktree.store import tables
from tests.faults.processes import TASKTREE, wait_for
from tests.postgres import PostgresServer

_COUNT = 2000
_FUNCTIONS = 20
_WAYS = {
    "django-tasks": "through `django.tasks`",
    "start": "through `jobs.start`",
    "keys": "through `jobs.start` with keys",
}
_TASK = """
def task{number}(name, seconds, asked=0):
    if asked:
        User.objects.count()
    body.note(name, asked)
    if seconds:
        time.sleep(seconds)
"""
_IMPORTS = "import time\nimport body\nfrom django.contrib.auth.models import User\n"
_IMPORT_TASK = """
import django
if django.VERSION < (6,):
    from django_tasks import task
else:
    from django.tasks import task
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
    """2,000 empty tasks of 20 functions, started in each way, on SQLite and on PostgreSQL beside Celery."""
    return _on_both_stores(effort, "empty")


def mixed_tasks(effort):
    """The same, but every tenth task sleeps 10 ms and every fiftieth 100 ms."""
    return _on_both_stores(effort, "mixed")


def _on_both_stores(effort, lengths):
    with PostgresServer(durable=True) as postgres:
        return [
            *_drained(effort, lengths, None, {"Celery": (_celery, 1, 2)}),
            *_drained(effort, lengths, postgres, {"Celery": (_celery, 1, 1)}),
        ]


def other_queues(effort):
    """The mixed tasks on PostgreSQL, beside RQ and django-tasks-db, which get 400 of them."""
    with PostgresServer(durable=True) as postgres:
        peers = {
            "RQ": (_rq, 5, 2),
            "django-tasks-db": (functools.partial(_django_tasks_db, postgres), 5, 5),
        }
        return _drained(effort, "mixed", postgres, peers)


def _drained(effort, lengths, postgres, peers):
    """Each peer has its function, by how much its count is divided, and the target for the ratio."""
    count = effort.size(_COUNT, 100)
    found = effort.medians(
        {way: functools.partial(_tasktree, postgres, way, lengths, count) for way in _WAYS}
        | {name: functools.partial(run, lengths, count // part) for name, (run, part, _) in peers.items()}
    )
    case = f"{count:,} {lengths} tasks of {_FUNCTIONS} functions, on {'PostgreSQL' if postgres else 'SQLite'}"
    return [
        Row(f"{case}, {words}", "/s", found[way]["rate"], name, found[name]["rate"], ("≥", target))
        for name, (_, _, target) in peers.items()
        for way, words in _WAYS.items()
    ]


def wait(effort):
    """25 tasks a second, of 20 functions in turn: from the call to the answer to the task's one query."""
    count = effort.size(150, 25)

    def waits(queue, postgres=None):
        with _project() as folder:
            folder.time(sys.executable, "manage.py", "migrate", "auth")
            if queue == "celery":
                address = _start_redis(folder)
                folder.start_peer("task_queues", "work", queue, address, WORKERS)
            else:
                address = ""
                _configure(folder, postgres, queue)
                folder.start(TASKTREE, "agent")
            _fill(folder, queue, "first", 1, address)
            folder.wait_for_notes(1)
            _fill(folder, queue, "paced", _FUNCTIONS + count, address)
            notes = sorted(folder.wait_for_notes(1 + _FUNCTIONS + count), key=lambda note: note.due)
        delays = [(note.began - note.due) * 1000 for note in notes[-count:]]
        return {"median": statistics.median(delays), "95%": statistics.quantiles(delays, n=20)[-1]}

    with PostgresServer(durable=True) as postgres:
        ours = {f"on SQLite, {words}": functools.partial(waits, way) for way, words in _WAYS.items()}
        ours[f"on PostgreSQL, {_WAYS['django-tasks']}"] = functools.partial(waits, "django-tasks", postgres)
        found = effort.medians(ours | {"Celery": functools.partial(waits, "celery")})
    case, celery = "The wait at 25 tasks a second, 95th percentile", found["Celery"]["95%"]
    return [Row(f"{case}, {name}", "ms", found[name]["95%"], "Celery", celery, ("≤", 3)) for name in ours]


def keyed_start(effort):
    """`start` with a new key behind 1,000 waiting jobs with keys, and behind 200,000. `--scale 5` makes a million."""
    many, keys = effort.size(200_000, 2000), itertools.count()

    def cost(jobs):
        times = []
        for key in itertools.islice(keys, 200):
            began = time.perf_counter()
            jobs.start(statistics.mean, parameters=[[key]], key=key)
            times.append(time.perf_counter() - began)
        return {"ms": statistics.median(times) * 1000}

    rows = []
    with PostgresServer(durable=True) as postgres:
        for store in "SQLite", "PostgreSQL":
            with contextlib.ExitStack() as stack:
                sites = {}
                for size in many, 1000:
                    config = stack.enter_context(Folder()).path / "sitecore.config.yaml"
                    config.write_text("" if store == "SQLite" else f"store: {postgres.new_database()}\n")
                    jobs = stack.enter_context(JobManager(config))
                    _add_keyed_jobs(jobs, size)
                    sites[f"behind {size:,}"] = functools.partial(cost, jobs)
                large, small = (each["ms"] for each in effort.medians(sites).values())
            case = f"`start` with a key behind {many:,} jobs, on {store}"
            rows.append(Row(case, "ms", large, "behind 1,000", small, ("≤", 1.25)))
    return rows


def _add_keyed_jobs(jobs, count):
    """Copies one job's row in SQL, since starting so many would take minutes."""
    jobs.start(statistics.mean, parameters=[[0]], key="first")
    columns = [f'"{column.name}"' for column in tables.jobs.c]
    values = {'"id"': "id + 1000000000 + n", '"key"': '"key" || CAST(n AS text)'}
    with jobs._store.write() as tx:
        tx.connection.exec_driver_sql(
            f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count - 1}) "
            f"INSERT INTO jobs ({', '.join(columns)}) "
            f"SELECT {', '.join(values.get(each, each) for each in columns)} FROM jobs, numbers"
        )


@contextlib.contextmanager
def _project():
    with Folder() as folder:
        folder.time(sys.executable, "-m", "django", "startproject", "mysite", ".")
        tasks = "".join(_TASK.format(number=number) for number in range(_FUNCTIONS))
        (folder.path / "shop").mkdir()
        (folder.path / "shop/tasks.py").write_text(_IMPORTS + tasks)
        _add_settings(folder, "DEBUG = False", "INSTALLED_APPS += ['shop']")
        yield folder


def _add_settings(folder, *lines):
    with (folder.path / "mysite/settings.py").open("a") as file:
        print(*lines, sep="\n", file=file)


def _fill(folder, queue, lengths, count, address=""):
    folder.finish(folder.start_peer("task_queues", "fill", queue, address, lengths, count))


def _configure(folder, postgres, way):
    store = f"store: {postgres.new_database()}\n" if postgres else ""
    (folder.path / "sitecore.config.yaml").write_text(f"django: mysite.settings\n{store}")
    if way == "django-tasks":
        _use_django_tasks(folder, "tasktree.django.Backend")


def _use_django_tasks(folder, backend):
    _add_settings(folder, f"TASKS = {{'default': {{'BACKEND': {backend!r}}}}}")
    file = folder.path / "shop/tasks.py"
    file.write_text(_IMPORT_TASK + file.read_text().replace("def task", "@task\ndef task"))


def _rate(notes):
    starts = [note.began for note in notes]
    return {"rate": (len(starts) - 1) / (max(starts) - min(starts))}


def _tasktree(postgres, way, lengths, count):
    with _project() as folder:
        _configure(folder, postgres, way)
        _fill(folder, way, lengths, count)
        folder.start(TASKTREE, "agent")
        return _rate(folder.wait_for_notes(count))


def _celery(lengths, count):
    with _project() as folder:
        url = _start_redis(folder)
        _fill(folder, "celery", lengths, count, url)
        folder.start_peer("task_queues", "work", "celery", url, WORKERS)
        return _rate(folder.wait_for_notes(count))


def _rq(lengths, count):
    with _project() as folder:
        url = _start_redis(folder)
        _fill(folder, "rq", lengths, count, url)
        folder.start_peer("task_queues", "work", "rq", url, WORKERS)
        return _rate(folder.wait_for_notes(count))


def _django_tasks_db(postgres, lengths, count):
    from psycopg.conninfo import conninfo_to_dict

    given = conninfo_to_dict(postgres.new_database())
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": given.pop("dbname"), "OPTIONS": given}
    with _project() as folder:
        _add_settings(
            folder,
            "INSTALLED_APPS += ['django_tasks_db']",
            f"DATABASES = {{'default': {database!r}}}",
        )
        _use_django_tasks(folder, "django_tasks_db.DatabaseBackend")
        _fill(folder, "django-tasks-db", lengths, count)
        folder.start_peer("task_queues", "work", "django-tasks-db", "", WORKERS)
        return _rate(folder.wait_for_notes(count))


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
