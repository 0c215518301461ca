"""What each of a method's parameters gets. `tasktree.testing` binds them as a job does."""

import enum
import functools
import json
import sys
from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import pytest

from tasktree import TasktreeError
from tasktree.protocol.specs import ScheduleSpec
from tasktree.tasks.parameters import parse_overrides
from tasktree.testing import call, consume, item, run
from tasktree.worker import loading
from tasktree.worker.binding import Call

PAGE = item("/content/Home")


class Colour(enum.Enum):
    DARK_RED = "r"


def test_defaults_are_kept_and_names_decide():
    def purge(dry_run=True, *, schedule, items=None):
        return dry_run, schedule.name, items

    assert run(purge, [PAGE]).result == (True, "Test", [PAGE])
    assert run(purge, parameters={"DryRun": "no", "items": [1]}).result == (False, "Test", [1])


def test_other_names_are_filled_by_position_only_without_parameters():
    def old(pages, cmd, days=3):
        return pages, cmd.name, days

    assert run(old, [PAGE]).result == ([PAGE], "Test", 3)
    assert len(run(lambda *given: given).result) == 3
    with pytest.raises(TasktreeError, match="needs a value for pages"):
        run(old, parameters={"days": 1})


def test_a_decorator_without_wraps_does_not_cost_a_function_its_defaults():
    def logged(function):
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)

        return wrapper

    class Old:
        @logged
        def execute(self, pages, cmd, task, days=3):
            return pages, days

    assert run(logged(logged(lambda days=14, limit=200, delete=False: delete)), [PAGE]).result is False
    assert run(logged(lambda pages, days=14: (pages, days)), [PAGE]).result == ([PAGE], 14)
    assert run(Old, [PAGE]).result == ([PAGE], 3)

    def count(start=0):
        return start

    assert run(lambda *given: count() + len(given)).result == 3  # It holds a function, but is no wrapper.


def test_layers_are_laid_over_each_other():
    def take(a, b=0, /, c=0, *more, d=0, **named):
        return a, b, c, more, d, named

    done = run(
        take, command={"Parameters": [1, 2, 3, 4]}, schedule={"Parameters": [5]}, parameters={"c": 6, "e": 7}
    )
    assert done.result == (5, 2, 6, (4,), 0, {"e": 7})
    assert run(take, parameters={"a": 1, "d": 2}).result == (1, 0, 0, (), 2, {})


def test_a_consumers_first_parameter_gets_the_work_item_unless_one_is_named_so():
    assert consume(lambda job=None, size=1: (job.payload, size), ["a"], parameters=[2]).result == [("a", 2)]
    assert consume(lambda size, work_item: (size, work_item.payload), ["a"], parameters=[2]).result == [
        (2, "a")
    ]
    assert consume(lambda a, b, c: (a.payload, b.name, c.name), [1]).result == [(1, "Test", "Test")]


def test_a_one_off_jobs_parameters_are_never_converted():
    def take(days: int, schedule=None):
        return days, schedule

    assert call(take, {"days": "7"}).result == ["7", None]


def test_a_decorated_function_and_a_method_of_a_class_can_be_the_type():
    @functools.cache
    def cached(days=1):
        return days

    assert run(cached, parameters={"days": "2"}).result == 2
    assert run("json.JSONEncoder.encode", parameters=[[1]]).result == "[1]"


@pytest.mark.parametrize(
    ("annotation", "given", "expected"),
    [
        (int, "09", 9),
        (int, "0o644", 0o644),
        (float, 1, 1.0),
        (str, 1.5, "1.5"),
        (str, None, "null"),
        (bool, "off", False),
        (int | None, None, None),
        (int | str, "7", "7"),
        (int | float, "1.10", 1.1),
        (Annotated[Path, "x"], "a/b", Path("a/b")),
        (Decimal, "1.10", Decimal("1.10")),
        (date, "2027-01-31", date(2027, 1, 31)),
        (timedelta, "7d", timedelta(days=7)),
        (Colour, "DarkRed", Colour.DARK_RED),
        (Literal[1, "a"], "1", 1),
        (Sequence[str], [1, True], ["1", "true"]),
        (list[int], "3", [3]),
        (tuple[int, str], ["1", 2], (1, "2")),
        (dict[str, set[int]], {"a": ["1"]}, {"a": {1}}),
        ("Optional[list[Path]]", ["a"], [Path("a")]),
        ("NotImportedHere | None", 7, 7),
    ],
)
def test_values_follow_the_annotation(annotation, given, expected):
    def take(value):
        return value

    take.__annotations__["value"] = annotation
    assert repr(run(take, parameters={"value": given}).result) == repr(expected)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"days": 1.5}, "days: cannot use '1.5'; write a whole number"),
        ({"days": True}, "write a whole number"),
        ({"delete": ""}, "write true or false"),
        ({"dayz": 1}, "did you mean days"),
        ([1, True, 3], "takes 2 by position, but the list has 3"),
    ],
)
def test_what_does_not_fit_is_refused(parameters, words):
    with pytest.raises(TasktreeError, match=words):
        run(lambda days=14, delete=False: None, parameters=parameters)


def test_an_annotation_imported_only_for_type_checking_does_not_fail_the_job():
    lazily = "" if sys.version_info >= (3, 14) else "from __future__ import annotations\n"
    names = {}
    exec(f"{lazily}def take(items: list[Item], to: Path, days: int) -> Report: return to, days", names)
    assert run(names["take"], parameters={"to": "a", "days": "07"}).result == (Path("a"), 7)


def test_overrides_lie_on_top_and_leave_the_filling_by_position():
    def old(pages, days=1, ids=None, code=None, note=None):
        return pages, days, ids, code, note

    overrides = parse_overrides(["days=7", "ids=[1, '2', null]", 'code="5"', "note=a=b: c"])
    spec = ScheduleSpec(type="old", database="master", zone="UTC", schedule={}, command={})
    call = Call.from_spec(spec, {}, json.dumps(overrides))
    prepared = loading.prepare(call, functools.partial(loading.find_method, old))
    assert prepared(items=[PAGE]) == ([PAGE], 7, [1, "2", None], "5", "a=b: c")
    for wrong in ("days", "=1", "ids=[1"):
        with pytest.raises(TasktreeError, match="write "):
            parse_overrides([wrong])
