import os

import pytest

from tasktree.content.edit.items import ItemExistsError
from tasktree.content.tree import Tree
from tests.content.samples import tree_of

GUID = '"11111111-2222-3333-4444-555555555555"'


def test_a_child_cannot_take_the_name_of_a_serialized_item_in_another_folder(tmp_path):
    head = f"---\nID: {GUID}\nParent: {GUID}\nTemplate: {GUID}\nPath: /sitecore/content/Home\n"
    (tmp_path / "hashed.yml").write_text(head)
    tree = Tree("master", tmp_path)
    tree.refresh()
    with pytest.raises(ItemExistsError, match=r"hashed\.yml"):
        tree.get("/sitecore/content").add_child("home")


def test_adding_children_lists_their_folder_only_after_another_has_changed_it(tmp_path, monkeypatch):
    parent = tree_of(tmp_path, {"List/First.yaml": ""}).get("/List")
    parent.add_child("Second")
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda folder: listed.append(folder) or listdir(folder))
    for number in range(20):
        parent.add_child(f"New {number}")
        with pytest.raises(ItemExistsError):
            parent.add_child(f"NEW {number}")
    assert tmp_path / "List" not in listed
    parent.add_child("Last")
    (tmp_path / "List/by hand.yml").touch()
    with pytest.raises(ItemExistsError):
        parent.add_child("By Hand")
