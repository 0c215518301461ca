import datetime
import multiprocessing
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasktree.content.edit import splice
from tasktree.content.edit.items import ItemExistsError, create_item, render_item, update_item
from tasktree.content.tree import Tree
from tasktree.errors import TasktreeError

HEAD = '---\nID: "11111111-1111-1111-1111-111111111111"\nParent: "0"\nTemplate: "0"\nPath: {}\n'
VERSIONS = "Languages:\n" + "".join(
    f"- Language: {language}\n  Versions:\n"
    + "".join(
        f'  - Version: {number}\n    Fields:\n    - ID: "1"\n      Hint: A\n      Value: {language}{number}\n'
        for number in (1, 2)
    )
    for language in ("da", "en")
)
ITEM = "----item----\npath: /sitecore/A\n\n----field----\nfield: 1\nname: A\ncontent-length: 1\n\n1\n"

texts = (
    st.text()
    | st.text(" \n\t#:-|>'\"\\{}[],&*!%@`~?a1é😀\x85\u2028\ufeff\r")
    | st.sampled_from(["null", "~", "<<"])
)
keys = texts.map(str.strip)
values = st.recursive(
    texts, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3)
)


def fields_of(file, language="en"):
    return splice.read(file.read_bytes(), file, language).fields


@given(values)
def test_any_value_reads_back_from_a_new_item(tmp_path_factory, value):
    file = tmp_path_factory.getbasetemp() / "A.yaml"
    fields = {"A": value, "B": "b"}
    assert splice.read(render_item(fields, file), file).fields == fields


@given(
    st.sampled_from(
        [
            "",
            "# only a comment",
            "---\n",
            "{}",
            "{A: 1, Z: 2} # c",
            "A: 1 # c\r\nZ: 2",
            "  Z: 2\n  a:   # c\n    - x\n    - y: |\n        z\n\n# end\n",
            "A:\n- x\n-\nZ: |+\n  é😀\n\n",
            "A: 'x\n  y'\nZ: [1,\n 2]\n...\n",
        ]
    ),
    values,
    values,
)
def test_any_value_can_be_set_in_any_layout(tmp_path_factory, text, one, other):
    file = tmp_path_factory.getbasetemp() / "A.yaml"
    record = splice.read(text.encode(), file)
    new = splice.spliced(text.encode(), file, record, {"A": one, "New": other, "Last": "x"}, "en")
    fields = {name.upper(): value for name, value in splice.read(new, file).fields.items()}
    assert (fields["A"], fields["NEW"], fields.get("Z")) == (one, other, record.fields.get("Z"))
    assert all(comment.encode() in new for comment in ("# c", "# end", "# only a comment") if comment in text)


@given(
    st.sampled_from([("A.yml", HEAD.format("/sitecore/A") + VERSIONS), ("A.item", ITEM)]),
    st.sampled_from(["\n", "\r\n"]),
    texts.filter(lambda text: "\r" not in text),
)
def test_any_text_can_be_set_in_a_serialized_file(tmp_path_factory, sample, line_end, text):
    file, data = tmp_path_factory.getbasetemp() / sample[0], sample[1].replace("\n", line_end).encode()
    fields = {"A": text, "New": text}
    new = splice.spliced(data, file, splice.read(data, file), fields, "en")
    assert splice.read(new, file).fields == fields


def test_an_update_keeps_comments_and_spelling_and_takes_python_values(tmp_path):
    file = tmp_path / "A.yaml"
    file.write_text("# top\nmy_count: 1  # so far\n")
    moment = datetime.datetime(2027, 1, 2, 3, 4, 5, tzinfo=datetime.UTC)
    fields = {"My count": 2, "Done": True, "At": moment, "Tags": ("a", 1.5), "More": {"k": None}}
    assert update_item(tmp_path, file, "/sitecore/A", fields, "en") == file
    assert file.read_text() == (
        "# top\nmy_count: 2  # so far\nDone: true\nAt: 2027-01-02T03:04:05+00:00\n"
        "Tags:\n  - a\n  - 1.5\nMore:\n  k:\n"
    )


