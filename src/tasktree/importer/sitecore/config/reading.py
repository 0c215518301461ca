"""From a source's config files to the tasks that they declare, each exactly once."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import eq
from xml.etree.ElementTree import Element

from tasktree.importer.report import ImportReport
from tasktree.importer.sitecore.config.load_order import is_for_development, load_order
from tasktree.importer.sitecore.config.model import (
    TASK_SECTIONS,
    TASK_TAGS,
    TRANSFORM,
    ConfigFile,
    ConfigTask,
    is_complete,
    is_patch,
    same_task,
    tasks_in,
    turns_off,
)
from tasktree.importer.sitecore.config.patching import Merger, select

_MOST_INCLUDED_ELEMENTS = 500_000
_MOST_LEVELS = 4
# Sitecore's own config includes these, and they hold no tasks.
_STOCK_INCLUDES = ("commands.config", "portraits.config", "prototypes.config")
_VARIABLE = re.compile(r"\$\(([\w:.-]+)\)")
_REFERENCE = re.compile(r"(?:/?sitecore/|/)?(?P<path>(?P<section>[\w.-]+).*?)(?:/@(?P<attribute>[\w.-]+))?")
_LONGEST_VALUE = 10_000
_MOST_REFERENCES = 100  # For one task. It also ends a cycle.
_DEEPEST_REFERENCE = 32


@dataclass(slots=True)
class Config:
    tasks: list[ConfigTask] = field(default_factory=list)
    frequency: str | None = None
    dump: str | None = None  # The name of the showconfig dump, if that is what was read.


def read_config(files: Sequence[ConfigFile], report: ImportReport) -> Config:
    """What is not understood goes into the report. The tasks do not: that is left to the caller."""
    order = load_order(files)
    includes = Includes(files, report)
    for file in order.loaded:
        includes.expand(file)
    loaded = [file for file in order.loaded if file not in includes.used]
    merger = Merger(loaded, includes.sources, report, dump=order.is_dump)
    scheduling = merger.section("scheduling")
    merger.section("sitecronJobLoader")
    references = References(merger)

    config = Config(dump=loaded[0].name if order.is_dump and loaded else None)
    for element in scheduling.iterfind("scheduling/*"):
        if element.tag == "frequency":
            missing = references.resolve(element)
            config.frequency = f"ref={missing[0]}" if missing else (element.text or "").strip()
        elif element.tag != "agent":
            names = [
                each.name for each in loaded if each.root.find(f".//scheduling/{element.tag}") is not None
            ]
            reason = "this element of <scheduling> is not understood; see whether it changed how tasks ran."
            report.skip("setting", f"<{element.tag}>", reason, source=", ".join(names) or None)

    for task in merger.tasks.values():
        for reference in references.resolve(task.element):
            task.notes.append(f"ref={reference!r:.200} leads to no value in the source; fill it in by hand.")
    _doubt_namesakes(merger.tasks.values())
    config.tasks = [task for task in merger.tasks.values() if task.deleted or not task.left_out]
    for task in merger.tasks.values():
        if task.left_out and not task.deleted:
            _add_left_out(config, task, keep_patch=True)
    for task in merger.unapplied:
        _add_left_out(config, task, keep_patch=False)
    for file, reason in order.not_loaded.items():
        for element in tasks_in(file.root) if file not in includes.used else ():
            task = ConfigTask(element, file.name, left_out=reason, unloaded=True)
            _add_left_out(config, task, keep_patch=file.is_transform and not order.is_dump)
        if file.is_transform and not order.is_dump:
            _report_transform(file, config.tasks, report)
    return config


def _report_transform(file: ConfigFile, tasks: list[ConfigTask], report: ImportReport) -> None:
    """Name what a transform does to many tasks at once. Those that it would stop come over off."""
    # Acme.Release.config and Acme.config.transform change Acme.config.
    stem = re.sub(r"(\.[^.]+)?\.config$|\.config\.[^.]+$", "", file.base_name)
    own = [task for task in tasks if task.source.rpartition("/")[2].lower() == f"{stem}.config"]
    inside = [
        each for section in file.root.iter() if section.tag in TASK_SECTIONS for each in (section, *section)
    ]
    for element in dict.fromkeys([file.root, *file.root.iterfind("sitecore"), *inside]):
        action = element.get(f"{TRANSFORM}Transform", "")
        is_one_task = (
            element.tag in TASK_TAGS
            and (element.get("name") or element.get("type"))
            and (action != "RemoveAll" or f"{TRANSFORM}Locator" in element.attrib)
        )
        stopped: list[ConfigTask] = []
        if element.tag == "frequency" and not (element.text or "none").strip("0:. \r\n\t"):
            stopped = [task for task in tasks if task.kind == "agent"]
        elif action in ("Remove", "RemoveAll", "Replace") and element.tag != "frequency":
            section = {"scheduling": "agent", "sitecronJobLoader": "sitecronJob"}.get(
                element.tag, element.tag
            )
            kept = [each for each in tasks_in(element) if action == "Replace" and not turns_off(each)]
            stopped = [
                task
                for task in own
                if (section not in TASK_TAGS or task.element.tag == section)
                and not any(same_task(task.element, each) for each in kept)
            ]
        if is_one_task or not (stopped or (action and element in inside)):
            continue
        reason = (
            f"{file.name} is a build-time transform, and its {action or 'value':.80} was not applied; "
            "import the transformed config."
        )
        report.skip("setting", f"<{element.tag}>", reason, source=file.name)
        for task in () if is_for_development(file) else stopped:
            task.doubt = f"the transform {file.name} stops it, if the build applied that"


def _doubt_namesakes(tasks: Iterable[ConfigTask]) -> None:
    """A later file may mean to turn a task off by its name, but miss it because another attribute differs."""
    by_name: dict[tuple[str, str], ConfigTask] = {}
    for task in tasks:
        if not (name := task.element.get("name")) or task.deleted:
            continue
        first = by_name.setdefault((task.kind, name), task)
        if first.left_out:
            by_name[task.kind, name] = task
        elif first.source != task.source and turns_off(task.element):
            first.doubt = f"{task.source} turns off a task of this name whose other attributes differ"


def _add_left_out(config: Config, task: ConfigTask, *, keep_patch: bool) -> None:
    """Another version of a task that is known already becomes a note on that one."""
    versions = [each for each in config.tasks if same_task(each.element, task.element)]
    if task.unloaded and not is_patch(task.element):  # Two that stand side by side in one file are two tasks.
        versions = [each for each in versions if not (each.unloaded and each.source == task.source)]
    if not versions:
        if keep_patch or (is_complete(task.element) and not is_patch(task.element)):
            config.tasks.append(task)
    elif not config.dump:
        known = min(versions, key=lambda each: each.left_out is not None)
        taken = "" if known.left_out or known.source == task.source else f"{known.source} was taken, and "
        known.notes.append(f"{taken}the version in {task.source} was left out: {task.left_out}.")


class Includes:
    """Puts the content of the files that <sc.include> names in its place."""

    def __init__(self, files: Sequence[ConfigFile], report: ImportReport) -> None:
        self.used: set[ConfigFile] = set()
        self.sources: dict[Element, str] = {}  # The file that each included element came from.
        self._files, self._report = files, report

    def expand(self, file: ConfigFile) -> None:
        """Changes the file's elements in place."""
        if file.sitecore is not None:
            self._expand(file.sitecore, [file], holds_tasks=False)

    def _expand(self, parent: Element, chain: list[ConfigFile], *, holds_tasks: bool) -> None:
        children = []
        for child in parent:
            if child.tag == "sc.include":
                children += self._content(child, parent, chain, holds_tasks=holds_tasks)
            else:
                self._expand(child, chain, holds_tasks=holds_tasks or child.tag in TASK_SECTIONS)
                children.append(child)
        parent[:] = children

    def _content(
        self, include: Element, parent: Element, chain: list[ConfigFile], *, holds_tasks: bool
    ) -> list[Element]:
        path = include.get("file", "")
        file = self._find(path, chain[-1])
        if file is None:
            reason = "that file is not in the source or cannot be read, so any tasks in it are missing."
        elif file in chain or len(chain) > _MOST_LEVELS:
            reason = f"it includes itself, or is over the limit of {_MOST_LEVELS} levels of includes."
        elif len(self.sources) > _MOST_INCLUDED_ELEMENTS:
            reason = f"the includes are over the limit of {_MOST_INCLUDED_ELEMENTS:,} elements."
        else:
            self.used.add(file)
            content = copy.deepcopy(file.root)
            content.tag = parent.tag
            self.sources |= dict.fromkeys(content.iter(), file.name)
            self._expand(content, [*chain, file], holds_tasks=holds_tasks)
            for child in content:  # A rule on the include applies to all that it brings.
                child.attrib |= {key: value for key, value in include.items() if key.endswith("}require")}
            return list(content)
        if holds_tasks or (parent.tag == "sitecore" and not path.lower().endswith(_STOCK_INCLUDES)):
            self._report.skip("setting", f"sc.include of {path:.200}", reason, source=chain[-1].name)
        return []

    def _find(self, path: str, including: ConfigFile) -> ConfigFile | None:
        """Of several projects' files with that path, the one nearest to the including file."""
        ending = "/" + path.lower().replace("\\", "/").lstrip("~/")
        found = [file for file in self._files if f"/{file.name.lower()}".endswith(ending)]
        if not found and ending.startswith("/app_config/"):  # The folder may have been renamed.
            ending = ending.removeprefix("/app_config")
            found = [file for file in self._files if f"/{file.name.lower()}".endswith(ending)]
        folders = including.name.split("/")
        return max(found, key=lambda file: sum(map(eq, file.name.split("/"), folders)), default=None)


