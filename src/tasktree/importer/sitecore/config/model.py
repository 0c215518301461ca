"""Config files, and the agents and SiteCron jobs that they declare."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from tasktree.importer.report import Kind
from tasktree.importer.sitecore.skeletons import bare_type

PATCH = "{http://www.sitecore.net/xmlconfig/}"
SET = "{http://www.sitecore.net/xmlconfig/set/}"
TRANSFORM = "{http://schemas.microsoft.com/XML-Document-Transform}"
TASK_TAGS = ("agent", "sitecronJob")
TASK_SECTIONS = ("scheduling", "sitecronJobLoader")


@dataclass(frozen=True, slots=True, eq=False)
class ConfigFile:
    name: str  # As the report shows it, with forward slashes.
    root: Element
    named: bool = False  # The user named this very file, so it is read whatever its name and place.

    @property
    def sitecore(self) -> Element | None:
        return self.root if self.root.tag == "sitecore" else self.root.find("sitecore")

    @property
    def base_name(self) -> str:
        return self.name.rpartition("/")[2].lower()

    @property
    def deployed_path(self) -> str | None:
        """Its path below App_Config, in lower case; None if it lies elsewhere."""
        _, found, below = f"/{self.name.lower()}".rpartition("/app_config/")
        return below if found else None

    @property
    def is_transform(self) -> bool:
        return any(key.startswith(TRANSFORM) for element in self.root.iter() for key in element.attrib)


@dataclass(slots=True, eq=False)
class ConfigTask:
    """An <agent> or a <sitecronJob>."""

    element: Element
    source: str
    notes: list[str] = field(default_factory=list)
    common_notes: list[str] = field(default_factory=list)
    left_out: str | None = None  # Why Sitecore did not have it.
    doubt: str | None = None  # Why we cannot tell whether Sitecore ran it.
    assumption: str | None = None  # What was filled in, if the source only patches it.
    deleted: bool = False
    unloaded: bool = False  # Its file was not loaded, or its rule does not hold.

    @property
    def kind(self) -> Kind:
        return "agent" if self.element.tag == "agent" else "schedule"

    @property
    def label(self) -> str:
        return self.element.get("name") or self.element.get("type") or f"<{self.element.tag}>"


def tasks_in(element: Element) -> Iterator[Element]:
    """Agents and SiteCron jobs at any depth. Other sections' own <agent> elements have no interval."""
    scheduled = {agent for section in element.iter("scheduling") for agent in section}
    for each in element.iter():
        is_agent = each.tag == "agent" and (each in scheduled or "interval" in each.attrib)
        if is_agent or each.tag == "sitecronJob":
            yield each


def is_patch(element: Element) -> bool:
    """Whether it changes or deletes another element, instead of being one."""
    return any(child.tag.startswith(PATCH) for child in element) or any(
        key.startswith(SET) for key in element.attrib
    )


def deletes(patch: Element) -> bool:
    return any(child.tag in (f"{PATCH}delete", f"{PATCH}d") for child in patch)


def turns_off(patch: Element) -> bool:
    """Whether it deletes a task, gives it the interval zero, or disables a SiteCron job."""
    intervals = [patch.get("interval"), patch.get(f"{SET}interval")]
    intervals += [each.get("value") or each.text for each in patch if each.get("name") == "interval"]
    last = next((text for text in reversed(intervals) if text is not None), "none")
    return deletes(patch) or not last.strip("0:. \r\n\t") or patch.findtext("disable") == "1"


def is_complete(task: Element) -> bool:
    """Whether it says enough to run without another element of the same name."""
    if task.tag == "sitecronJob":
        return task.find("type") is not None or "ref" in task.attrib
    if "ref" in task.attrib:
        return True
    has_database = not is_database_agent(task) or task.find("param") is not None
    return bool(task.get("type", "").strip() and task.get("interval", "").strip()) and has_database


def is_database_agent(agent: Element) -> bool:
    return bare_type(agent.get("type", "")).lower() == "sitecore.tasks.databaseagent"


def same_task(one: Element, other: Element) -> bool:
    """Whether two elements are meant as the same task, although their other attributes differ."""

    def identity(element: Element) -> list[str]:
        parameters = element.findall("param") if is_database_agent(element) else []
        texts = [bare_type(element.get("type", "")), *(each.text or "" for each in parameters)]
        return [re.sub(r"\s+", "", text).lower() for text in texts]

    if one.tag != other.tag:
        return False
    if one.get("name") and other.get("name"):
        return one.get("name") == other.get("name")
    if one.get("method") and other.get("method") and one.get("method") != other.get("method"):
        return False
    return bool(one.get("type")) and identity(one) == identity(other)
