"""Items inherit the standard values of their templates."""

import json

import pytest

from tasktree.content import internals, selection
from tasktree.content.view import View
from tasktree.errors import TasktreeError
from tasktree.settings import load_settings
from tasktree.tasks.catalog import Catalog
from tests.content.samples import dot_item, guid, paths, tree_of, write, yml


def template(name, number, values=None, bases=()):
    path = f"/sitecore/templates/{name}"
    files = {f"{name}.yml": yml(path, number, {"__Base template": "\n".join(map(guid, bases))})}
    if values is not None:
        files[f"{name} values.yml"] = yml(
            f"{path}/__Standard Values", number + 100, values, parent=number, template=number
        )
    return files


SHOP = {
    **template("Offer", 1, {"Keep": "1", "Note": "", "__Created by": "someone"}, bases=[2, 4]),
    **template("Page", 2, {"Note": "page", "Colour": "red"}, bases=[3, 1]),
    **template("Root", 3, {"Colour": "green", "Size": "root"}),
    **template("Other", 4, {"Size": "other", "Shape": "round"}),
    "a.yml": yml("/sitecore/content/A", 10, {"Title": "a"}, template=1),
    "b.item": dot_item("/sitecore/content/B", 11, {"keep": ""}, template=1),
}


def test_values_come_through_base_templates_depth_first_and_despite_a_circle(tmp_path):
    item = tree_of(tmp_path, SHOP).get("/content/A")
    assert item.fields == {
        "Title": "a",
        "Keep": "1",
        "Note": "",
        "Colour": "red",
        "Size": "root",
        "Shape": "round",
    }
    assert (item["colour"], "size" in item, item.get("Missing")) == ("red", True, None)
    assert internals.record(item).inherited["Size"].path == "/sitecore/templates/Root/__Standard Values"


def test_an_empty_value_on_the_item_wins_in_a_query(tmp_path):
    assert paths(tree_of(tmp_path, SHOP).query("/sitecore/content/*[@Keep != '1']")) == ["/content/B"]


@pytest.mark.parametrize("named", ["offer", "/templates/Offer", "templates/Offer", guid(1)])
@pytest.mark.parametrize("missing", ["Offer.yml", None])
def test_a_template_is_named_in_any_way_and_its_own_file_may_be_missing(tmp_path, named, missing):
    files = {name: text for name, text in SHOP.items() if name != missing}
    assert tree_of(tmp_path, files | {"C.yaml": f"Template: {named}"}).get("/C")["Keep"] == "1"


def test_a_name_of_two_templates_is_an_error(tmp_path):
    files = {f"{each}/T/__Standard Values.yaml": f"From: {each}" for each in "ab"}
    tree = tree_of(tmp_path, files | {"X.yaml": "Template: T", "Y.yaml": "Template: b/T"})
    [problem] = tree.problems()
    assert problem.file.name == "X.yaml" and "/sitecore/a/T and /sitecore/b/T" in problem.message
    assert tree.get("/Y")["From"] == "b"


def test_items_are_not_selected_while_their_standard_values_are_broken(tmp_path):
    tree = tree_of(tmp_path, SHOP | {"Page values.yml": SHOP["Page values.yml"] + "<<<<<<< HEAD\n"})
    assert [problem.file.name for problem in tree.problems()] == ["Page values.yml"]
    with pytest.raises(TasktreeError, match="merge conflict"):
        selection.select(tree, "/content/*", None)
    with pytest.raises(TasktreeError, match="merge conflict"):
        View("master", tmp_path).select("/content/A", None, selection.locate(tree, "/content/A"))


def test_a_worker_sees_inherited_fields_and_writes_only_what_it_sets(tmp_path):
    tree = tree_of(tmp_path, SHOP)
    view = View("master", tmp_path)
    restored = view.restore(json.loads(json.dumps(internals.snapshot(tree.get("/content/A")))))
    [hinted] = view.select("/content/A", None, {"/content/A": str(tmp_path / "a.yml")})
    assert restored["Keep"] == hinted["Keep"] == "1"
    restored.update(Title="new")
    assert (restored["Title"], restored["Keep"]) == ("new", "1")
    assert "Keep" not in (tmp_path / "a.yml").read_text()


def test_schedules_and_commands_follow_their_standard_values(tmp_path):
    values = "content/templates/Nightly/__Standard Values.yaml"
    write(
        tmp_path,
        {
            "sitecore.config.yaml": "",
            "content/templates/Base/__Standard Values.yaml": "Command: Sweep\nRetries: 1",
            "content/templates/Sweeper/__Standard Values.yaml": "Type: work.sweep",
            "content/system/Tasks/Commands/Sweep.yaml": "Template: Sweeper",
            "content/system/Tasks/Schedules/One.yaml": "Template: Nightly",
            "content/system/Tasks/Schedules/Two.yaml": "Template: Base\nSchedule: 1h",
        },
    )
    catalog = Catalog(load_settings(tmp_path / "sitecore.config.yaml"))

    def after(files):
        write(tmp_path, files)
        return catalog.refresh([tmp_path / name for name in files])

    assert [each.name for each in catalog.refresh().changed] == ["Two"]
    [one] = after({values: "Schedule: 2h", "content/templates/Nightly.yaml": "__Base template: Base"}).changed
    assert (one.name, one.text, one.type, one.retries, one.error) == ("One", "2h", "work.sweep", 1, None)
    [one] = after({values: "Schedule: 2h\nRetries: many"}).changed
    assert (one.error.file, one.error.line) == (tmp_path / values, 2)
    changed = after({"content/templates/Sweeper/__Standard Values.yaml": "Type: work.other"}).changed
    assert [each.type for each in changed] == ["work.other"] * 2
    (tmp_path / values).unlink()
    [one] = catalog.refresh().changed
    assert (one.text, one.error) == (None, None)