class References:
    """Fills in `ref="path"` attributes and `$(name)` variables."""

    def __init__(self, merger: Merger) -> None:
        self._merger = merger
        self._variables = {
            each.get("name", "").lower(): each.get("value", "") for each in merger.section("sc.variable")
        }
        self._followed = 0

    def resolve(self, element: Element) -> list[str]:
        """Changes the element in place. Returns the references that lead nowhere; their `ref` stays."""
        self._followed = 0
        missing: list[str] = []
        self._resolve(element, {}, missing, 0)
        return missing

    def _resolve(self, element: Element, outer: dict[str, str], missing: list[str], level: int) -> None:
        # Besides <sc.variable>, a variable may name an attribute of the element or of one of its ancestors.
        def variables() -> dict[str, str]:
            return outer | {key.lower(): value for key, value in element.items() if "$(" not in value}

        while "ref" in element.attrib:
            reference = self._expand(element.attrib["ref"], variables())
            if level > _DEEPEST_REFERENCE or not self._follow(element, reference):
                missing.append(reference)
                break
        known = variables()
        element.text = self._expand(element.text or "", known)
        element.attrib = {key: self._expand(value, known) for key, value in element.items()}
        for child in element:
            self._resolve(child, known, missing, level + 1)

    def _follow(self, element: Element, reference: str) -> bool:
        """Give the element the content that it refers to. Its own attributes and children win."""
        self._followed += 1
        match = _REFERENCE.fullmatch(reference.strip())
        if match is None or self._followed > _MOST_REFERENCES:
            return False
        try:
            target = select(self._merger.section(match["section"]), match["path"])
        except SyntaxError:
            return False
        if target is None or (match["attribute"] and match["attribute"] not in target.attrib):
            return False
        if "type" in target.attrib and not match["attribute"] and element.tag != "agent":
            return False  # A .NET object, such as a database, has no value that we could pass on.
        del element.attrib["ref"]
        if match["attribute"] or target.tag == "setting":
            element.text = target.get(match["attribute"] or "value", "")
        else:
            element.text = target.text
            element.attrib = target.attrib | element.attrib
            own = {(child.tag, child.get("desc")) for child in element}
            element[:0] = [copy.deepcopy(each) for each in target if (each.tag, each.get("desc")) not in own]
        return True

    def _expand(self, text: str, attributes: dict[str, str]) -> str:
        def value(match: re.Match[str]) -> str:
            name = match[1].lower()
            found = self._variables.get(name, attributes.get(name, attributes.get(f"param{name}", match[0])))
            return found[:_LONGEST_VALUE]

        for _ in range(3):  # A variable may be made of others.
            if len(text) <= _LONGEST_VALUE:
                text = _VARIABLE.sub(value, text, count=10)
        return text
