import threading

import pytest

from tasktree.agent.files import FileThread, LastRuns
from tasktree.host import clock
from tasktree.recurrence import format_moment
from tasktree.settings import load_settings
from tests.content.samples import write, yml, yml_fields

OLD, NEW = 1_500_000_000, 1_600_000_000


def version(language):
    fields = yml_fields({"Last run": format_moment(OLD)}, "    ")
    return f"- Language: {language}\n  Versions:\n  - Version: 1\n    Fields:\n{fields}"


def test_last_run_is_written_in_the_language_of_the_config(tmp_path):
    head = yml("/sitecore/system/Tasks/Schedules/A", 1, {"Schedule": "1h"}) + "Languages:\n" + version("en")
    write(tmp_path, {"sitecore.config.yaml": "language: da\n", "content/A.yml": head + version("da")})

    def loaded(update):
        files.write_last_run([(update.changed[0].schedule, NEW)])
        delivered.set()

    delivered = threading.Event()
    files = FileThread(load_settings(tmp_path / "sitecore.config.yaml"), (), loaded, follow=False)
    files.start()
    assert delivered.wait(30)
    files.stop()
    danish = version("da").replace(format_moment(OLD), format_moment(NEW))
    assert (tmp_path / "content/A.yml").read_text() == head + danish


@pytest.fixture
def now(monkeypatch):
    moment = [100.0]
    monkeypatch.setattr(clock, "monotonic", lambda: moment[0])
    return moment


def test_writing_keeps_clear_of_a_burst_that_is_about_to_begin(now):
    runs = LastRuns()
    runs.owe("a", 1, 300)
    runs.expect(101, 1000)
    now[0] = 100.5
    assert runs.next_turn() <= now[0]
    now[0] = 100.8
    assert runs.next_turn() == pytest.approx(101.3)
    now[0] = 101.4
    assert runs.next_turn() <= now[0]


def test_endless_bursts_put_off_a_write_by_half_a_minute_at_most(now):
    runs = LastRuns()
    runs.owe("a", 1, 300)
    while runs.next_turn() > now[0]:
        now[0] += 0.1
        runs.give_way()
        runs.expect(now[0] + 0.1, 1000)
    assert 130 < now[0] < 131
