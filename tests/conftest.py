import contextlib
import gc
import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests import command_runner
from tests.harness import TestSite
from tests.postgres import postgres, postgres_url, store_template, store_url  # noqa: F401 (fixtures)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
# Hypothesis would parse all of our imported modules for constants to try. That takes each process seconds, and makes
# a test's examples depend on the tests that ran before it.
providers.is_local_module_file = lambda _: False

_SLOWEST_FOLDERS = (
    "faults",
    "farm",
    "manual",
    "notify",
    "acceptance",
    "trouble",
    "admin",
    "api",
    "dispatch",
    "cli",
)

# A shell starts a background command with Ctrl-C ignored, and the programs that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The tests' modules make millions of lasting objects, and searching those for garbage would only cost time.
gc.set_threshold(50_000, 10, 10)


def pytest_configure(config):
    """With -n, the processes that run the tests inherit all this from the one that starts them."""
    if hasattr(config, "workerinput"):
        return
    if "TMPDIR" not in os.environ and _has_room_for_tests("/dev/shm"):
        # In memory, a commit does not wait for a disk that the other tests keep busy.
        os.environ["TMPDIR"] = tempfile.tempdir = "/dev/shm"
    servers = contextlib.ExitStack()
    servers.enter_context(command_runner.fork_servers())
    config.add_cleanup(servers.close)


def _has_room_for_tests(folder):
    """In a container, /dev/shm is often tiny, and does not let programs run."""
    if not os.access(folder, os.W_OK):
        return False
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize > 8 << 30 and not disk.f_flag & os.ST_NOEXEC


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the compiled tests even under PYTHONDONTWRITEBYTECODE. Compiling takes each process several seconds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", False)
        return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Every test in a browser is slow. The longest files start first, so that no core is idle at the end."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker("slow")
    places = {folder: place for place, folder in enumerate(_SLOWEST_FOLDERS)}
    items.sort(key=lambda item: places.get(item.path.parent.name, len(places)))


def pytest_sessionfinish():
    """Otherwise each process searches all of its objects for garbage on its way out."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TASKTREE_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def shared():
    """The folder of public Sitecore samples and worked answers, kept beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "cases").is_dir():
        pytest.skip(
            "needs the samples: put the `shared` folder, with cases/ and sitecore/, beside the checkout"
        )
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skip is a failure: everything that the tests need is installed there."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def either_store(request):
    """Config keys for each kind of store in turn, as in `site.config(**either_store)`."""
    return {} if request.param == "sqlite" else {"store": request.getfixturevalue("store_url")}


@pytest.fixture
def site(tmp_path):
    made = TestSite(tmp_path / "site")
    yield made
    made.close()
