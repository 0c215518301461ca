"""Logs, messages and the forecast's axis, as the pages draw them."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tasktree.admin import chain_drawing
from tasktree.admin.pages import jobs
from tasktree.admin.pages.forecast import PeriodChoice, ticks
from tasktree.admin.rendering import for_pages
from tasktree.site.runs.jobs import LogPart


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (b"10%\r55%\r100%\ndone\r\n", "100%\ndone\n"),
        (b"a long line\rshort\n", "shortg line\n"),
        (b"a long line\r\x1b[Kshort\r\n\x1b[32mgreen\x1b[0m\r", "short\ngreen"),
        (b"old\r\x1b[2Knew\x08\x08ow", "now"),
        (b"bell\x07 \xff \xc3\xb8", "bell\\x07 \ufffd \xf8"),
    ],
)
def test_a_log_is_drawn_as_a_terminal_would_however_it_arrives(written, shown):
    assert jobs.log_text(LogPart(written, len(written), True)).text == shown
    text, position = "", 0
    for end in range(len(written) + 1):
        part = jobs.log_text(LogPart(written[position:end], end, False))
        text, position = text + part.text, part.position
    assert text + part.open_line == shown


def test_a_long_open_line_is_not_read_again_at_every_poll():
    bar = b"".join(b"\r%6d done" % number for number in range(20_000))
    assert jobs.log_text(LogPart(bar, len(bar), False))[:3] == ("", " 19999 done", len(bar) - 12)
    dots = b"." * 100_000 + b"\xc3"
    assert jobs.log_text(LogPart(dots, len(dots), False))[:3] == ("." * 100_000, "", 100_000)


def test_messages_name_buttons_and_pages_for_what_the_pages_can_do():
    assert for_pages("It is off; `tasktree enable X` turns it on. `tasktree list` shows all.") == (
        "It is off; the Enable button turns it on. The Schedules page shows all."
    )
    assert for_pages("Start one with `tasktree agent`.") == "Start one with `tasktree agent`."


@pytest.mark.parametrize("zone", ["Asia/Kathmandu", "Europe/Oslo"])
def test_ticks_are_on_round_local_hours_also_when_the_clocks_change(zone):
    start = datetime(2027, 3, 27, 13, 37, 11, tzinfo=ZoneInfo(zone)).timestamp()
    found = ticks(start, PeriodChoice(86400, 4 * 3600), ZoneInfo(zone))
    assert [label for _, label in found] == ["16:00", "20:00", "00:00", "04:00", "08:00", "12:00"]


def test_a_chain_is_drawn_with_no_line_through_anothers_dot():
    rows = chain_drawing.lines({"a": [], "b": [], "c": ["a", "b"], "d": ["a"], "e": ["c", "d"]})
    assert [(row.dot, row.joining, row.to_below) for row in rows] == [
        (0, [], [0]),
        (1, [], [0, 1]),
        (1, [0, 1], [0, 1]),
        (0, [0], [0, 1]),
        (0, [0, 1], []),
    ]
    assert [row.joining for row in chain_drawing.lines({"a": ["b"], "b": ["a"]})] == [[], [0]]
