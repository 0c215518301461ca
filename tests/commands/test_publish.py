import pytest

from tasktree.content.tree import Tree

SERIALIZED = """\
---
ID: "0de95ae4-41ab-4d01-9eb0-67441b7c2450"
Parent: "11111111-1111-1111-1111-111111111111"
Template: "22222222-2222-2222-2222-222222222222"
Path: /sitecore/content/Home/Old style
DB: master
SharedFields:
- ID: "33333333-3333-3333-3333-333333333333"
  Hint: Title
  Value: From Sitecore
"""
GUID = "5B0C1E52-7D7B-4C57-9E0A-3F6F2B1D8A41"


@pytest.fixture
def publish(site):
    site.config(databases={"master": "content", "web": "web"})
    site.item("content/Home", Title="Home", Draft="yes")
    site.command("Publish", Type="tasktree.commands.Publish", Target="WEB")
    runs = iter(range(9))

    def once(code=0, **fields):
        file = site.schedule(
            f"Run{(n := next(runs))}", Command="Publish", Items="/content/Home", Mutex=n, **fields
        )
        site.once(code)
        file.unlink()
        tree = Tree("web", site.folder / "web")
        tree.refresh()
        return {
            each.path.removeprefix("/sitecore/content/"): each.fields for each in tree.walk() if each.file
        }

    return once


def test_the_target_follows_edits_moves_and_removals(site, publish):
    moving, going = site.item("content/Home/A", ID=GUID), site.item("content/Home/Sub/B", Title="B")
    site.write("content/hashed/1234.yml", SERIALIZED)
    site.item("content/Private", Title="No")
    site.write("web/content/Own.yaml", "Title: Own\n")
    web = publish()
    assert set(web) == {"Home", "Home/A", "Home/Sub/B", "Home/Old style", "Own"}
    assert web["Home/Old style"] == {"Title": "From Sitecore"}
    site.item("content/Home", Title="New")
    moving.rename(moving.with_stem("C"))
    going.unlink()
    web = publish()
    assert (set(web), web["Home"]) == (
        {"Home", "Home/C", "Home/Sub/B", "Home/Old style", "Own"},
        {"Title": "New"},
    )
    assert set(publish(Remove_missing="yes")) == {"Home", "Home/C", "Home/Old style", "Own"}
    assert not (site.folder / "web/content/Home/Sub").exists()


def test_a_broken_item_keeps_its_published_version_and_stops_no_other(site, publish):
    site.write("content/content/Home/A.yaml", "Title: [broken\n")
    site.write("web/content/Home/A.yaml", "Title: Good\n")
    web = publish(code=1, Remove_missing="yes")
    assert (web["Home/A"], web["Home"]["Title"]) == ({"Title": "Good"}, "Home")


def test_nothing_is_written_into_the_source_or_through_a_link(site, publish, tmp_path):
    assert publish(code=1, Target="master") == {}
    (tmp_path / "outside").mkdir()
    (site.folder / "web").mkdir()
    (site.folder / "web/content").symlink_to(tmp_path / "outside")
    publish(code=1)
    linked, same = (row["reason"] for row in site.history())
    assert "shares its folder" in same and "leads out" in linked
    assert not list((tmp_path / "outside").iterdir())
