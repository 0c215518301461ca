"""The shortcut for simple files never disagrees with the YAML parser."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tasktree.content.formats.flat import read_flat
from tasktree.content.formats.handwritten import read_handwritten

FILE = Path("A.yaml")

names = st.sampled_from(
    ["A", "a", "Last run", "last_run", "ID", "Template", "null", "1", "B-", " C", "D ", "<<"]
)
pieces = st.sampled_from([*"a1/ :#'\"\\|>~*&!%@`,[]{}?-\t\r", "null", "b c", "---", "\x85", "\x7f"])
values = st.lists(pieces, max_size=4).map("".join)
shapes = st.sampled_from(
    ["{}: {}", "{}: a{}", "{}:{}", "{}:  '{}' ", '{}: "{}"', "# {}{}", " #{}{}", "", " "]
)
lines = st.builds(str.format, shapes, names, values)


@settings(max_examples=1000)
@given(st.lists(lines, max_size=3), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans())
def test_what_it_accepts_is_read_as_the_parser_reads_it(lines, line_end, closed):
    data = (line_end.join(lines) + line_end * closed).encode()
    assert read_flat(data, FILE) in (None, read_handwritten(data, FILE))


def test_an_ordinary_schedule_is_accepted():
    data = b"# Nightly\r\nCommand: /a/b\r\n\r\nSchedule: 20190903|99990101|127|00:05:00 \r\nItems:\r\nA: '@02:00'"
    record = read_flat(data, FILE)
    assert record == read_handwritten(data, FILE)
    assert record.lines == {"Command": 2, "Schedule": 4, "Items": 5, "A": 6}


@pytest.mark.parametrize(
    "text",
    ["A: 1\nA: 1", "A b: 1\na_b: 2", "A: null", "A: b: c", "A: b # c", "A: b\n c", "A: 'it''s'", "A:\n- b"],
)
def test_the_rest_is_left_to_the_parser(text):
    assert read_flat(text.encode(), FILE) is None
