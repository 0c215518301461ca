import functools
import json
import os
import shutil
import sys
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tasktree.content import internals
from tasktree.content.disk import files
from tasktree.content.tree import Tree
from tasktree.host import clock
from tests.content.samples import dot_item, guid, paths, tree_of, write, yml


def messages(tree):
    return "\n".join(map(str, tree.problems()))


def test_files_and_folders_are_items_in_order(tmp_path):
    tree = tree_of(
        tmp_path, {"A/b.yaml": "", "A/Café 1.2.YML": "", "A/z.yaml": "__Sortorder: -1", "E/.keep": ""}
    )
    assert paths(tree.walk()) == ["", "/A", "/A/z", "/A/b", "/A/Café 1.2", "/E"]
    assert tree.get("/a/CAFE\u0301 1.2").parent is tree.get("/sitecore/A")
    assert tree.root.parent is tree.get("") is tree.get("/nothing") is None


def test_threads_may_be_the_first_to_ask_for_relatives_together(tmp_path, request):
    request.addfinalizer(functools.partial(sys.setswitchinterval, sys.getswitchinterval()))
    names = [f"F{number // 100}/I{number}.yaml" for number in range(800)]
    tree = tree_of(tmp_path, dict.fromkeys([*names, *(f"F{number}.yaml" for number in range(8))], ""))
    folders = [tree.get(f"/F{number}") for number in range(8)]
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda folder: len(folder.children), folders)) == [100] * 8


def test_other_files_disturb_nothing(tmp_path):
    names = [".x.yaml", ".git/x.yaml", "A.yaml~", "#A.yaml#", "A_BACKUP_12.yaml", "A.yaml.swp", "m/a.json"]
    others = {"Roles/r.yml": "---\nRole: |\n  sitecore\\r\n", "web.yml": yml("/W", 1, database="web")}
    tree = tree_of(tmp_path, dict.fromkeys(names, "[") | others)
    assert (paths(tree.walk()), tree.problems()) == ([""], [])


def test_serialized_items_stand_at_their_path_and_may_share_a_name(tmp_path):
    tree = tree_of(
        tmp_path,
        {
            "x/1.yml": yml("/sitecore/c/Twin", 1),
            "x/2.item": dot_item("/sitecore/c/Twin", 2),
            "3.yml": yml("/sitecore/c/Twin/Kid", 3, parent=2),
        },
    )
    assert [item.id for item in tree.walk("/c")] == [None, guid(1), guid(2), guid(3)]
    assert tree.get(guid(3)).parent.id == guid(2)
    assert tree.problems() == []


def test_duplicates_name_each_other_and_count_as_changes(tmp_path):
    tree = tree_of(tmp_path, {"A.yaml": f"ID: {guid(1)}", "B.yaml": "", "B.yml": ""})
    write(tmp_path, {"C.yml": yml("/C", 1)})
    assert paths(tree.refresh().changed) == ["/A", "/C"]
    assert paths(tree.duplicates(tree.get("/A"))) == ["/C"]
    assert [problem.file.name for problem in tree.problems()] == ["A.yaml", "B.yaml", "B.yml", "C.yml"]
    assert "C.yml" in tree.problems()[0].message
    (tmp_path / "C.yml").unlink()
    changes = tree.refresh()
    assert (paths(changes.changed), paths(changes.removed)) == (["/A"], ["/C"])


def test_the_folder_wins_over_an_overlay(tmp_path):
    write(tmp_path / "o", {"A.yaml": "V: o", "B.yaml": f"ID: {guid(1)}", "C.yaml": ""})
    tree = tree_of(tmp_path / "m", {"A.yaml": "V: m", "D.yaml": f"ID: {guid(1)}"}, overlays=[tmp_path / "o"])
    assert [(item.name, internals.is_writable(item)) for item in tree.root.children] == [
        ("A", True),
        ("C", False),
        ("D", True),
    ]
    assert tree.problems() == []
    (tmp_path / "m/A.yaml").unlink()
    changes = tree.refresh([tmp_path / "m/A.yaml"])
    assert [item["V"] for item in changes.removed + changes.changed] == ["m", "o"]


