import pytest

from tests.insight.simulated import World


@pytest.fixture
def simulate(site, monkeypatch):
    """Call it once the site's files are written."""
    made = []

    def make(now, seconds=None):
        made.append(World(monkeypatch, site.config_file, now, seconds))
        return made[-1]

    yield make
    for world in made:
        world.close()
