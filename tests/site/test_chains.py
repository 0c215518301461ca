"""What `After` means in a site, as it is read and as its files change."""

import random

import pytest

from tasktree.settings import load_settings
from tasktree.tasks.catalog import Catalog

NOW = 1_800_000_000


def read(site):
    catalog = Catalog(load_settings(site.config_file))
    catalog.refresh()
    return catalog


def test_a_follower_takes_the_rule_and_zone_of_those_before_it(site):
    site.schedule("A", "@02:00", Time_zone="Asia/Tokyo", Catch_up="all")
    site.schedule("Jobs/B", "0 2 * * *", Time_zone="Asia/Tokyo", Catch_up="all")
    site.schedule("C", None, After=["a", "master:Jobs/B"])
    site.schedule("D", None, After="/sitecore/system/Tasks/Schedules/C", Catch_up="none")
    catalog = read(site)
    first, middle, last = map(catalog.find, "ACD")
    assert catalog.problems(NOW) == []
    assert last.heads == (first.key, catalog.find("B").key)
    assert (last.timing.recurrence, last.zone) == (first.timing.recurrence, first.zone)
    assert (middle.timing.catch_up, last.timing.catch_up) == ("all", "none")


@pytest.mark.parametrize(
    ("when", "after", "severity", "words"),
    [
        (None, "Nightly2", "error", "Did you mean /sitecore/system/Tasks/Schedules/Nightly?"),
        (None, "Twin", "error", "fits 2 schedules"),
        (None, "Step", "error", "cycle, so none of it can start: Step after Step."),
        (None, "Consumer", "error", "runs on arrival"),
        (None, ["Hourly", "Nightly"], "error", "`Schedule: daily at 02:00`"),
        (None, ["Hourly", "Also hourly"], "error", "not always due together"),
        ("daily at 01:00", "Nightly", "warning", "takes its run of the day before"),
        ("daily at 01:00", "By hand", "warning", "runs only by hand"),
    ],
)
def test_mistakes_are_named(site, when, after, severity, words):
    for name, rule in {
        "Nightly": "daily at 02:00",
        "Hourly": "1h",
        "Also hourly": "1h",
        "By hand": None,
    }.items():
        site.schedule(name, rule)
    site.schedule("a/Twin")
    site.schedule("b/Twin")
    site.schedule("Consumer", "on arrival", Work_item_type="mail")
    file = site.schedule("Step", when, After=after)
    site.schedule("Behind", None, After="Step")
    (problem,) = read(site).problems(NOW)
    assert (problem.file, problem.severity) == (file, severity)
    assert words in problem.message


def test_every_member_of_a_cycle_shows_it(site):
    for name, after in {"A": "C", "B": "A", "C": ["B", "D"], "D": "C", "Behind": "A"}.items():
        site.schedule(name, None, After=after)
    errors = {each.name: each.error and each.error.message for each in read(site).schedules.values()}
    assert errors["A"].endswith("A after C after B after A.")
    assert errors["D"].endswith("D after C after D.")
    assert errors["B"] and errors["C"] and not errors["Behind"]


def test_edits_give_what_a_first_reading_gives(site):
    rng, catalog, told = random.Random(1), read(site), {}

    def facts(schedules):
        return {
            key: (each.chain, each.timing.recurrence, bool(each.error)) for key, each in schedules.items()
        }

    for turn in range(80):
        after = {"After": rng.sample("ABCDE", rng.randint(1, 2))} if rng.random() < 0.6 else {}
        when = rng.choice([None, None, "@02:00", "1h"])
        file = site.schedule(rng.choice("ABCDE"), when, Edition="x" * turn, **after)
        if rng.random() < 0.15:
            file.unlink()
        changes = catalog.refresh([file])
        told = {key: each for key, each in told.items() if key not in changes.removed}
        told |= {each.key: each for each in changes.changed}
        assert facts(told) == facts(catalog.schedules) == facts(read(site).schedules), turn


def test_writing_last_run_concerns_no_step_behind(site):
    site.schedule("A")
    site.schedule("B", None, After="A")
    catalog = read(site)
    changes = catalog.refresh([site.schedule("A", Last_run="20260101T000000Z")])
    assert [each.name for each in changes.changed] == ["A"]
