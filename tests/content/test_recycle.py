import errno
import os
from pathlib import Path

import pytest

from tasktree.content.edit.recycle import RecycleBin
from tasktree.content.tree import Tree
from tasktree.errors import TasktreeError

TEXT = "# mine\nCommand: A\n"


@pytest.fixture
def item(tmp_path):
    (tmp_path / "content/Old").mkdir(parents=True)
    (tmp_path / "content/Old.yaml").write_text(TEXT)
    (tmp_path / "content/Old.yaml").chmod(0o640)
    (tmp_path / "content/Old/Child.yaml").write_text("A: 1\n")
    tree = Tree("master", tmp_path / "content")
    tree.refresh()
    return tree.get("/Old")


@pytest.fixture(params=["same file system", "another"])
def recycle_bin(request, tmp_path, monkeypatch):
    def within_one(real):
        def move(source, target, **options):
            if Path(source).is_relative_to(tmp_path / "bin") != Path(target).is_relative_to(tmp_path / "bin"):
                raise OSError(errno.EXDEV, "Invalid cross-device link")
            real(source, target, **options)

        return move

    if request.param == "another":
        monkeypatch.setattr(os, "rename", within_one(os.rename))
        monkeypatch.setattr(os, "link", within_one(os.link))
    return RecycleBin(tmp_path / "bin")


def test_a_file_goes_and_comes_back_as_it_was_while_its_children_stay(item, recycle_bin):
    assert recycle_bin.entries() == []
    entry = recycle_bin.put(item)
    assert (entry.path, entry.database, entry.file) == ("/sitecore/Old", "master", item.file)
    assert recycle_bin.entries() == [entry]
    assert sorted(path.name for path in item.file.parent.rglob("*")) == ["Child.yaml", "Old"]
    assert recycle_bin.put(item) is None
    recycle_bin.restore(entry)
    assert (item.file.read_text(), item.file.stat().st_mode & 0o777) == (TEXT, 0o640)
    assert os.listdir(recycle_bin.folder) == []


@pytest.mark.parametrize("name", ["Old.yaml", "old.yml"])
def test_restoring_overwrites_nothing(item, recycle_bin, name):
    entry = recycle_bin.put(item)
    item.file.with_name(name).write_text("New: 1\n")
    with pytest.raises(TasktreeError, match=f"{name} exists"):
        recycle_bin.restore(entry)
    assert (item.file.with_name(name).read_text(), recycle_bin.entries()) == ("New: 1\n", [entry])


def test_a_file_that_changed_or_is_open_for_saving_stays(item, recycle_bin):
    with item.file.open("a"):
        assert recycle_bin.put(item) is None
    item.file.write_text("Command: B\n")
    assert recycle_bin.put(item) is None
    assert (item.file.read_text(), recycle_bin.entries()) == ("Command: B\n", [])


@pytest.mark.parametrize("save", ["in place", "by rename", "still open"])
def test_a_save_in_the_last_instant_is_kept(item, recycle_bin, monkeypatch, save):
    rename, editors = os.rename, []

    def save_then_rename(source, target):
        if not editors:
            name = f"{source}.new" if save == "by rename" else source
            editors.append(os.fdopen(os.open(name, os.O_WRONLY | os.O_CREAT), "w"))
            if save != "still open":
                editors[0].write("Command: B # edited\n")
                editors[0].close()
            if save == "by rename":
                os.replace(f"{source}.new", source)
        rename(source, target)

    monkeypatch.setattr(os, "rename", save_then_rename)
    assert recycle_bin.put(item) is None
    if save == "still open":
        editors[0].write("Command: B # edited\n")
        editors[0].close()
    assert (item.file.read_text(), recycle_bin.entries()) == ("Command: B # edited\n", [])
    assert sorted(os.listdir(item.file.parent)) == ["Old", "Old.yaml"]
