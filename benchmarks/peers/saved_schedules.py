"""Adding and removing one schedule among many, in APScheduler or django-celery-beat. Writes `figures.json`."""

import json
import statistics
import sys
import time
from pathlib import Path

import body


def median_ms(call, count):
    times = []
    for number in range(count):
        time.sleep(0.02)  # As between the calls to tasktree.
        began = time.perf_counter()
        call(number)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def apscheduler(count, calls):
    """Its scheduler lives in the caller's process, and keeps no copy of the store, so it has no figure of its own."""
    from apscheduler.schedulers.background import BackgroundScheduler

    def scheduler_on(url, *pragmas):
        from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
        from sqlalchemy import event

        store = SQLAlchemyJobStore(url)
        for pragma in pragmas:
            event.listen(store.engine, "connect", lambda connection, _, text=pragma: connection.execute(text))
        scheduler = BackgroundScheduler(jobstores={"default": store}, timezone="UTC")
        scheduler.start(paused=bool(pragmas))
        return scheduler

    def add(scheduler, name, number):
        hour = (time.gmtime().tm_hour + 3 + number % 18) % 24
        scheduler.add_job(
            body.note, "cron", [number], id=name, hour=hour, minute=number % 60, replace_existing=True
        )

    filler = scheduler_on("sqlite:///jobs.db", "PRAGMA synchronous = OFF")
    for number in range(count):
        add(filler, str(number), number)
    scheduler = scheduler_on("sqlite:///jobs.db")
    return {
        "save": median_ms(lambda number: add(scheduler, f"new {number}", number), calls),
        "delete": median_ms(lambda number: scheduler.remove_job(f"new {number}"), calls),
    }


def beat(count, calls):
    """After any change its scheduler reads all schedules again, which is measured here without a broker."""
    import django
    from django.conf import settings
    from django.core.management import call_command

    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": "beat.db"}
    settings.configure(DATABASES={"default": database}, INSTALLED_APPS=["django_celery_beat"], USE_TZ=True)
    django.setup()
    call_command("migrate", verbosity=0)
    from celery import Celery
    from django_celery_beat.models import IntervalSchedule, PeriodicTask
    from django_celery_beat.schedulers import DatabaseScheduler

    fields = {"task": "body.note", "interval": IntervalSchedule.objects.create(every=1, period="days")}
    PeriodicTask.objects.bulk_create(PeriodicTask(name=str(n), args=f"[{n}]", **fields) for n in range(count))
    scheduler = DatabaseScheduler(Celery(), lazy=True)
    assert len(scheduler.schedule) == count
    save = median_ms(lambda n: PeriodicTask.objects.update_or_create(name=f"new {n}", defaults=fields), calls)
    began = time.process_time()
    scheduler.schedule_changed()
    assert len(scheduler.all_as_schedule()) == count + calls
    agent = (time.process_time() - began) * 1000
    delete = median_ms(lambda n: PeriodicTask.objects.get(name=f"new {n}").delete(), calls)
    return {"save": save, "delete": delete, "agent": agent}


if __name__ == "__main__":
    kind, *numbers = sys.argv[1:]
    figures = {"apscheduler": apscheduler, "beat": beat}[kind](*map(int, numbers))
    Path("figures.json").write_text(json.dumps(figures))
