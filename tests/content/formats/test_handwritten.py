from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tasktree.content.formats.handwritten import read_document, read_handwritten
from tasktree.errors import ProblemsError
from tests.content.samples import guid

FILE = Path("A.yaml")


def read(text):
    return read_document(text.encode(), FILE).value


def problems(text):
    with pytest.raises(ProblemsError) as caught:
        read_document(text if isinstance(text, bytes) else text.encode(), FILE)
    return [(problem.line, problem.message) for problem in caught.value.problems]


@pytest.mark.parametrize("text", ["010", "00:05:00", "no", "2019-09-03", "1e3", "None", "0x1F", "="])
def test_scalars_are_text_as_typed(text):
    assert read(f"A: {text}") == {"A": text}


def test_an_item_keeps_a_bare_null_as_typed():
    record = read_handwritten(b"A: &x null\nB: ~\nC: 'null'\nD: [~, {e: null}]\nF: *x\n", FILE)
    assert record.fields == {"A": "null", "B": "~", "C": "null", "D": ["~", {"e": "null"}], "F": "null"}
    assert [record.setting(name) for name in "abcf"] == ["", "", "null", ""]
    assert yaml.safe_load(yaml.safe_dump(record.fields)) == record.fields


@pytest.mark.parametrize("text", [">5", "|2", ">-5", ">5 # few"])
def test_a_block_sign_with_a_digit_is_not_read_as_empty(text):
    [(line, message)] = problems(f"A: b\nX: {text}\nC: d\n")
    assert line == 2 and f'"{text.split()[0]}"' in message


def test_real_blocks_are_read():
    assert read("A: |2\n   b\nC: | # none >5\nD: e") == {"A": " b\n", "C": "", "D": "e"}


