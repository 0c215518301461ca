import pytest

from tasktree.content.names import field_key, full_path, parse_guid, parse_switch, path_key

GUID = "{70244923-FA84-477C-8CBD-62F39642C42B}"


def test_field_names_ignore_all_but_leading_underscores():
    assert {field_key(name) for name in ("Last run", "last_run", "LastRun", " LAST-RUN ")} == {"lastrun"}
    assert len({field_key(name) for name in ("Icon", "_Icon", "__Icon")}) == 3


@pytest.mark.parametrize("text", [GUID, GUID.lower(), f" {GUID[1:-1]} ", GUID[1:-1].replace("-", "")])
def test_guids_have_one_form(text):
    assert parse_guid(text) == GUID


@pytest.mark.parametrize("text", ["", GUID[:-1], GUID[:-2] + "}", GUID + GUID, "/sitecore"])
def test_other_text_is_no_guid(text):
    assert parse_guid(text) is None


def test_paths_have_one_form():
    assert full_path(" system / Tasks/ ") == full_path("/Sitecore/system/Tasks") == "/sitecore/system/Tasks"
    assert full_path("/") == "/sitecore"
    assert path_key("/CAFE\u0301\xa0x") == path_key("/sitecore/caf\xe9 x")


def test_switches():
    assert [parse_switch(text) for text in (" Yes", "0", "OFF", "")] == [True, False, False, None]
    with pytest.raises(ValueError, match="'maybe' is not a switch; use true or false"):
        parse_switch("maybe")
