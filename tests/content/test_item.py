import json
import subprocess
import sys

import pytest

from tasktree.content import internals
from tasktree.content.item import Item
from tasktree.content.selection import check_items, locate, select
from tasktree.content.tree import Tree
from tasktree.content.view import View
from tasktree.errors import TasktreeError
from tests.content.samples import guid, paths, tree_of, write, yml

FILES = {"A.yaml": f"ID: {guid(1)}\nLast run: x\nL: [a]", "F/B.yaml": "V: a|b", "F/Bob's [old].yaml": ""}


def test_fields(tmp_path):
    item = tree_of(tmp_path, FILES).get("/A")
    assert (item["last_run"], item["No"], item.get("No"), item.get("No", 1)) == ("x", "", None, 1)
    assert ("LASTRUN" in item, "No" in item, internals.line(item, "lastrun")) == (True, False, 2)
    item["L"].append("b")
    item.fields["L"].append("b")
    assert item["L"] == ["a"]


def test_the_digest_ignores_place_order_and_last_run():
    digest = internals.digest(Item.from_dict({"A": 1, "B": 2}))
    assert digest == internals.digest(Item.from_dict({"B": 2, "Last run": "x", "A": 1}, "/other"))
    assert digest != internals.digest(Item.from_dict({"A": 1, "B": 3}))


def test_a_free_standing_item():
    item = Item.from_dict({"Count": 1, "On": True}, "/content/Home")
    child = item.add_child("Kid", Title="x")
    item.update(count=2)
    assert (item.fields, item.children, child.parent) == ({"Count": "2", "On": "true"}, [child], item)
    assert child.path == "/sitecore/content/Home/Kid"


def test_changes_reach_the_file_the_item_and_the_tree(tmp_path):
    tree = tree_of(tmp_path, FILES)
    item = tree.get("/F")
    item.update({"Title": "new"})
    child = item.add_child("C", name="n")
    assert item["Title"] == tree_of(tmp_path, {}).get("/F")["Title"] == "new"
    assert (child["name"], child in item.children) == ("n", True)
    assert paths(tree.refresh().changed) == ["/F", "/F/C"]
    assert not internals.changed_on_disk(item)
    write(tmp_path, {"F.yaml": "Title: old\n"})
    assert internals.changed_on_disk(item)


def test_an_overlay_is_never_written(tmp_path):
    write(tmp_path / "o", {"A.yaml": ""})
    item = tree_of(tmp_path / "m", {"B.yaml": ""}, overlays=[tmp_path / "o"]).get("/A")
    with pytest.raises(TasktreeError, match="belongs to a feature"):
        item.update(V="1")
    assert item.add_child("C", V="1").file == tmp_path / "m/A/C.yaml"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("", []),
        (f" /f/b | {guid(1).lower()}\n/sitecore/A|", ["/F/B", "/A"]),
        (["/F/Bob's [old]", "/F"], ["/F/Bob's [old]", "/F"]),
        ("/F/*[@V='a|b'] | /A", ["/F/B", "/A"]),
        ("/F/*[1] | ../*[1]", ["/A", "/F/B"]),
        ("query:/Missing", []),
        (".", ["/A"]),
    ],
)
def test_selection(tmp_path, value, expected):
    tree = tree_of(tmp_path, FILES)
    check_items(value)
    assert paths(select(tree, value, tree.get("/A"))) == expected


@pytest.mark.parametrize(
    ("value", "words"),
    [("/F/* | /Gone", "no item /Gone"), ("/F/Bb", "did you mean /sitecore/F/B"), ("/Bad", "Bad.yaml:1")],
)
def test_a_missing_or_broken_item_fails(tmp_path, value, words):
    with pytest.raises(TasktreeError, match=words):
        select(tree_of(tmp_path, FILES | {"Bad.yaml": "V: @"}), value, None)


@pytest.mark.parametrize("value", [{"a": "b"}, [["a"]], "/a/*[", "{123}"])
def test_bad_items_values(value):
    with pytest.raises(TasktreeError):
        check_items(value)


def test_a_view_scans_only_when_it_must(tmp_path, monkeypatch):
    class Special(Item):
        pass

    tree = tree_of(tmp_path, FILES | {"x.yml": yml("/S", 2, {"V": "own"})})
    view, value = View("master", tmp_path), f"{guid(2)}|/F|/F/B"
    hints = json.loads(json.dumps(locate(tree, value)))
    write(tmp_path, {"F/B.yaml": "V: fresh"})
    with monkeypatch.context() as patch:
        patch.setattr(Tree, "refresh", None)
        item = view.restore(json.loads(json.dumps(internals.snapshot(tree.get("/A")))), Special)
        assert (type(item), item) == (Special, tree.get("/A"))
        assert [each["V"] for each in view.select(value, item, hints)] == ["own", "", "fresh"]
    item.add_child("Kid", V="1")  # It must: a serialized namesake may lie in any folder.
    assert paths(item.children) == ["/A/Kid"]
    write(tmp_path, {"x.yml": yml("/Other", 3), "y.yml": yml("/Moved", 2)})
    view.expire()
    assert paths(view.select(value, item, hints)) == ["/Moved", "/F", "/F/B"]


def test_a_view_imports_nothing_heavy():
    code = "import sys, tasktree.content.view; print({'yaml', 'lark', 'watchdog'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_an_item_shows_only_its_documented_members():
    assert {name for name in dir(Item) if not name.startswith("_")} == {
        *("name", "path", "database", "file", "id", "template", "template_name", "parent", "children"),
        *("fields", "get", "update", "add_child", "from_dict"),
    }
