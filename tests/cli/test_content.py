GUID = "{0DE95AE4-41AB-4D01-9EB0-67441B7C2450}"


def test_show_finds_an_item_by_path_guid_or_name(cli, site):
    fields = {"ID": GUID, "Template": "Page", "Tags": ["a", {"b": "c"}]}
    site.item("content/Home", **fields)
    expected = [{"path": "/sitecore/content/Home", "id": GUID, "template": "Page", "fields": fields}]
    for name in ("/content/home", GUID.lower().strip("{}"), "Home", "master:/sitecore/content/Home"):
        assert cli("show", name, "--json").json == expected
    assert cli("show", "Home").out.endswith("Tags:\n  - a\n  -\n    b: c\n")
    assert "/sitecore/content/Home" in cli("show", "/content/Hme", code=1).err
    site.item("other/Home", Title="x")
    assert "fits 2 items" in cli("show", "Home", code=1).err


def test_tree_and_query_are_in_tree_order(cli, site):
    for path in ("content/B", "content/A", "content/A/Z"):
        site.item(path, Title=path)
    assert cli("tree", "/content").out == "/sitecore/content\n├── A\n│   └── Z\n└── B\n"
    assert len(cli("tree", "/content", "--depth", 1, "--json").json) == 3
    assert cli("query", "/sitecore/content//*", "--json").json == cli("tree", "/content", "--json").json[1:]
    assert [row["path"] for row in cli("query", "./*", "--context", "A", "--json").json] == [
        "/sitecore/content/A/Z"
    ]
    assert cli("query", "//*[@a=", code=1).err


def test_another_database_is_chosen_by_name(cli, site):
    site.config(databases={"master": "content", "web": "web"})
    site.write("web/Page.yaml", "Title: live")
    assert cli("show", "Page", "--database", "WEB", "--json").json[0]["fields"] == {"Title": "live"}
    assert "master, web" in cli("tree", "--database", "core", code=1).err


def test_a_removed_schedule_is_listed_and_comes_back_disabled(cli, site):
    file = site.schedule("Old", "20200101|20200102|127|1h", Auto_remove=True)
    site.once()
    (entry,) = cli("recycle", "list", "--json").json
    assert entry["id"] in cli("recycle", "list").out
    assert not file.exists()
    cli("recycle", "restore", "Old")
    assert [row["status"] for row in cli("list", "--json").json] == ["disabled"]
