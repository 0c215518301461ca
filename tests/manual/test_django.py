"""The Django recipe, on a project made by `django-admin` with its data in PostgreSQL."""

from urllib.parse import urlsplit

import django
import pytest

from tasktree import JobManager, JobOptions, WorkQueue
from tests.harness import wait_for
from tests.manual.pages import Reader

pytestmark = pytest.mark.slow

MODELS = """
from django.db import models

class Order(models.Model):
    created = models.DateTimeField()
    expired = models.BooleanField(default=False)
    LABEL = "first"
"""

JOBS = """
from datetime import timedelta
from django.conf import settings
from django.db import connection
from django.utils import timezone
from shop.models import Order

def facts():
    return [Order.LABEL, settings.SHOP_NAME, settings.LOADED_IN == os.getppid(), Order.objects.count()]

def expire_orders(days):
    old = Order.objects.filter(expired=False, created__lt=timezone.now() - timedelta(days))
    return old.update(expired=True)

def lose_connection(work_item):
    if work_item.payload == "lose":
        connection.cursor().execute("SELECT pg_terminate_backend(pg_backend_pid())")
    note("item", orders=Order.objects.count())
"""

URLS = """
from django.db import transaction
from django.http import JsonResponse
from django.urls import path
from django.utils import timezone
from shop.models import Order
from shop.tasks import send_receipt

@transaction.atomic
def buy(request):
    order = Order.objects.create(created=timezone.now())
    return JsonResponse({"receipt": send_receipt.enqueue(order.id, "ann@example.org").id})

def receipt(request, result_id):
    return JsonResponse({"status": send_receipt.get_result(result_id).status})

urlpatterns = [path("buy/", buy), path("receipt/<result_id>/", receipt)]
"""

RECEIPTS = """
from django.db import transaction
from shop.tasks import send_receipt
from tasktree import JobManager

jobs = JobManager()

def send_once(order_id, to):
    transaction.on_commit(
        lambda: jobs.start(send_receipt, parameters=[order_id, to], key=order_id, unique_for="1h")
    )
"""

VISIT = """
import time
from django.test import Client

client = Client(HTTP_HOST="localhost")
url = f"/receipt/{client.post('/buy/').json()['receipt']}/"
while (shown := client.get(url).json())["status"] in ("READY", "RUNNING"):
    time.sleep(0.05)
print(shown)
"""


@pytest.fixture
def reader(site, postgres, postgres_url):
    url, reader = urlsplit(postgres_url), Reader(site.folder)
    reader.run("python -m django startproject mysite .")
    database = {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": url.path[1:],
        "USER": url.username,
        "PASSWORD": url.password,
        "HOST": url.hostname,
        "PORT": url.port,
        "CONN_MAX_AGE": None,
    }
    with (site.folder / "mysite/settings.py").open("a") as settings:
        settings.write(f"DATABASES = {{'default': {database}}}\nINSTALLED_APPS += ['shop']\n")
        settings.write("import os\nLOADED_IN = os.getpid()\nSHOP_NAME = 'first'\n")
        # From Django 6.1, a new project has MAILERS, which prints its mail too.
        settings.write("if 'MAILERS' not in globals():\n")
        settings.write("    EMAIL_BACKEND = 'django.core.mail.backends.console.EmailBackend'\n")
    site.write("shop/__init__.py", "")
    site.write("shop/models.py", MODELS)
    site.write("shop/receipts.py", RECEIPTS)
    site.write("mysite/urls.py", URLS)
    site.code(JOBS)
    site.write(
        "content/system/Tasks/Schedules/ExpireOrders.yaml",
        "Type: site_code.expire_orders\nParameters: {days: 14}\n",
    )
    reader.replacements = {"from django.tasks": "from django_tasks"} if django.VERSION < (6,) else {}
    reader.follow("docs/django.md")
    reader.run("python manage.py migrate --run-syncdb")
    postgres.sql(
        postgres_url,
        "INSERT INTO shop_order (created, expired) "
        "SELECT now() - make_interval(days => age), false FROM unnest('{20, 5, 3}'::int[]) age; "
        "INSERT INTO django_session VALUES ('old', '', now() - interval '1 day')",
    )
    return reader


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_a_django_project(site, reader, postgres, postgres_url):
    def sql(statement):
        return postgres.sql(postgres_url, statement)

    def facts():
        status = jobs.start(JobOptions("Facts", type="site_code.facts")).wait(60)
        return status.result or status.reason

    settings = site.folder / "mysite/settings.py"
    edit(site.config_file, "django:", "preload: [mysite.urls, tasktree]\ndjango:")
    site.cli("validate", "--strict")
    site.cli("run", "ExpireOrders", "--here")
    assert sql("SELECT count(*) FROM shop_order WHERE expired") == [(1,)]

    site.task("lose_connection", None, Work_item_type="order")
    agent = site.start_agent()
    site.cli("run", "ClearSessions", "--wait")
    assert sql("SELECT count(*) FROM django_session") == [(0,)]
    site.write("visit.py", VISIT)
    shown = reader.run("python manage.py shell -c \"exec(open('visit.py').read())\"")
    assert str({"status": "SUCCESSFUL"}) in shown
    assert "Subject: Receipt for order 4" in site.cli("logs", "shop.tasks.send_receipt").stdout
    reader.run(
        "python manage.py shell -c \"from shop.receipts import *; send_once(1, 'a@b'); send_once(1, 'a@b')\""
    )
    wait_for(lambda: site.cli("history", "shop.tasks.send_receipt").stdout.count("succeeded") == 2)
    assert "Ran 1 test" in reader.run("python manage.py test")

    with JobManager(site.config_file) as jobs, WorkQueue(site.config_file) as work:
        assert facts() == ["first", "first", True, 4]
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        wait_for(lambda: sql(f"SELECT count(*) {others}") == [(0,)])
        postgres.restart()
        assert facts() == ["first", "first", True, 4]

        work.add_many("order", ["keep", "lose", "keep"])
        site.cli("run", "lose_connection", "--wait", code=1)
        assert [note["orders"] for note in site.notes("item")] == [4, 4]

        edit(site.folder / "shop/models.py", "first", "later")
        wait_for(lambda: facts() == ["later", "first", True, 4])
        edit(settings, "SHOP_NAME = 'first'", "SHOP_NAME = MISSING")
        wait_for(lambda: "NameError" in facts())
        checked = site.cli("validate", code=1)
        said = " ".join((checked.stdout + checked.stderr).split())
        assert said.count("django: mysite.settings cannot be imported: NameError") == 1
        assert "mysite/settings.py, line" in said
        edit(settings, "MISSING", "'later'")
        wait_for(lambda: facts()[:2] == ["later", "later"])
    assert agent.log.count("imports itself") == 1
