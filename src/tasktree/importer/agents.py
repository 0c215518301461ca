"""Sitecore's <agent> elements as entries of `scheduling.agents`."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from tasktree.content.item import Value
from tasktree.content.names import field_key, full_path, path_key
from tasktree.errors import TasktreeError
from tasktree.importer.report import Report
from tasktree.importer.skeletons import Skeletons, bare_type, class_name, snake_case
from tasktree.importer.timespans import no_shorter_than, read_interval, timespan
from tasktree.settings import Settings
from tasktree.settings.kinds import METHOD, NAME, TYPE
from tasktree.settings.model import SCHEDULE_ROOT

_DATABASE_AGENT = "sitecore.tasks.databaseagent"


def site_database(name: str, settings: Settings) -> str | None:
    """The site's database that stands for one of Sitecore's."""
    same = next((each for each in settings.databases if each.casefold() == name.casefold()), None)
    return same or (settings.default_database if name.casefold() == "master" else None)


def is_below(path: str, root: str) -> bool:
    return (path_key(path) + "/").startswith(path_key(root) + "/")


@dataclass(slots=True)
class Agents:
    """The entries to add to the config, and what the source's config tells of how often things ran."""

    settings: Settings
    report: Report
    skeletons: Skeletons
    entries: list[dict[str, Value]] = field(default_factory=list)
    _frequency: int = 0  # Zero: the source does not say.
    _polled: list[tuple[str, str, int]] = field(default_factory=list)  # Database, root and interval.
    _roots: list[tuple[str, str]] = field(default_factory=list)
    _names: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._roots += [(agent.database, agent.schedule_root) for agent in self.settings.database_agents]

    def read(self, scheduling: Element) -> None:
        if frequencies := [each.text.strip() for each in scheduling.iterfind("frequency") if each.text]:
            self._read_frequency(frequencies[-1])
        for element in scheduling.iterfind("agent"):
            try:
                self._read_agent(element)
            except (TasktreeError, ValueError) as error:
                self.report.skip("agent", element.get("name") or element.get("type", "<agent>"), str(error))

    def polling(self, database: str, path: str) -> int:
        """How often Sitecore looked at a schedule; zero if it never did. Unless known, as often as we pass."""
        intervals = [each for name, root, each in self._polled if name == database and is_below(path, root)]
        if not intervals:
            return self._frequency or self.settings.frequency or 300
        return min((max(each, self._frequency) for each in intervals if each), default=0)

    def covers(self, database: str, path: str) -> bool:
        return any(name == database and is_below(path, root) for name, root in self._roots)

    def add_root(self, database: str, root: str, log_activity: bool = True) -> None:
        name = f"{database}:{root}"
        if self.covers(database, root):
            self.report.add("agent", name, "present", self.settings.file)
            return
        self._roots.append((database, root))
        entry: dict[str, Value] = {"database": database, "schedule_root": root}
        self.entries.append(entry if log_activity else entry | {"log_activity": "false"})
        self.report.add("agent", name, "imported", self.settings.file)

    def _read_frequency(self, text: str) -> None:
        try:
            self._frequency, _ = read_interval(text)
        except TasktreeError as error:
            self.report.skip("setting", "frequency", str(error))
            return
        if self._frequency != self.settings.frequency:
            reason = "runs start on time here whatever the frequency, and the intervals allow for Sitecore's."
            if not self._frequency:
                reason = "that turned all scheduling off on the server; here what is imported will run."
            self.report.skip("setting", f"frequency {text}", f"the site keeps its own: {reason}")

    def _read_agent(self, element: Element) -> None:
        missing = [name for name in ("type", "interval") if not element.get(name, "").strip()]
        if missing:
            raise ValueError(
                f"it has no {' or '.join(missing)}, so it patches an agent that is not in the source; "
                "import the whole App_Config folder."
            )
        dotnet_type = TYPE.parse(element.attrib["type"].strip())
        interval, notes = read_interval(element.attrib["interval"])
        parameters = _parameters(element)
        logged = str(parameters.pop("log_activity", "")).lower() != "false"
        if bare_type(dotnet_type).lower() == _DATABASE_AGENT:
            self._read_database_agent(element, interval, logged)
            return
        method = METHOD.parse(element.get("method", "").strip() or "Run")
        if interval:
            interval, more = no_shorter_than(interval, self._frequency)
            notes += more
        else:
            notes.append("its interval is zero, so it stays off.")
        if "$(" in str(parameters):
            notes.append("a parameter has a $(variable) that the source does not define; fill it in.")
        if any(word in name for name in parameters for word in ("passw", "secret", "token", "api_key")):
            notes.append("a parameter looks like a secret; write ${NAME} to take it from the environment.")
        name, present = self._name(
            NAME.parse(element.get("name", "").strip() or class_name(dotnet_type)), dotnet_type
        )
        self.skeletons.need(dotnet_type, method, parameters=list(parameters))
        if present:
            self.report.add("agent", name, "present", self.settings.file)
            return
        entry: dict[str, Value] = {
            "name": name,
            "type": dotnet_type,
            "method": method,
            "interval": timespan(interval),
        }
        entry |= {"parameters": parameters} if parameters else {}
        self.entries.append(entry if logged else entry | {"log_activity": "false"})
        self.report.add("agent", name, "imported", self.settings.file, notes)

    def _read_database_agent(self, element: Element, interval: int, logged: bool) -> None:
        given = [(each.text or "").strip() for each in element.iterfind("param")]
        if not given and interval:
            raise ValueError("it names no database, so it patches an agent that is not in the source.")
        name, root = (*given, "", "")[:2]
        database = site_database(name or "master", self.settings)
        root = NAME.parse(full_path(root or SCHEDULE_ROOT))
        if database is None:
            raise ValueError(f"the site has no database {name!r}; add it to `databases` and import again.")
        if given:
            self._polled.append((database, root, interval))
        if not interval:
            raise ValueError("its interval is zero, so it ran nothing.")
        self.add_root(database, root, logged)

    def _name(self, wanted: str, dotnet_type: str) -> tuple[str, bool]:
        """A name that no other agent has, and whether an earlier import gave it to this very agent."""
        existing = {agent.name.casefold(): agent for agent in self.settings.plain_agents}
        same = {bare_type(dotnet_type).casefold(), str(self.skeletons.mapped(dotnet_type)).casefold()}
        names = itertools.chain([wanted], (f"{wanted[:190]} {number}" for number in itertools.count(2)))
        while True:
            key = (name := next(names)).casefold()
            if key not in self._names and (
                key not in existing or bare_type(existing[key].type).casefold() in same
            ):
                self._names.add(key)
                return name, key in existing


def _parameters(element: Element) -> dict[str, Value]:
    """Constructor arguments, which go by their `desc`, and properties."""
    found: dict[str, Value] = {}
    taken: set[str] = set()
    for child in element:
        name = snake_case(child.get("desc", child.tag) if child.tag == "param" else child.tag)
        while field_key(name) in taken:
            name = f"{name}_{len(found) + 1}"
        taken.add(field_key(name))
        found[name] = _value(child)
    return found


def _value(element: Element) -> Value:
    text = (element.text or "").strip()
    facts: dict[str, Value] = {name: value for name, value in element.items() if name not in ("hint", "desc")}
    listed = element.get("hint", "").lower().startswith(("list", "raw"))
    if listed or len({child.tag for child in element}) < len(element):
        return [_value(child) for child in element]
    return text or (facts | _parameters(element)) or ""
