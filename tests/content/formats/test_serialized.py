import io
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasktree.content.formats import format_of, read_record
from tests.content.samples import dot_item, guid, item_fields, yml, yml_fields

WRITERS = {"A.yml": yml, "A.item": dot_item}
each_format = pytest.mark.parametrize("name", WRITERS)


def read(name, text, language="en"):
    return read_record(io.BytesIO(text if isinstance(text, bytes) else text.encode()), Path(name), language)


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("A.yml", yml("/a", 1), "yml"),
        ("A.YML", f"---\nID: {guid(1)}\nTemplate: Page\nPath: /tmp", "handwritten"),
        ("A.yml", "---\nRole: admin", "handwritten"),
        ("A.item", dot_item("/a", 1), "item"),
        ("A.yml", "\ufeff---\r\nRole: |\r\n  sitecore\\Author\r\n", None),
        ("A.yml", "---\nUserName: sitecore\\bob\nEmail: x", None),
        ("A.module.json", "{}", None),
    ],
    ids=range(7),
)
def test_the_opening_tells_the_format(name, text, kind):
    assert format_of(text.encode(), Path(name)) == kind


@each_format
def test_the_header_and_the_lines(name):
    text = WRITERS[name]("/sitecore/a b", 1, {"T": "unique"}, template=2)
    record = read(name, text)
    assert (record.path, record.id, record.template) == ("/sitecore/a b", guid(1), guid(2))
    assert (record.database, record.serialized) == ("master", True)
    assert text.split("\n")[record.lines["T"] - 1].endswith("unique")


TEXT = st.lists(st.sampled_from([*'*#@{}:|-" \n\té\u2028', "&amp;", "010", "Value: ", "----field----"])).map(
    "".join
)


@each_format
@given(st.lists(TEXT, max_size=4), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["utf-8", "utf-16-le"]))
def test_values_are_literal(name, values, end, encoding):
    fields = {f"F{number}": value for number, value in enumerate(values)}
    record = read(name, WRITERS[name]("/a", 1, fields).replace("\n", end).encode(encoding))
    assert (record.fields, record.problems) == (fields, ())


@each_format
@given(st.integers(0, 400), st.integers(0, 40), st.binary(max_size=8))
def test_damage_gives_an_item_or_a_problem(name, at, cut, noise):
    data = WRITERS[name]("/a", 1, {"A": "x\ny", "B": "z"}).encode()
    record = read(name, data[:at] + noise + data[at + cut :])
    assert record is None or record.problems or record.path or not record.serialized


def test_yml_takes_the_language_and_its_highest_version():
    text = yml("/a", 1, {"S": "shared"}) + "Languages:\n"
    for language in ("da", "EN", "ja"):
        text += f"- Language: {language}\n  Fields:\n{yml_fields({'U': language}, '  ')}  Versions:\n"
        for version in (2, 10, 9):
            text += f"  - Version: {version}\n    Fields:\n{yml_fields({f'V{version}': language}, '    ')}"
    assert read("A.yml", text).fields == {"S": "shared", "U": "EN", "V10": "EN"}
    assert read("A.yml", text, "de").fields == {"S": "shared"}


def test_item_takes_the_language_and_its_highest_version():
    text = dot_item("/a", 1, {"S": "shared"})
    for language, version in (("en", 10), ("da", 11), ("en", 9)):
        text += f"----version----\nlanguage: {language}\nversion: {version}\n\n"
        text += item_fields({language: "v" * version})
    assert read("A.item", text).fields == {"S": "shared", "en": "v" * 10}


def test_a_field_without_a_hint_is_named_by_its_id():
    text = (
        yml("/a", 1) + f'- ID: "50be51f8-746d-4dc2-9c3b-b14abc5ce9b7"\n  Value: 5m\n- ID: {guid(7)}\n  Value:'
    )
    assert read("A.yml", text).fields == {"Schedule": "5m", guid(7): ""}


def test_a_block_survives_an_editor_that_trims_lines():
    assert read("A.yml", yml("/a", 1, {"T": "a\n\n- b"}).replace("    \n", "\n") + "\n").fields == {
        "T": "a\n\n- b"
    }


@each_format
def test_damage_is_named(name):
    text = WRITERS[name]("/a", 1, {"T": "caf?"})
    assert "merge conflict" in read(name, text + "<<<<<<< HEAD\n").problems[0].message
    assert "UTF-8" in read(name, text.encode().replace(b"?", b"\xe9")).problems[0].message


@each_format
@pytest.mark.parametrize("blob", ["A" * 8_000_000, ("A" * 399 + "\n") * 20_000], ids=["line", "block"])
def test_a_blob_in_a_zip_file_is_never_held(name, blob):
    archive = zipfile.ZipFile(io.BytesIO(), "w")
    archive.writestr(name, WRITERS[name]("/a", 1, {"Blob": blob, "Long": "x" * 100_000}))
    read(name, WRITERS[name]("/a", 1))
    tracemalloc.start()
    with archive.open(name) as stream:
        record = read_record(stream, Path(name))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert record.fields == {"Long": "x" * 100_000}
    assert peak < 2_000_000