def test_nothing_is_empty():
    assert read("A:\nB: ~\nC: null\nD: 'null'") == {"A": "", "B": "", "C": "", "D": "null"}
    assert read("") == read("# Nothing\n") == read("---\n") == {}
    assert read("---\nA: b\n---\n") == {"A": "b"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_encodings_and_line_ends(encoding, end):
    document = read_document(f"Title : Café 東京  {end}L:{end}- a{end}".encode(encoding), FILE)
    assert document.value == {"Title": "Café 東京", "L": ["a"]}
    assert document.lines == {("Title",): 1, ("L",): 2, ("L", 0): 3}
    assert problems(f"A: é{end}B: @x{end}".encode(encoding))[0][0] == 2


def test_a_bare_guid_is_text():
    one = guid(1)
    assert read(f"A: {one}\nB: [{one}]\nC:\n- {one}") == {"A": one, "B": [one], "C": [one]}


def test_anchors_and_merges():
    text = "D: &d {a: 1, b: [2]}\nE: {<<: [*d, {a: 0, c: 3}], b: 4}\n<<: {last_run: x, Z: *d}\nLast run: y"
    document = read_document(text.encode(), FILE)
    assert document.value["E"] == {"a": "1", "b": "4", "c": "3"}
    assert list(document.value) == ["D", "E", "Last run", "Z"]
    assert document.lines["Z", "b", 0] == 3


def test_every_field_given_twice_is_reported():
    found = problems("Last run:\nlast_run: x\nP: {a: 1, a: 2, a_: 3}")
    assert [line for line, _ in found] == [2, 3]
    assert "last_run is given twice, here and on line 1" in found[0][1]


@pytest.mark.parametrize(
    ("typed", "right"),
    [
        ("Schedule: ||127|00:05:00", 'Schedule: "||127|00:05:00"'),
        ("Schedule: |20300101|127|5m", 'Schedule: "|20300101|127|5m"'),
        ("Schedule: */5 * * * *", 'Schedule: "*/5 * * * *"'),
        ("Schedule: * * * * * # often", 'Schedule: "* * * * *" # often'),
        ("Schedule: @daily", 'Schedule: "@daily"'),
        ("Schedule:@daily", 'Schedule: "@daily"'),
        ("Schedule:00:05:00", "Schedule: 00:05:00"),
        ("Command:/system/X", "Command: /system/X"),
        ("Schedule = 5m", "Schedule: 5m"),
        ("\tSchedule: 5m", "Schedule: 5m"),
        ("\xa0\xa0Schedule: 5m", "Schedule: 5m"),
        ("Schedule:\xa05m", "Schedule: 5m"),
        ("  Schedule: 5m", "Schedule: 5m"),
        ("Title: Note: this", 'Title: "Note: this"'),
        ("Title: !urgent", 'Title: "!urgent"'),
        ("Title: *urgent", 'Title: "*urgent"'),
        ("Title: [Ops] backup", 'Title: "[Ops] backup"'),
        ('Title: "unclosed', 'Title: "unclosed"'),
        ("Title: 'It's late'", 'Title: "It\'s late"'),
        ('Folder: "C:\\Users\\me"', "Folder: 'C:\\Users\\me'"),
        (f"Items: {guid(1)}|{guid(2)}", f'Items: "{guid(1)}|{guid(2)}"'),
    ],
)
@pytest.mark.parametrize("after", ["", "\n", "\n\nZ: z\n"])
def test_a_slip_is_shown_as_it_should_be_typed(typed, right, after):
    [(line, message)] = problems(f"A: a\n{typed}{after}")
    assert (line, message.partition("write it as: ")[2]) == (2, right)
    assert len(read(f"A: a\n{right}")) == 2


def test_all_slips_at_once_but_none_from_inside_a_block():
    found = problems("A: @x\nB: |\n  C: @y\nP:\n\tk: v\nL:\n  - *.txt\n")
    assert [(line, message.partition("as: ")[2]) for line, message in found] == [
        (1, 'A: "@x"'),
        (5, "  k: v"),
        (7, '  - "*.txt"'),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("- a", "Name: value"),
        ("A: a\n---\nB: b", "one map"),
        ("A: a\n<<<<<<< HEAD\nB: b\n=======\nB: c\n>>>>>>> x\n", "merge conflict"),
        ("A: café".encode("cp1252"), "UTF-8"),
        ("A: !!python/name:os.getcwd", "Python tags"),
        ("A: &a [*a]", "anchor"),
        ("A: " + "x" * (1 << 20), "1 MiB"),
        ("A: " + "[" * 500_000, "64 levels"),
        ("A: &a " + "[" * 63 + "]" * 63 + "\nB: [*a]", "64 levels"),
        ("A: [" + "a," * 100_000 + "]", "100,000 nodes"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n},*a{n},*a{n}]\n" for n in range(40)), "100,000"),
        ("A: &a " + "x" * 500_000 + "\nB: [" + "*a," * 1000 + "]", "16 MiB"),
    ],
    ids=lambda value: ascii(value[:14]),
)
def test_refusals_name_their_cause(text, words):
    assert words in problems(text)[0][1]


def test_what_is_at_a_limit_is_read():
    assert "A" in read("A: " + "[" * 63 + "]" * 63)
    assert len(read("A: " + "x" * ((1 << 20) - 3))["A"]) == (1 << 20) - 3


def test_a_broken_file_keeps_its_identity():
    record = read_handwritten(f"ID: '{guid(1)}'\nSchedule: @daily # x\n".encode("utf-16"), FILE)
    assert (record.id, record.fields["Schedule"], record.readable) == (guid(1), "@daily", False)


NAMES = st.text("abcé東", min_size=1, max_size=4)
VALUES = st.recursive(
    st.text(st.characters(codec="utf-8")),
    lambda inner: st.lists(inner) | st.dictionaries(NAMES, inner),
    max_leaves=8,
)


@given(st.dictionaries(NAMES, VALUES, max_size=4), st.booleans())
@pytest.mark.slow
def test_reads_what_yaml_writes(value, flow):
    assert read(yaml.safe_dump(value, default_flow_style=flow)) == value


PIECES = [*"\n\t:-[]{},'\"#|>@%?\\\r\x00é", " ", "A: ", "\n  ", "&a ", "*a", "<<: ", "!t ", "---\n", "b"]


@given(st.binary() | st.lists(st.sampled_from(PIECES)).map(lambda pieces: "".join(pieces).encode()))
def test_any_bytes_give_fields_or_a_problem(data):
    record = read_handwritten(data, FILE)
    assert record.readable or record.problems
    assert record.lines.keys() == record.fields.keys()
