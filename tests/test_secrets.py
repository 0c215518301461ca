import pytest

from tasktree.text.secrets import looks_secret


@pytest.mark.parametrize("name", ["STRIPE_API_KEY_LIVE", "APIKEY2", "ApiKeyLive", "DBPWD", "db_pwd", "pwd"])
def test_a_name_that_looks_secret(name):
    assert looks_secret(name)


@pytest.mark.parametrize("name", ["PWD", "OLDPWD", "max_tokens", "keyword", "monkey"])
def test_a_name_that_does_not(name):
    assert not looks_secret(name)
