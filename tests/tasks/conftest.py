import pytest

from tests.tasks.sites import Site


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)
