"""Parameters, payloads and results arrive as they were given."""

import json
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest

from tasktree import JobManager, JobOptions, PayloadError, UsageError, WorkQueue
from tasktree.api import payloads

OSLO = ZoneInfo("Europe/Oslo")
VALUES = [
    UUID(int=7),
    Decimal("1.50"),
    Decimal("-1E+30"),
    date(2027, 1, 2),
    time(3, 4, 5, 6),
    time(3, 4, tzinfo=OSLO),
    datetime.fromisoformat("2027-01-02T03:04"),
    datetime(2027, 1, 2, 3, 4, tzinfo=UTC),
    datetime(2027, 1, 2, 3, 4, tzinfo=timezone(timedelta(hours=-3, minutes=-30))),
    datetime(2027, 10, 31, 2, 30, fold=1, tzinfo=OSLO),
    datetime(2027, 3, 28, 2, 30, tzinfo=OSLO),
    timedelta(0),
    timedelta(days=-1, microseconds=1),
    timedelta.max,
    {1: "a", "1": "b", "1 ": "c", -(10**30): {2: [date(2027, 1, 2)]}},
    {"keys": [0], "0": "uuid", "true": None, "1.5": 'a\n"uuid"'},
    ["2027-01-02", {"0": "date"}],
]
CODE = """
def echo(*values, **named):
    note("echo", got=repr([list(values), named]))
    return list(values)

def follow():
    return current_job().after[0].result

def consume(work_item):
    note("consume", got=repr(work_item.payload))
"""


@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_a_value_is_read_as_it_was_given(value):
    for whole in (value, [1, {"in": value}]):
        assert repr(payloads.load(payloads.dump(whole, "result"))) == repr(whole)


def test_plain_json_is_stored_as_it_always_was():
    for value in (*VALUES[-2:], None, "é", 1.0):
        assert payloads.dump(value, "result") == json.dumps(value, separators=(",", ":"))


@pytest.mark.parametrize(
    "key", [True, None, 1.5, 1e30, -1e-9, (1, 2), UUID(int=1), date(2027, 1, 2)], ids=repr
)
def test_any_other_key_is_refused(key):
    with pytest.raises(PayloadError, match="neither text nor a whole number"):
        payloads.dump([{"a": 1, key: 2}], "payload")


def test_they_pass_through_jobs_and_work_items_and_are_shown_as_text(site, either_store):
    site.config(**either_store)
    site.code(CODE)
    site.item("system/Tasks/Schedules/Echo", Type="site_code.echo")
    site.item(
        "system/Tasks/Schedules/Take", Type="site_code.consume", Work_item_type="v", Schedule="on arrival"
    )
    with JobManager(site.config_file) as jobs, WorkQueue(site.config_file) as work:
        with pytest.raises(UsageError, match="keyword arguments"):
            jobs.start("Echo", parameters={1: 2})
        work.add("v", VALUES)
        work.add("unread", {7: Decimal("1.50")})
        given = {"parameters": VALUES, "kwargs": {"day": VALUES[3]}}
        by_task = jobs.start("Echo", **given)
        by_type = jobs.start(JobOptions("one", type="site_code.echo", **given))
        follower = jobs.start(JobOptions("two", type="site_code.follow", after=by_task))
        site.start_agent()
        for job in (by_task, by_type, follower):
            assert repr(job.wait(60).result) == repr(VALUES)
    assert [each["got"] for each in site.notes("echo")] == [repr([VALUES, {"day": VALUES[3]}])] * 2
    assert site.wait_for_notes("consume")[0]["got"] == repr(VALUES)
    [shown] = site.json("logs", by_task.handle)
    assert shown["result"][:4] == [str(VALUES[0]), "1.50", "-1E+30", "2027-01-02"]
    assert site.json("queue", "list", "unread")[0]["payload"] == {"7": "1.50"}