def test_only_what_changed_is_parsed(tmp_path, monkeypatch):
    tree = tree_of(tmp_path, {"A.yaml": "V: 1", "B.yaml": "V: 1"})
    parsed, real = [], files.read_record
    monkeypatch.setattr(files, "read_record", lambda *given: parsed.append(given[1]) or real(*given))
    before = (tmp_path / "A.yaml").stat()
    write(tmp_path, {"A.yaml": "V: 2", "B.yaml": "V: 1"})
    os.utime(tmp_path / "A.yaml", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [item["V"] for item in tree.refresh().changed] == ["2"]
    assert parsed == [str(tmp_path / "A.yaml")]


def test_a_missing_folder_is_reported_until_it_is_back(tmp_path):
    tree = tree_of(tmp_path / "c", {"A/B.yaml": ""})
    (tmp_path / "c").rename(tmp_path / "away")
    assert paths(tree.refresh([tmp_path / "c/A/B.yaml"]).removed) == ["/A/B"]
    assert "does not exist" in messages(tree)
    (tmp_path / "away").rename(tmp_path / "c")
    assert paths(tree.refresh([tmp_path / "c"]).changed) == ["/A/B"]
    assert tree.problems() == []


def test_a_config_map_swap(tmp_path):
    write(
        tmp_path, {"..1/A.yaml": "V: 1", "..1/D/B.yaml": "V: 1", "..2/A.yaml": "V: 2", "..2/D/B.yaml": "V: 2"}
    )
    for name, target in {"..data": "..1", "..new": "..2", "A.yaml": "..data/A.yaml", "D": "..data/D"}.items():
        (tmp_path / name).symlink_to(target)
    tree = tree_of(tmp_path, {})
    (tmp_path / "..new").rename(tmp_path / "..data")
    changed = tree.refresh([tmp_path / "..data"]).changed
    assert [(item.name, item["V"]) for item in changed] == [("A", "2"), ("B", "2")]


def test_odd_entries_are_reported_and_stop_nothing(tmp_path):
    folder = tmp_path / "c"
    write(folder, {"D/A.yaml": ""})
    os.mkfifo(folder / "pipe.yaml")
    links = {"D/up": "..", "out": "..", "self.yaml": "self.yaml", "Again": "D", "lost.yaml": "x"}
    for name, target in (links | {"linked.yaml": "pipe.yaml"}).items():
        (folder / name).symlink_to(target)
    tree = tree_of(folder, {})
    assert paths(tree.walk()) == ["", "/D", "/D/A"]
    counts = [messages(tree).count(words) for words in ("makes a loop", "not a regular", "again", "nowhere")]
    assert counts == [3, 2, 1, 1]


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="other systems refuse such names")
def test_a_name_that_is_not_text(tmp_path):
    tree = tree_of(tmp_path, {"caf\udce9.yaml": "", "d\udce9/A.yaml": ""})
    assert paths(tree.walk()) == [""]
    assert messages(tree).encode().count(b"not UTF-8") == 2


def test_an_unreadable_file_keeps_its_identity_and_is_tried_again(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    tree = tree_of(tmp_path, {"x.yml": yml("/A", 1)})
    with monkeypatch.context() as patch:
        patch.setattr(files, "load", refuse)
        [item] = tree.refresh([tmp_path / "x.yml"]).changed
        assert (item.id, tree.refresh().changed) == (guid(1), [])
        assert "Permission denied" in messages(tree)
    assert [internals.record(item).problems for item in tree.refresh().changed] == [()]


def test_a_damaged_item_file_is_not_passed_over_in_silence(tmp_path):
    assert "----item----" in messages(tree_of(tmp_path, {"A.item": "id: x"}))


def test_huge_files_are_refused_unread(tmp_path):
    write(tmp_path, {"A.yaml": "V: 1\n", "x.yml": yml("/B", 1)})
    for name in ("A.yaml", "x.yml"):
        os.truncate(tmp_path / name, 300 << 20)
    tree = tree_of(tmp_path, {})
    assert "1 MiB" in internals.record(tree.get("/A")).problems[0].message
    assert "256 MiB" in internals.record(tree.get("/B")).problems[0].message


def test_a_file_being_written_keeps_its_old_item(tmp_path, monkeypatch):
    file = tmp_path / "A.yaml"
    tree = tree_of(tmp_path, {"A.yaml": "V: 1"})
    file.write_text("V: 2")
    monkeypatch.setattr(clock, "now", lambda: file.stat().st_ctime + 0.01)
    assert (tree.refresh(settle=True).unsettled, tree.get("/A")["V"]) == ({file}, "1")
    monkeypatch.setattr(clock, "now", lambda: file.stat().st_ctime + 3)
    assert (tree.refresh([file], settle=True).unsettled, tree.get("/A")["V"]) == (set(), "2")


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="needs file leases")
def test_a_file_open_for_writing_is_unsettled(tmp_path, monkeypatch):
    file = tmp_path / "A.yaml"
    tree = tree_of(tmp_path, {"A.yaml": "V: 1"})
    monkeypatch.setattr(clock, "now", lambda: file.stat().st_ctime + 3)
    with file.open("a"):
        assert tree.refresh([file], settle=True).unsettled == {file}


