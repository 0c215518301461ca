import pytest

from tasktree.store.opening import Location, open_store


@pytest.fixture
def location(tmp_path):
    return Location(tmp_path / ".tasktree" / "tasktree.db", tmp_path / ".tasktree")


@pytest.fixture
def store(location):
    with open_store(location) as opened:
        yield opened
