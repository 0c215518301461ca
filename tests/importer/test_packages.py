import io
import zipfile

import pytest

from tasktree.errors import TasktreeError

GUID = "{11111111-1111-1111-1111-111111111111}"


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def package(move, members):
    (move.source / "Site.zip").write_bytes(zipped({"package.zip": zipped(members)}))
    return move.source / "Site.zip"


def xml(title):
    return f'<item id="{GUID}"><fields><field key="title"><content>{title}</content></field></fields></item>'


def test_a_package_gives_the_languages_latest_version_and_its_config(move):
    members = {
        f"items/master/sitecore/content/A/{GUID}/{at}/xml": xml(at) for at in ("da/30", "en/9", "en/10")
    }
    members[f"properties/items/master/sitecore/content/A/{GUID}/en/10/xml"] = "database=master"
    members["files\\App_Config\\Include\\a.config"] = (
        '<sitecore><scheduling><agent type="A.B" interval="01:00"/></scheduling></sitecore>'
    )
    assert not move.run(package(move, members)).having("skipped")
    assert move.catalog().trees["master"].get(GUID)["Title"] == "en/10"
    assert [agent.name for agent in move.settings.plain_agents] == ["B"]


@pytest.mark.parametrize("path", ["../../../Out", "a/..\\..\\..\\Out"])
def test_an_archive_path_cannot_leave_the_tree(move, tmp_path, path):
    with pytest.raises(TasktreeError, match="out of the tree"):
        move.run(package(move, {f"items/master/sitecore/{path}/{GUID}/en/1/xml": xml("a")}))
    assert not list(tmp_path.rglob("Out*"))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ('<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "entities"),
        ("<a>" * 100 + "</a>" * 100, "64 levels"),
        ("<a>", "not well-formed"),
        (" " * (9 << 20), "8 MiB"),
        (" " * (70 << 20), "expands past the limit"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_xml_and_swollen_archives_are_refused_by_name(move, content, reason):
    with pytest.raises(TasktreeError, match=reason):
        move.run(package(move, {"a.config": content}))


@pytest.mark.parametrize(
    ("name", "reason"), [("a.zip", "as a zip"), ("a.txt", "nothing to import"), ("b", "no file")]
)
def test_a_source_of_no_use_is_refused(move, name, reason):
    move.file("a.zip", "PK")
    move.file("a.txt", "text")
    with pytest.raises(TasktreeError, match=reason):
        move.run(move.source / name)
