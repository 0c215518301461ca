"""A tasktree site with default settings, served by the installed command."""

import shutil
import time
from datetime import UTC, datetime

from benchmarks.folder import Folder
from tasktree.scheduling.site_store import store_of
from tasktree.settings import load_settings
from tasktree.store import tables
from tasktree.tasks import saved
from tests.faults.processes import TASKTREE

_PER_FOLDER = 500


class Site(Folder):
    def __init__(self):
        super().__init__()
        self.config = self.path / "sitecore.config.yaml"
        self.config.touch()
        self._tasks = self.path / "content/system/Tasks"
        self._agents = 0
        self.write_item("Commands/Note", "Type: body\nMethod: scheduled\n")
        self.write_item("Commands/Consume", "Type: body\nMethod: work_item\n")
        self.write_item("Commands/ConsumeSlowly", "Type: body\nMethod: slow_work_item\n")

    def schedule(self, name, when, command="Note", more=""):
        """Write a schedule as `tasktree new` would, so with a `Last run` for the agent to keep."""
        fields = f"Command: /sitecore/system/Tasks/Commands/{command}\nSchedule: '{when}'\n"
        self.write_item(
            f"Schedules/{name}", f"{fields}Items:\nLast run:\nAsync: true\nAuto remove: false\n{more}"
        )

    def schedules(self, rules):
        for number, when in enumerate(rules):
            self.schedule(numbered(number), when)

    def save_schedules(self, many):
        """Save one as Tenants/N/Digest for each map of fields. It takes one commit, since that is not measured."""
        rows = []
        for number, fields in enumerate(many):
            path, now = f"Tenants/{number}/Digest", time.time()
            row = {"place": path.lower(), "path": path, "name": "digest", "fields": saved.dump(fields)}
            rows.append(
                row | {"timing": saved.timing_of(fields), "created": now, "timed": now, "revision": 1}
            )
        with store_of(load_settings(self.config)) as store, store.write() as tx:
            tx.connection.execute(tables.saved_schedules.insert(), rows)

    def files(self):
        return list((self._tasks / "Schedules").rglob("*.yaml"))

    def start_tasktree(self, *arguments):
        return self.start(TASKTREE, *arguments)

    def start_agent(self):
        """Return the agent and the seconds until it ran a job: a new schedule, which is planned after all others."""
        self._agents += 1
        name = f"zz{self._agents}"
        self.schedule(name, "1d")
        self.forget_notes()
        began = time.time()
        agent = self.start_tasktree("agent")
        notes = []
        while not (first := [note for note in notes if note.name == name]):
            notes = self.wait_for_notes(len(notes) + 1)
        self.forget_notes()
        return agent, first[0].began - began

    def forget_store(self):
        shutil.rmtree(self.path / ".tasktree", ignore_errors=True)

    def write_item(self, name, text):
        file = self._tasks / f"{name}.yaml"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def numbered(number):
    return f"f{number // _PER_FOLDER}/s{number}"


def stamp(moment):
    return datetime.fromtimestamp(moment, UTC).strftime("%Y%m%dT%H%M%SZ")


def quiet_rules(count):
    """Schedule strings of four kinds, no two alike, none due before tomorrow."""
    tomorrow = int(time.time()) + 86400
    for number in range(count):
        hour, minute = divmod(number // 4 % 1440, 60)
        kinds = f"{hour:02}:{minute:02}:30", f"@{hour:02}:{minute:02}", f"{minute} {hour} * * *"
        when = (*kinds, f"daily at {hour:02}:{minute:02}")[number % 4]
        yield f"{stamp(tomorrow + number)}|99990101|127|{when}"
