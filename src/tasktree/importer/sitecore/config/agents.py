"""Turns Sitecore's <agent> elements into entries of `scheduling.agents`."""

from __future__ import annotations

import itertools
from xml.etree.ElementTree import Element

from tasktree.content.item import Value
from tasktree.content.names import field_key, full_path, path_key
from tasktree.errors import TasktreeError
from tasktree.importer.changes import SiteChanges
from tasktree.importer.report import EntryStatus, ReportEntry
from tasktree.importer.sitecore.config import stock
from tasktree.importer.sitecore.config.model import ConfigTask, is_complete, is_database_agent, is_patch
from tasktree.importer.sitecore.config.reading import Config
from tasktree.importer.sitecore.skeletons import Skeletons, bare_type, class_name, snake_case
from tasktree.importer.sitecore.timespans import (
    FREQUENCY_ZERO,
    DatabaseAgents,
    Polling,
    no_shorter_than,
    read_interval,
    timespan,
)
from tasktree.settings import Settings
from tasktree.settings.kinds import METHOD, NAME, TYPE
from tasktree.settings.model import SCHEDULE_ROOT
from tasktree.text.secrets import looks_secret

_UNDERSTOOD_ATTRIBUTES = {"name", "type", "method", "interval", "resolve", "singleinstance", "desc", "ref"}
_HOUSEKEEPING = "Sitecore's own housekeeping, turned off"


def site_database(name: str, settings: Settings) -> str | None:
    """The site's database that stands for one of Sitecore's."""
    same = next((each for each in settings.databases if each.casefold() == name.casefold()), None)
    return same or (settings.default_database if name.casefold() == "master" else None)


