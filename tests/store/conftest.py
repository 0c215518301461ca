import pytest

from tasktree.store.opening import Location, open_store
from tests.postgres import with_long_lease


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    folder = tmp_path / ".tasktree"
    local = request.param == "sqlite"
    return Location(folder / "tasktree.db" if local else request.getfixturevalue("store_url"), folder)


@pytest.fixture
def store(location):
    with with_long_lease(open_store, location) as opened:
        yield opened
