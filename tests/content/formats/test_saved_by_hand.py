"""Files that Sitecore wrote read the same after a person's editor has been over them."""

import io
from pathlib import Path

import pytest

from tasktree.content.formats import read_record
from tests.content.samples import dot_item, guid, yml

YML = yml("/sitecore/content/A", 1, {"Keep": 'say "1"'}, template=2).removeprefix("\ufeff")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yml", "# A licence.\n\n" * 100 + YML.replace("\nParent", "\n# A note.\nParent")),
        ("a.yml", YML.replace("\n", "\r")),
        ("a.yml", YML.replace("\n", "  \n")),
        ("a.yml", YML.replace('"\n', '"  # checked\n', 3)),
        ("a.item", dot_item("/sitecore/content/A", 1, {"Keep": 'say "1"'}, template=2).replace("\n", " \n")),
    ],
    ids=["comment lines", "carriage returns", "trailing spaces", "comments in the header", "spaces in .item"],
)
def test_the_item_is_the_same(name, text):
    record = read_record(io.BytesIO(text.encode()), Path(name))
    assert (record.path, record.id, record.template) == ("/sitecore/content/A", guid(1), guid(2))
    assert (record.fields, record.problems) == ({"Keep": 'say "1"'}, ())
