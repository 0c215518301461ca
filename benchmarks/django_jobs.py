"""A job of a Django project, beside the same work as a management command."""

import sys
import time

from benchmarks.report import Row
from benchmarks.sites import Site
from tasktree import JobManager, JobOptions

_TASKS = """
import logging

import body
from django.contrib.auth.models import User

def count(asked):
    body.note("started", asked)
    logging.getLogger("shop").info("Counting")
    User.objects.count()
    body.note("queried", asked)
"""

_SETTINGS = """
INSTALLED_APPS += ["shop"]
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"full": {"format": "{asctime} {levelname} {name} {message}", "style": "{"}},
    "handlers": {
        "console": {"class": "logging.StreamHandler", "level": "WARNING"},
        "file": {
            "class": "logging.handlers.RotatingFileHandler",
            "filename": BASE_DIR / "shop.log",
            "maxBytes": 1 << 20,
            "backupCount": 3,
            "formatter": "full",
        },
    },
    "root": {"handlers": ["console", "file"], "level": "INFO"},
}
"""

_COMMAND = """
from django.core.management.base import BaseCommand
from shop.tasks import count

class Command(BaseCommand):
    def add_arguments(self, parser):
        parser.add_argument("asked")

    def handle(self, asked, **options):
        count(asked)
"""


def django(effort):
    """A Django job after an idle minute, in a project as `startproject` makes it, with a log file."""
    with Site() as site:
        _make_project(site)
        site.start_agent()
        with JobManager(site.config) as jobs:

            def job():
                time.sleep(effort.size(60, least=3))
                jobs.start(JobOptions("Count", type="shop.tasks.count", parameters=[time.time()]))
                return _delays(site)

            def command():
                site.time(sys.executable, "manage.py", "count", time.time())
                return _delays(site)

            ours, theirs = effort.medians({"tasktree": job, "manage.py": command}).values()
    case = "A Django job after an idle spell"
    return [
        Row(f"{case}: started", "ms", ours["started"], target=("≤", 25)),
        Row(f"{case}: started", "ms", ours["started"], "`manage.py`", theirs["started"], ("≤", 0.1)),
        Row(
            f"{case}: its first query answered",
            "ms",
            ours["queried"],
            "`manage.py`",
            theirs["queried"],
            ("≤", 0.1),
        ),
    ]


def _make_project(site):
    site.time(sys.executable, "-m", "django", "startproject", "mysite", ".")
    commands = site.path / "shop/management/commands"
    commands.mkdir(parents=True)
    (commands / "count.py").write_text(_COMMAND)
    (site.path / "shop/tasks.py").write_text(_TASKS)
    with (site.path / "mysite/settings.py").open("a") as settings:
        settings.write(_SETTINGS)
    site.time(sys.executable, "manage.py", "migrate")
    site.config.write_text("django: mysite.settings\n")


def _delays(site):
    notes = site.wait_for_notes(2)
    site.forget_notes()
    return {note.name: (note.began - note.due) * 1000 for note in notes}