class AgentPlanner:
    """Gives each agent one entry in the report, and adds those that come over to the changes."""

    def __init__(self, config: Config, changes: SiteChanges, skeletons: Skeletons) -> None:
        self._config, self._changes, self._skeletons = config, changes, skeletons
        self._settings, self._report = changes.settings, changes.report
        self._database_agents = DatabaseAgents(self._settings.frequency, config.dump)
        self._names: set[str] = set()
        self._first_of_a_kind: dict[tuple[str | None, ...], ConfigTask] = {}

    def plan(self) -> DatabaseAgents:
        if self._config.frequency:
            self._read_frequency(self._config.frequency)
        for task in self._config.tasks:
            if task.kind != "agent":
                continue
            try:
                if is_database_agent(task.element):
                    self._plan_database_agent(task)
                else:
                    self._plan_plain_agent(task)
            except (TasktreeError, ValueError) as error:
                reasons = [f"{task.left_out}."] if task.left_out else []
                self._report.skip("agent", task.label, *reasons, str(error), *task.notes, source=task.source)
        return self._database_agents

    def _read_frequency(self, text: str) -> None:
        try:
            self._database_agents.frequency = frequency = read_interval(text)[0]
        except TasktreeError as error:
            self._report.skip("setting", "frequency", str(error))
            return
        if frequency != self._settings.frequency:
            reason = "runs start on time here whatever the frequency, and the intervals allow for Sitecore's."
            if not frequency:
                reason = "zero turned all of Sitecore's agents off, so they and their schedules are off here."
            self._report.skip("setting", f"frequency {text}", f"the site keeps its own: {reason}")

    def _interval(self, task: ConfigTask) -> tuple[int, str | None, list[str]]:
        """The seconds; why it did not run or may not have; and notes."""
        try:
            seconds, notes = read_interval(task.element.get("interval", ""))
        except TasktreeError as error:
            task.doubt = f"its interval cannot be read ({str(error).rstrip('.')})"
            return 0, task.doubt, []
        if self._database_agents.frequency == 0:
            return seconds, FREQUENCY_ZERO, notes
        return seconds, task.doubt if seconds else "its interval is zero", notes

    def _plan_database_agent(self, task: ConfigTask) -> None:
        element = task.element
        if task.left_out and (is_patch(element) or not is_complete(element)):
            raise ValueError(f"{task.left_out}.")
        database, root = self._place(element)
        seconds, off, notes = self._interval(task)
        task.notes += [task.assumption] if task.assumption else []
        if off := task.left_out or off:
            # A disabled copy of the stock agent does not mean that the stock agent was off.
            is_copy = path_key(root) == path_key(SCHEDULE_ROOT) and task.label not in stock.DATABASE_AGENTS
            if task.unloaded and is_copy:
                raise ValueError(f"{off}.")
            verb = "may not have run" if off == task.doubt else "did not run"
            reason = f"its database agent, {task.label}, {verb}: {off}"
            self._database_agents.add(database, root, Polling(off=reason))
            effect = f"the schedules that only it ran, below {root}, come over turned off, now or in a later import."
            self._report.skip("agent", task.label, f"{off}.", effect, *task.notes, source=task.source)
            return
        self._database_agents.add(database, root, Polling(seconds, assumption=task.assumption))
        notes += _attribute_notes(element)
        notes += [
            f"its <{child.tag}> is not understood, and is left out."
            for child in element
            if child.tag != "param" and field_key(child.tag) != "logactivity"
        ]
        present = self._changes.has_agent_for(database, root)
        if not present:
            self._changes.add_database_agent(database, root, log_activity=_logs(_parameters(element)))
        name = f"{element.get('name') or 'DatabaseAgent'} ({database}:{root})"
        self._add_entry(task, name, task.notes + notes, present=present)

    def _add_entry(
        self, task: ConfigTask, name: str, notes: list[str], *, present: bool, group: str | None = None
    ) -> None:
        status: EntryStatus = "present" if present else "imported"
        file = self._settings.file
        self._report.add(
            ReportEntry("agent", name, status, file, notes, task.source, task.common_notes, group)
        )

    def _place(self, agent: Element) -> tuple[str, str]:
        """The site's database and the schedule root that a database agent's parameters name."""
        texts = [(each.text or "").strip() for each in agent.iterfind("param")]
        if not texts or not all(texts) or any("$(" in text for text in texts):
            raise ValueError(
                "the source does not give its database or its schedule root; "
                "import the whole App_Config folder or a showconfig dump."
            )
        database = site_database(texts[0], self._settings)
        if database is None:
            raise ValueError(
                f"the site has no database {texts[0]!r}; add it to `databases` and import again."
            )
        return database, NAME.parse(full_path(texts[1] if len(texts) > 1 else SCHEDULE_ROOT))

    def _plan_plain_agent(self, task: ConfigTask) -> None:
        element = task.element
        if task.left_out:
            raise ValueError(f"{task.left_out}.")
        if not element.get("type", "").strip():
            raise ValueError("it has no type.")
        dotnet_type = TYPE.parse(element.attrib["type"].strip())
        method = METHOD.parse(element.get("method", "").strip() or "Run")
        wanted_name = NAME.parse(element.get("name", "").strip() or class_name(dotnet_type))
        parameters = _parameters(element)
        logs = _logs(parameters)
        if "schedule_root" in parameters:
            self._note_custom_database_agent(task)

        seconds, off, notes = self._interval(task)
        is_housekeeping = stock.is_housekeeping(element, task.source, seconds)
        if off or is_housekeeping:
            restore = f" To turn it on, set its interval to {timespan(seconds)}." if seconds else ""
            notes.append(f"it is turned off: {off or 'it only looked after Sitecore itself'}.{restore}")
            seconds = 0
        else:
            seconds, more = no_shorter_than(seconds, self._database_agents.frequency or 0)
            notes += more + self._twin_notes(task)
            task.common_notes += filter(None, [self._database_agents.frequency_assumption(seconds)])
        notes += _attribute_notes(element) + _parameter_notes(parameters)

        name, present = self._free_name(wanted_name, dotnet_type)
        self._skeletons.need(dotnet_type, method, list(parameters), housekeeping=is_housekeeping)
        if not present:
            entry: dict[str, Value] = {"name": name, "type": dotnet_type, "method": method}
            entry["interval"] = timespan(seconds)
            entry |= {"parameters": parameters} if parameters else {}
            self._changes.agents.append(entry if logs else entry | {"log_activity": "false"})
        notes = self._difference(name, seconds) if present else task.notes + notes
        self._add_entry(task, name, notes, present=present, group=_HOUSEKEEPING if is_housekeeping else None)

    def _note_custom_database_agent(self, task: ConfigTask) -> None:
        try:
            database, root = self._place(task.element)
        except ValueError:
            return
        reason = f"it was left to {task.element.get('type')}, and we cannot tell what that agent ran"
        self._database_agents.add(database, root, Polling(off=reason))

    def _twin_notes(self, task: ConfigTask) -> list[str]:
        key = tuple(map(task.element.get, ("name", "type", "method")))
        first = self._first_of_a_kind.setdefault(key, task)
        if first.source == task.source:
            return []
        return [
            f"{first.source} has such an agent too. Their attributes differ, so Sitecore ran both, as we do."
        ]

    def _difference(self, name: str, seconds: int) -> list[str]:
        """Notes on how an agent that is in the site already differs from the source's."""
        own = next(each for each in self._settings.plain_agents if each.name.casefold() == name.casefold())
        if own.interval == seconds:
            return []
        return [f"its interval is {timespan(own.interval)}; this source would give it {timespan(seconds)}."]

    def _free_name(self, wanted: str, dotnet_type: str) -> tuple[str, bool]:
        """A name that no other agent has, and whether an earlier import already added this agent under it."""
        existing = {agent.name.casefold(): agent for agent in self._settings.plain_agents}
        same = {bare_type(dotnet_type).casefold(), str(self._skeletons.mapped(dotnet_type)).casefold()}
        names = itertools.chain([wanted], (f"{wanted[:190]} {number}" for number in itertools.count(2)))
        while True:
            key = (name := next(names)).casefold()
            if key not in self._names and (
                key not in existing or bare_type(existing[key].type).casefold() in same
            ):
                self._names.add(key)
                return name, key in existing


def _logs(parameters: dict[str, Value]) -> bool:
    """Takes LogActivity out of the parameters, since it is a setting of the agent here."""
    return str(parameters.pop("log_activity", "")).lower() != "false"


def _attribute_notes(agent: Element) -> list[str]:
    return [
        f"its attribute {name}={value!r:.80} is not understood, and is left out."
        for name, value in agent.items()
        if name.lower() not in _UNDERSTOOD_ATTRIBUTES
    ]


def _parameter_notes(parameters: dict[str, Value]) -> list[str]:
    notes = []
    if "$(" in str(parameters):
        notes.append("a parameter has a $(variable) that the source does not define; fill it in.")
    if any(map(looks_secret, parameters)):
        notes.append("a parameter looks like a secret; write ${NAME} to take it from the environment.")
    return notes


def _parameters(element: Element) -> dict[str, Value]:
    """Its constructor's arguments, named after their `desc`, and its properties."""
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
