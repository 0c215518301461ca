import pytest

from tasktree.content.edit.items import ItemExistsError
from tasktree.content.tree import Tree

GUID = '"11111111-2222-3333-4444-555555555555"'


def test_a_child_cannot_take_the_name_of_a_serialized_item_in_another_folder(tmp_path):
    head = f"---\nID: {GUID}\nParent: {GUID}\nTemplate: {GUID}\nPath: /sitecore/content/Home\n"
    (tmp_path / "hashed.yml").write_text(head)
    tree = Tree("master", tmp_path)
    tree.refresh()
    with pytest.raises(ItemExistsError, match=r"hashed\.yml"):
        tree.get("/sitecore/content").add_child("home")
