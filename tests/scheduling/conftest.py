from tests.insight.conftest import simulate  # noqa: F401 (a fixture)