def test_an_update_of_a_serialized_item_goes_to_the_version_that_is_read(tmp_path):
    file = tmp_path / "A.yml"
    before = HEAD.format("/sitecore/A") + VERSIONS
    file.write_text(before)
    update_item(tmp_path, file, "/sitecore/A", {"a": "new"}, "da")
    assert file.read_text() == before.replace("da2", "new")
    update_item(tmp_path, file, "/sitecore/A", {"Async": True, "Items": ["a", "b"]}, "da")
    assert fields_of(file) == {"A": "en2", "Async": "1", "Items": "a|b"}


@pytest.mark.parametrize("fields", [{"A": object()}, {"ID": "7"}, {"a b": 1, "AB": 2}, {"A": "x" * 2**20}])
def test_what_could_not_be_read_back_is_refused(tmp_path, fields):
    file = tmp_path / "A.yaml"
    file.write_text("Z: 1\n")
    with pytest.raises(TasktreeError):
        update_item(tmp_path, file, "/sitecore/A", fields, "en")
    with pytest.raises(TasktreeError):
        create_item(tmp_path, "/sitecore", None, "B", fields)
    assert (os.listdir(tmp_path), file.read_text()) == (["A.yaml"], "Z: 1\n")


def test_items_create_and_update_through_the_tree(tmp_path):
    (tmp_path / "content/Tasks").mkdir(parents=True)
    tree = Tree("master", tmp_path)
    tree.refresh()
    tasks = tree.get("/CONTENT/tasks")
    tasks.update(Title="All")
    child = tasks.add_child("v1.2 Ærø", Count=1)
    assert (child.path, child["Count"]) == ("/sitecore/content/Tasks/v1.2 Ærø", "1")
    assert (tmp_path / "content/Tasks.yaml").read_text() == "Title: All\n"
    assert create_item(tmp_path, "/CONTENT/tasks", None, "B", {}) == tmp_path / "content/Tasks/B.yaml"


@pytest.mark.parametrize("name", ["", " a", "..", "../a", "/a", "a\\b", ".a", "a~", "a\n", "a\0", "a" * 251])
def test_names_that_would_not_be_that_item_are_refused(tmp_path, name):
    with pytest.raises(TasktreeError, match="cannot be named"):
        create_item(tmp_path, "/sitecore/A", None, name, {})
    assert not os.listdir(tmp_path)


def test_nothing_is_written_outside_the_tree(tmp_path):
    tree, outside = tmp_path / "tree", tmp_path / "outside"
    tree.mkdir()
    outside.mkdir()
    (outside / "A.yaml").write_text("A: 1\n")
    (tree / "Link").symlink_to(outside)
    (tree / "A.yaml").symlink_to(outside / "A.yaml")
    for parent in ("/sitecore/Link", "/sitecore/link/Deep", "/sitecore/../outside"):
        with pytest.raises(TasktreeError):
            create_item(tree, parent, None, "B", {})
        with pytest.raises(TasktreeError):
            update_item(tree, None, f"{parent}/B", {"A": 2}, "en")
    with pytest.raises(TasktreeError, match="outside the tree"):
        update_item(tree, tree / "A.yaml", "/sitecore/A", {"A": 2}, "en")
    assert (os.listdir(outside), fields_of(outside / "A.yaml")) == (["A.yaml"], {"A": "1"})


@pytest.mark.parametrize("existing", ["report.yml", "REPORT.yaml", "Report/Child.yaml"])
def test_no_item_is_created_over_another(tmp_path, existing):
    (tmp_path / existing).parent.mkdir(exist_ok=True)
    (tmp_path / existing).write_text("A: 1\n")
    with pytest.raises(ItemExistsError):
        create_item(tmp_path, "/sitecore", None, "Report", {"A": 2})
    assert len(os.listdir(tmp_path)) == 1


def test_workers_at_once_lose_no_update_and_create_one_item_of_a_name(tmp_path):
    def work(worker):
        for step in range(15):
            update_item(tmp_path, None, "/sitecore/A", {f"F{worker}x{step}": step}, "en")
            try:
                create_item(tmp_path, "/sitecore/B", None, f"{'Nn'[worker % 2]}{step}", {"By": worker})
            except ItemExistsError:
                continue

    workers = [multiprocessing.get_context("fork").Process(target=work, args=(n,)) for n in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * 4
    assert len(fields_of(tmp_path / "A.yaml")) == 60
    assert len(os.listdir(tmp_path / "B")) == 15
