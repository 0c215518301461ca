"""A running agent and its jobs get the right time zone."""

import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
import tzdata

RULES = Path(tzdata.__path__[0], "zoneinfo")
NOTE_OFFSET = """
    def offset(schedule):
        note(offset=f"{schedule.due:%z}")
"""


def test_a_job_gets_a_machine_zone_that_has_no_name(site):
    site.write(site.config_file, "")
    site.code(NOTE_OFFSET)
    site.task("offset")
    site.cli("agent", "--once", env={"TZ": f":{shutil.copy(RULES / 'Asia/Tokyo', site.folder / 'zone')}"})
    assert [note["offset"] for note in site.notes()] == ["+0900"]


@pytest.mark.slow
def test_an_agent_and_its_jobs_follow_an_update_of_a_schedules_own_zone(site):
    zone = site.write("zones/Asia/Almaty", "")
    shutil.copy(RULES / "Etc/GMT-11", zone)
    site.config(scheduling={"frequency": "1s"})
    site.code(NOTE_OFFSET)
    hour = datetime.fromtimestamp(time.time() + 5 * 3600, UTC).hour
    # It is due every second of this hour and the next, by the new rules only.
    site.task("offset", f"* * {hour},{(hour + 1) % 24} * * ?", Time_zone="Asia/Almaty")
    site.start_agent(env={"PYTHONTZPATH": str(site.folder / "zones")})
    shutil.copy(RULES / "Etc/GMT-5", zone)
    assert site.wait_for_notes()[0]["offset"] == "+0500"
