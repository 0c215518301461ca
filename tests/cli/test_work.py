import json

from tasktree.site import Site
from tasktree.store import work
from tasktree.store.tables import work_items


def set_aside(site, item):
    with Site(site.config_file) as opened, opened.writable_store().write() as tx:
        change = work_items.update().where(work_items.c.id == item)
        tx.connection.execute(
            change.values(state="set_aside", attempts=work.MOST_ATTEMPTS, error="too large")
        )


def test_added_items_are_listed(cli, site):
    line = ("queue", "add", "Resize", "--payload", '{"id": 7}', "--key", "k", "--deliver-at", "2030-01-01")
    (added,) = cli(*line, "--json").json
    assert (added["payload"], added["deliver_at"]) == ({"id": 7}, "2030-01-01T00:00:00Z")
    assert cli(*line, "--json").json == []
    assert cli("queue", "list", "RESIZE", "--json").json == [added]
    assert "no schedule has `Work item type: resize`" in cli("queue", "list").err
    assert "JSON" in cli("queue", "add", "resize", "--payload", "NaN", code=1).err


def test_a_payload_comes_from_stdin_within_the_limit(site):
    line = ("queue", "add", "resize", "--payload", "-")
    assert json.loads(site.cli(*line, "--json", input="\ufeff[1]").stdout)[0]["payload"] == [1]
    assert "1 MiB" in site.cli(*line, input=json.dumps("x" * (1 << 20)), code=1).stderr


def test_retry_and_drop_touch_only_what_is_named_or_set_aside(cli, site):
    for _ in range(3):
        cli("queue", "add", "resize")
    set_aside(site, 2)
    set_aside(site, 3)
    assert cli("queue", "list", "--set-aside").out.count("too large") == 2
    assert "not set aside" in cli("queue", "retry", 1, 2, code=1).err
    assert "Dropped 1 work item." in cli("queue", "drop", "--all").out
    cli("queue", "drop", 1)
    assert [(row["id"], row["state"]) for row in cli("queue", "list", "--json").json] == [(2, "waiting")]