def test_depth_needs_no_recursion(tmp_path):
    tree = tree_of(tmp_path, {"x.yml": yml("/a" * 2000, 1)})
    assert len(list(tree.walk())) == len(tree.query("//*/ancestor-or-self::*")) == 2001


NAMES = st.sampled_from(
    ["A", "A.yaml", "A/B", "A/B.yaml", "A/B/C.yml", "A/B/n.txt", "D.yaml/E.yaml", "D.yaml"]
)
CONTENTS = st.sampled_from([None, "folder", "V: 1", f"ID: {guid(1)}", yml("/A/B", 1), yml("/Q/R", 2), "["])


@settings(max_examples=60)
@given(st.lists(st.tuples(NAMES, CONTENTS, st.booleans()), max_size=10))
def test_hints_and_changes_add_up_to_a_fresh_read(edits):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tree, known = tree_of(folder, {}), {}
        for relative, content, look in edits:
            path = folder / relative
            if any(parent.is_file() for parent in path.parents):
                continue
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            if content == "folder":
                path.mkdir(parents=True)
            elif content:
                write(folder, {relative: content})
            changes = tree.refresh([path])
            for item in changes.removed:
                del known[item.file]
            known |= {item.file: item for item in changes.changed}
            fresh = tree_of(folder, {})
            assert tree.problems() == fresh.problems()
            # The tree links paths to their folders only when asked, so several edits may be waiting.
            if look:
                assert list(tree.walk()) == list(fresh.walk())
            assert known == {item.file: item for item in fresh.walk() if item.file}
        assert list(tree.walk()) == list(tree_of(folder, {}).walk())


def test_the_public_samples(shared):
    for case in json.loads((shared / "cases/sitecore.json").read_text())["schedules"]:
        tree = Tree("master", shared / "sitecore" / case["folder"])
        tree.refresh()
        assert tree.problems() == []
        if case["command"]:
            assert tree.get(tree.get(case["path"])["Command"]).path == case["command"]


OTHER_TOOLS = {
    "docker-compose.override.yml": "services:\n  cm:\n    ports: !reset []\n",
    "k8s/cm.yaml": "apiVersion: v1\nkind: Service\n---\napiVersion: v1\nkind: Pod\n",
}


def test_other_tools_yaml_is_no_error_but_a_broken_item_is(tmp_path):
    others = OTHER_TOOLS | {
        "deploy/play.yml": "- hosts: all\n",
        "ci/build.yml": "id: build\n",
        "ci/build.yaml": "steps: {{ steps }} x\n",
    }
    broken = {
        "content/Home.yaml": "title: [\n",
        "Orders/1.yaml": "Title: [\n",
        "jobs/Backup.yaml": "Schedule: @daily\n",
        "src/Merged.yml": "<<<<<<< HEAD\n" + yml("/sitecore/content/Merged", 2)[1:],
    }
    tree = tree_of(tmp_path, others | broken | {"src/A.yml": yml("/sitecore/content/A", 1)})
    assert {problem.file for problem in tree.problems()} == {tmp_path / name for name in broken}


def test_without_files_by_sitecore_only_well_known_tools_are_passed_over(tmp_path):
    tree = tree_of(tmp_path, OTHER_TOOLS | {"Orders/1.yaml": "Title: [\n"})
    assert [problem.file.name for problem in tree.problems()] == ["1.yaml"]


@pytest.mark.parametrize(("name", "sample"), [("Big.yml", yml), ("Big.item", dot_item)])
def test_the_long_values_of_a_large_file_are_read_only_when_asked_for(tmp_path, name, sample):
    fields = {
        "Lines": "\U0001f600" + "\nsome words" * 50_000,
        "Line": "\U0001f600" * 1_000_000,
        "Title": "a\nb",
    }
    write(tmp_path, {name: sample("/Big", 1, fields, template=2)})
    write(tmp_path, {"T/__Standard Values.yaml": f"Template: {guid(2)}\nKeep: yes"})
    tracemalloc.start()
    tree = tree_of(tmp_path, {})
    item = tree.get("/Big")
    assert (item["Title"], item["Keep"], "Lines" in item, tree.problems()) == ("a\nb", "yes", True, [])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000
    assert item.fields == fields | {"Keep": "yes"}
    item.update(Title="new")
    assert (item["Title"], item["Line"]) == ("new", fields["Line"])
