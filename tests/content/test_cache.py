"""A tree read through its cache equals one read from its files."""

import os
import shutil
import time

import pytest

from tasktree.content import internals
from tasktree.content.disk import cache, files
from tasktree.content.tree import Tree
from tests.content.samples import dot_item, guid, write, yml

FILES = {
    "A.yaml": f"ID: {guid(1)}\nTemplate: T\n\nTags: [a, {{b: '5'}}]\nItems: null\nText: é",
    "B.yaml": "N: 1",
    "Broken.yaml": "N: [",
    "T/__Standard Values.yaml": "Keep: 1",
    "c.yml": yml("/sitecore/C", 2, {"N": "2"}, parent=7, template=8),
    "d.item": dot_item("/sitecore/D", 3, {"N": "3"}),
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Writes FILES and their cache. Gives a function that reads them, checks the result and names those parsed."""
    monkeypatch.setattr(cache, "FEWEST_FILES", 1)
    write(tmp_path / "tree", FILES)
    time.sleep(0.05)  # A file that has only just been written is not cached.
    first = Tree("master", tmp_path / "tree", cache_file=tmp_path / "cache")
    first.refresh()
    first.save_cache()
    parsed, load = [], files.load
    monkeypatch.setattr(
        files, "load", lambda file, *rest, **more: parsed.append(file.name) or load(file, *rest, **more)
    )

    def contents(**options):
        parsed.clear()
        tree = Tree("master", tmp_path / "tree", **options)
        tree.refresh()
        return [(item.path, item.file, internals.record(item)) for item in tree.walk()], tree.problems()

    def read(language="en"):
        assert contents(language=language) == contents(language=language, cache_file=tmp_path / "cache")
        return sorted(parsed)

    return read


def test_only_broken_files_are_parsed_again(read, tmp_path):
    assert read() == ["Broken.yaml"]
    assert (tmp_path / "cache").stat().st_mode & 0o007 == 0


def test_no_change_is_missed_though_sizes_and_times_are_kept(read, tmp_path):
    folder = tmp_path / "tree"
    before = (folder / "B.yaml").stat()
    (folder / "B.yaml").write_text("N: 2")
    os.utime(folder / "B.yaml", ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder / "new").write_text(FILES["d.item"].replace("\n3\n", "\n4\n"))
    shutil.copystat(folder / "d.item", folder / "new")
    (folder / "new").replace(folder / "d.item")
    (folder / "c.yml").unlink()
    (folder / "E.yaml").write_text("N: 5")
    assert read() == ["B.yaml", "Broken.yaml", "E.yaml", "d.item"]


def test_a_deploy_or_another_language_reads_everything(read, tmp_path):
    assert len(read(language="da")) == len(FILES)
    (tmp_path / "tree").rename(tmp_path / "old")
    shutil.copytree(tmp_path / "old", tmp_path / "tree")
    assert len(read()) == len(FILES)


def test_a_damaged_or_foreign_cache_is_passed_over(read, tmp_path):
    good = (tmp_path / "cache").read_bytes()
    foreign = b"\x92\x01\x02"
    for data in b"", good[:-9], good.replace(b"Keep", b"Kept"), cache._checksum(foreign, "en") + foreign:
        (tmp_path / "cache").write_bytes(data)
        assert len(read()) == len(FILES)
