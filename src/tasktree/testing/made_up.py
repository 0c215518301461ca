"""The items and settings that a job under test is given in place of a real site's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, cast
from zoneinfo import ZoneInfo

from tasktree.api.after import After
from tasktree.api.current import RunningJob, ScheduleItem
from tasktree.content.item import Item
from tasktree.content.names import parse_guid, path_key
from tasktree.host import clock
from tasktree.settings import CONFIG_NAME, Settings

if TYPE_CHECKING:
    from tasktree.content.view import View

Fields = Mapping[str, object] | None


def item(path: str = "/content/Item", fields: Fields = None, /, **more: object) -> Item:
    """A made-up item. Its values become text, as from a file; `update` and `add_child` work in memory."""
    return Item.from_dict({**(fields or {}), **more}, path)


def command_and_schedule(
    job: RunningJob,
    command: Fields,
    fields: Fields,
    due: datetime | None = None,
    last_run: datetime | None = None,
) -> tuple[Item, ScheduleItem]:
    schedule = ScheduleItem.from_dict(fields, "/system/Tasks/Schedules/Test")
    schedule.due = aware(due or clock.to_datetime(int(clock.now())))
    schedule.after = After()
    schedule.last_run, schedule.last_success = last_run and aware(last_run), None
    declared = schedule["Properties"]
    schedule.properties = job.properties = (declared if isinstance(declared, dict) else {}) | job.properties
    job.schedule = schedule.path
    return item("/system/Tasks/Commands/Test", command), schedule


def aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def made_up_settings(folder: Path) -> Settings:
    """Settings for a test. They are built and not loaded, so that $TASKTREE_STORE cannot lead to a real store."""
    return Settings(
        file=folder / CONFIG_NAME,
        database_agents=(),
        databases={"master": folder / "content"},
        time_zone=ZoneInfo("UTC"),
        code=(),
        store=folder / ".tasktree/tasktree.db",
        server="test",
        features=folder / "features",
    )


class MadeUpSite:
    """The site as a job under test sees it."""

    def __init__(self, settings: Settings, items: Iterable[Item] = ()) -> None:
        self._items = list(items)
        self.settings = settings

    def view(self, database: str | None) -> View:
        return cast("View", self)  # A job asks a view for nothing but `get`.

    def get(self, path_or_id: str) -> Item | None:
        guid, known = parse_guid(path_or_id), list(self._items)
        for each in known:
            if each.id == guid if guid else path_key(each.path) == path_key(path_or_id):
                return each
            known += each.children
        return None
