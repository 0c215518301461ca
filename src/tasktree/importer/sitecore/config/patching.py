"""Merges config files as Sitecore does, and keeps track of what became of each agent and SiteCron job.

A rule such as role:require="Standalone" limits a part of the config to some servers.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

from tasktree.importer.report import ImportReport, assumed
from tasktree.importer.sitecore.config import stock
from tasktree.importer.sitecore.config.model import (
    PATCH,
    SET,
    TASK_SECTIONS,
    TASK_TAGS,
    ConfigFile,
    ConfigTask,
    deletes,
    is_complete,
    is_database_agent,
    is_patch,
    same_task,
    turns_off,
)

_REQUIRE = re.compile(r"\{http://www\.sitecore\.net/xmlconfig/([^/]+)/?\}require")
_DEFAULT_ROLES = {"standalone", "contentmanagement"}
ROLE_ASSUMED = assumed(
    "the server's role is Standalone or ContentManagement, since the source has no Web.config with role:define."
)
_MOST_ELEMENTS = 10_000


@dataclass(frozen=True, slots=True)
class Condition:
    """What the rules on an element and on its ancestors come to."""

    unmet: str | None = None  # A rule that does not hold.
    unknown: str | None = None  # A rule that the source does not settle.
    role_assumed: bool = False


class Rules:
    def __init__(self, files: Sequence[ConfigFile]) -> None:
        self._defined: dict[str, set[str]] = {}
        for file in files:
            for setting in file.root.iterfind("appSettings/add"):
                prefix, _, rest = setting.get("key", "").lower().partition(":")
                if rest == "define":
                    self._defined[prefix] = set(re.findall(r"[\w.-]+", setting.get("value", "").lower()))

    def condition(self, element: Element, outer: Condition) -> Condition:
        for key, rule in element.items():
            if not (match := _REQUIRE.fullmatch(key)) or not rule.strip():
                continue
            prefix = match[1].lower()
            defined = self._defined.get(prefix, _DEFAULT_ROLES if prefix == "role" else None)
            holds = None if defined is None else _holds(rule, defined)
            text = f"{match[1]}:require={rule!r:.200}"
            outer = Condition(
                unmet=outer.unmet or (text if holds is False else None),
                unknown=outer.unknown or (text if holds is None else None),
                role_assumed=outer.role_assumed or (prefix == "role" and prefix not in self._defined),
            )
        return outer


def _holds(rule: str, defined: set[str]) -> bool | None:
    """Whether a rule such as `Standalone or (ContentManagement and !Indexing)` is met; None if unreadable."""

    def token(match: re.Match[str]) -> str:
        word = "not" if match[0] == "!" else match[0]
        return f" {word if word in ('and', 'or', 'not') else word in defined} "

    def value(node: ast.expr) -> bool:
        if isinstance(node, ast.BoolOp):
            return (all if isinstance(node.op, ast.And) else any)(map(value, node.values))
        if isinstance(node, ast.UnaryOp):
            return not value(node.operand)
        if isinstance(node, ast.Constant):
            return node.value is True
        raise SyntaxError(rule)

    try:
        return value(ast.parse(re.sub(r"!|[^\s()!]+", token, rule[:500].lower()).strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        return None


class _Origin(NamedTuple):
    """The file that an element is in, and the rules under which it stands there."""

    file: str
    condition: Condition


class Merger:
    """Merges a section of <sitecore> when it is first asked for, since most of them have no bearing on tasks."""

    def __init__(
        self,
        files: Sequence[ConfigFile],
        included_from: Mapping[Element, str],
        report: ImportReport,
        dump: bool,
    ) -> None:
        self.tasks: dict[Element, ConfigTask] = {}
        self.unapplied: list[ConfigTask] = []  # Those whose rule does not hold.
        self._files, self._included_from, self._report, self._dump = files, included_from, report, dump
        self._rules = Rules(files)
        self._sections: dict[str, Element] = {}
        self._unmatched: list[tuple[Element, Element, _Origin]] = []
        self._holds_tasks = False

    def section(self, tag: str) -> Element:
        """A <sitecore> element that holds only the merged children with this tag."""
        if tag not in self._sections:
            self._sections[tag] = merged = Element("sitecore")
            self._holds_tasks = tag in TASK_SECTIONS
            for file in self._files:
                self._merge_file(merged, file, tag)
            for parent, patch, origin in self._unmatched:
                self._merge_late(parent, patch, origin)
            self._unmatched.clear()
        return self._sections[tag]

    def _merge_file(self, merged: Element, file: ConfigFile, tag: str) -> None:
        if (sitecore := file.sitecore) is None:
            return
        sections = [child for child in sitecore if child.tag == tag]
        if sum(1 for section in sections for _ in section.iter()) > _MOST_ELEMENTS:
            self._report.skip("file", file.name, f"<{tag}> is over the limit of {_MOST_ELEMENTS:,} elements.")
            return
        origin = self._origin(sitecore, self._origin(file.root, _Origin(file.name, Condition())))
        self._merge_children(merged, sections, origin)

    def _origin(self, element: Element, outer: _Origin) -> _Origin:
        condition = outer.condition if self._dump else self._rules.condition(element, outer.condition)
        return _Origin(self._included_from.get(element, outer.file), condition)

    def _is_task(self, element: Element) -> bool:
        return self._holds_tasks and element.tag in TASK_TAGS

    def _merge_children(self, target: Element, children: Sequence[Element], outer: _Origin) -> None:
        earlier = list(target)
        for child in children:
            origin = self._origin(child, outer)
            if origin.condition.unmet:
                self._leave_out(child, origin)
            elif child.tag in (f"{PATCH}attribute", f"{PATCH}a"):
                if not origin.condition.unknown or origin.condition == outer.condition:
                    target.set(child.get("name", ""), child.get("value") or (child.text or "").strip())
                elif target in self.tasks:
                    self._cannot_tell(self.tasks[target], origin)
            elif not child.tag.startswith("{"):
                # Two equal elements in one file stay separate, unless one of them says that it is a patch.
                amends = is_patch(child) or child.tag in TASK_SECTIONS
                self._merge_child(target, child, origin, list(target) if amends else earlier)

    def _merge_child(
        self, parent: Element, child: Element, origin: _Origin, candidates: list[Element]
    ) -> None:
        places = {way: child.get(PATCH + way) for way in ("instead", "i", "before", "b", "after", "a")}
        if replaced := places["instead"] or places["i"]:
            self._replace(parent, replaced, origin)
        is_new = any(places.values())  # The position itself does not matter here.
        match = None if is_new else _first_match(child, candidates, parent)
        needs_a_match = self._is_task(child) and (is_patch(child) or not is_complete(child))
        if match is None and not is_new and needs_a_match:
            match = self._stock_agent_for(parent, child, origin)
            if match is None and (deletes(child) or not is_complete(child)):
                self._unmatched.append((parent, child, origin))
                return
        if match is not None:
            self._patch(parent, match, child, origin)
        elif not deletes(child) and (self._holds_tasks or not origin.condition.unknown):
            self._add(parent, child, origin)

    def _add(self, parent: Element, child: Element, origin: _Origin) -> Element:
        element = SubElement(parent, child.tag, _plain_attributes(child))
        if self._is_task(child):
            self.tasks[element] = task = ConfigTask(element, origin.file)
            task.common_notes += [ROLE_ASSUMED] if origin.condition.role_assumed else []
            if origin.condition.unknown:
                self._cannot_tell(task, origin)
                origin = _Origin(origin.file, Condition())
        self._apply(element, child, origin)
        return element

    def _patch(self, parent: Element, target: Element, patch: Element, origin: _Origin) -> None:
        task = self.tasks.get(target)
        if origin.condition.unknown and (task or deletes(patch) or not len(patch) or is_patch(patch)):
            self._leave_undecided(target, patch, origin)
        elif deletes(patch):
            self._remove(parent, target, f"{origin.file} deletes it", deleted=True)
        else:
            if task and origin.file != task.source:
                task.notes.append(f"it is patched by {origin.file}.")
            self._apply(target, patch, origin)

    def _apply(self, target: Element, patch: Element, origin: _Origin) -> None:
        for key, value in patch.items():
            if key.startswith(SET):
                target.set(key.removeprefix(SET), value)
        if (patch.text or "").strip():
            target.text = patch.text
        self._merge_children(target, list(patch), origin)

    def _replace(self, parent: Element, selector: str, origin: _Origin) -> None:
        try:
            old = select(parent, selector)
            if old is None and parent.tag == "scheduling":
                agents = Element("scheduling")
                agents.extend(map(stock.database_agent, stock.DATABASE_AGENTS))
                if (meant := select(agents, selector)) is not None:
                    old = self._add_stock_agent(parent, meant, origin)
        except SyntaxError:
            if self._holds_tasks:
                reason = "this selector is not understood, so the tasks that it might replace are turned off."
                self._report.skip("setting", f"patch:instead={selector!r:.200}", reason, source=origin.file)
                for task in filter(None, map(self.tasks.get, parent)):
                    task.doubt = f"a selector in {origin.file} that is not understood may replace it"
            return
        if old is not None and origin.condition.unknown:
            self._leave_undecided(old, None, origin)
        elif old is not None:
            self._remove(parent, old, f"{origin.file} replaces it", deleted=False)

    def _remove(self, parent: Element, element: Element, reason: str, *, deleted: bool) -> None:
        parent.remove(element)
        for task in filter(None, map(self.tasks.get, element.iter())):
            task.left_out, task.deleted = reason, deleted

    def _stock_agent_for(self, parent: Element, patch: Element, origin: _Origin) -> Element | None:
        """Sitecore's own agent that a patch applies to, since a source often has only the patches."""
        name = patch.get("name") or ("Master_Database_Agent" if is_database_agent(patch) else "")
        if name not in stock.DATABASE_AGENTS or patch.tag != "agent":
            return None
        if is_complete(patch) and not deletes(patch):
            return None
        agent = stock.database_agent(name)
        agent.set("interval", patch.get("interval") or agent.attrib["interval"])
        return self._add_stock_agent(parent, agent, origin)

    def _add_stock_agent(self, parent: Element, agent: Element, origin: _Origin) -> Element | None:
        if any(same_task(agent, known) for known in self.tasks):
            return None
        element = self._add(parent, agent, _Origin(origin.file, Condition()))
        self.tasks[element].assumption = assumed(
            f"{origin.file} patches Sitecore's own {agent.get('name')}, which is not in the source "
            "and by default runs every 10 minutes."
        )
        return element

    def _merge_late(self, parent: Element, patch: Element, origin: _Origin) -> None:
        """A patch for a task that no earlier file has. Projects are often deployed in another order."""
        match = _first_match(patch, list(parent), parent)
        if match is None or self.tasks[match].source == origin.file:
            reason = (
                f"it {'deletes' if deletes(patch) else 'patches'} a task that is not in the source, or whose "
                "attributes differ; import the whole App_Config folder or a showconfig dump"
            )
            self.tasks[patch] = ConfigTask(patch, origin.file, left_out=reason)
        elif deletes(patch):
            self.tasks[match].doubt = f"{origin.file} deletes it, but would be loaded before it"
        else:
            self.tasks[match].notes.append(
                assumed(f"{origin.file} is loaded after {self.tasks[match].source}.")
            )
            self._patch(parent, match, patch, origin)

    def _leave_out(self, element: Element, origin: _Origin) -> None:
        reason = f"it is only for servers where {origin.condition.unmet} holds"
        notes = [ROLE_ASSUMED] if origin.condition.role_assumed else []
        for each in filter(self._is_task, element.iter()):
            self.unapplied.append(ConfigTask(each, origin.file, list(notes), left_out=reason, unloaded=True))

    def _leave_undecided(self, target: Element, patch: Element | None, origin: _Origin) -> None:
        """Do not apply a patch whose rule is unknown. If it might have stopped a task, that one is in doubt."""
        tasks = [self.tasks[each] for each in target.iter() if each in self.tasks]
        if patch is None or turns_off(patch):
            for task in tasks:
                self._cannot_tell(task, origin)
        elif tasks:
            note = assumed(f"the patch in {origin.file} under {origin.condition.unknown} does not apply.")
            tasks[0].notes.append(note)
        if self._holds_tasks and not tasks and patch is not None:
            reason = (
                f"it is not applied, as the source does not say whether {origin.condition.unknown} holds."
            )
            self._report.skip("setting", f"<{patch.tag}>", reason, source=origin.file)

    def _cannot_tell(self, task: ConfigTask, origin: _Origin) -> None:
        task.doubt = f"the source does not say whether {origin.condition.unknown} in {origin.file} holds"


def select(parent: Element, selector: str) -> Element | None:
    """The first element that an XPath names. Raises SyntaxError for more than names, attributes and `and`."""
    path = re.sub(r"(?<=['\"])\s+and\s+(?=@)", "][", selector.strip())
    try:
        return parent.find(path)
    except (KeyError, TypeError) as error:
        raise SyntaxError(selector) from error


def _first_match(patch: Element, candidates: list[Element], parent: Element) -> Element | None:
    """Sitecore matches by the tag and all of the patch's ordinary attributes."""
    attributes = _plain_attributes(patch).items()
    matches = (each for each in candidates if each.tag == patch.tag and attributes <= each.attrib.items())
    return next((each for each in matches if each in parent), None)


def _plain_attributes(element: Element) -> dict[str, str]:
    return {key: value for key, value in element.items() if not key.startswith("{")}
