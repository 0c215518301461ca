"""The worked answers kept beside the checkout."""

import csv
from itertools import islice

import pytest

from tasktree.planner import Situation, Timing, upcoming
from tasktree.recurrence import RecurrenceError, parse, parse_moment, parse_zone


def rows(file):
    with file.open(newline="") as lines:
        found = list(csv.DictReader(lines, delimiter="\t"))
    assert found
    return found


def test_every_worked_due_time(shared):
    for row in rows(shared / "cases/next.tsv"):
        zone = parse_zone(row["zone"])
        last_run = parse_moment(row["last_run"], zone) if row["last_run"] else None
        timing = Timing(parse(row["schedule"], zone), file_last_run=last_run)
        words = row["due_times"].split()
        starts = upcoming(timing, None, parse_moment(row["from"], zone), Situation(new_store=True))
        assert list(islice(starts, len(words))) == [parse_moment(w, zone) for w in words if w != "end"], row
        assert (timing.recurrence.interval is None) == (row["kind"] == "clock")


def test_every_time_that_quartz_expects(shared):
    for row in rows(shared / "cases/quartz.tsv"):
        zone = parse_zone(row["zone"])
        expected = [parse_moment(word, zone) for word in row["due_times"].split()]
        starts = upcoming(
            Timing(parse(row["schedule"], zone)), None, parse_moment(row["from"], zone), Situation()
        )
        assert list(islice(starts, len(expected))) == expected, (row["schedule"], row["from"])


def test_every_refused_string(shared):
    for row in rows(shared / "cases/refused.tsv"):
        named = row["the message names"].split(",")[0]
        expected = "missing" if "missing" in named else named.removeprefix("that it ")
        with pytest.raises(RecurrenceError, match=expected):
            parse(row["schedule"], parse_zone("UTC"))
