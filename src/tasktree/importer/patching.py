"""The <scheduling> section that Sitecore would make of a set of config files, patches applied."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement

from tasktree.importer.report import Report

_PATCH = "{http://www.sitecore.net/xmlconfig/}"
_SET = "{http://www.sitecore.net/xmlconfig/set/}"
_RULE = re.compile(r"\{http://www\.sitecore\.net/xmlconfig/([^/]+)/?\}require")
_TRANSFORM = "{http://schemas.microsoft.com/XML-Document-Transform}"
_LAYERS = ("sitecore", "modules", "include", "environment")
_VARIABLE = re.compile(r"\$\((\w+)\)")
_MOST_ELEMENTS = 10_000
_LONGEST_VALUE = 10_000


def merged_scheduling(configs: Sequence[tuple[str, Element]], report: Report) -> Element:
    """What is left out on the way goes into the report."""
    merger = _Merger(configs, report)
    for name, root in sorted(configs, key=lambda config: _load_order(config[0])):
        merger.take(name, root)
    for element in merger.scheduling.iter():
        element.text = merger.expanded(element.text or "")
        element.attrib = {name: merger.expanded(value) for name, value in element.items()}
    return merger.scheduling


def _load_order(name: str) -> tuple[int, list[tuple[bool, str]]]:
    """The main file, then layer by layer; in a folder, its files by name before its subfolders."""
    *folders, last = name.lower().split("/")
    below = folders[folders.index("app_config") + 1 :] if "app_config" in folders else folders
    layer = next((_LAYERS.index(folder) for folder in below if folder in _LAYERS), 2)
    if last in ("web.config", "sitecore.config"):
        layer = -1
    return layer, [*((True, folder) for folder in below), (False, last)]


class _Merger:
    def __init__(self, configs: Sequence[tuple[str, Element]], report: Report) -> None:
        self.scheduling = Element("scheduling")
        self._report = report
        self._variables: dict[str, str] = {}
        # Without a Web.config that says otherwise, the server is the one that runs tasks.
        self._defined = {"role": {"standalone", "contentmanagement"}}
        for _, root in configs:
            for setting in root.iterfind("appSettings/add"):
                prefix, _, rest = setting.get("key", "").lower().partition(":")
                if rest == "define":
                    self._defined[prefix] = set(re.findall(r"[\w.-]+", setting.get("value", "").lower()))
        self._name = ""
        self._own: set[Element] = set()  # What the present file has added.

    def take(self, name: str, root: Element) -> None:
        self._name, self._own = name, set()
        sitecore = root if root.tag == "sitecore" else root.find("sitecore")
        if sitecore is None:
            return
        sections = sitecore.findall("scheduling")
        inside = [element for section in sections for element in section.iter()]
        if len(inside) > _MOST_ELEMENTS:
            self._report.skip("file", name, f"<scheduling> is over the limit of {_MOST_ELEMENTS:,} elements.")
        elif any(key.startswith(_TRANSFORM) for element in inside for key in element.attrib):
            self._report.skip("file", name, "it is a build-time transform; import the transformed config.")
        elif self._applies(root, quietly=not sections) and self._applies(sitecore, quietly=not sections):
            for variable in sitecore.iterfind("sc.variable"):
                if self._applies(variable, quietly=True):
                    patched = Element("sc.variable", _plain(variable))
                    self._merge(patched, variable)
                    self._variables[patched.get("name", "").lower()] = patched.get("value", "")
            for section in filter(self._applies, sections):
                if _deletes(section):
                    self.scheduling.clear()
                self._merge(self.scheduling, section)

    def expanded(self, text: str) -> str:
        def value(match: re.Match[str]) -> str:
            return self._variables.get(match[1].lower(), match[0])[:_LONGEST_VALUE]

        for _ in range(3):  # A variable may be made of others.
            if len(text) <= _LONGEST_VALUE:
                text = _VARIABLE.sub(value, text, count=10)
        return text

    def _merge(self, target: Element, patch: Element) -> None:
        for key, value in patch.items():
            if key.startswith(_SET):
                target.set(key.removeprefix(_SET), value)
        if (patch.text or "").strip():
            target.text = patch.text
        for child in filter(self._applies, patch):
            if child.tag in (f"{_PATCH}attribute", f"{_PATCH}a"):
                target.set(child.get("name", ""), child.get("value") or (child.text or "").strip())
            elif not child.tag.startswith("{"):
                self._merge_child(target, child)

    def _merge_child(self, target: Element, child: Element) -> None:
        attributes = _plain(child)
        places = {
            way: path
            for way in ("instead", "i", "before", "b", "after", "a")
            if (path := child.get(_PATCH + way))
        }
        amends = any(each.tag.startswith(_PATCH) for each in child) or any(
            key.startswith(_SET) for key in child.attrib
        )
        matches = (
            each
            for each in target
            if each.tag == child.tag
            and attributes.items() <= each.attrib.items()
            and (amends or each not in self._own)
        )
        match = None if places else next(matches, None)
        if _deletes(child):
            if match is not None:
                self._remove(target, match, "deletes")
            return
        replaced = places.get("instead") or places.get("i")
        if replaced and (old := self._select(target, replaced)) is not None:
            self._remove(target, old, "replaces")
        if match is None:
            match = SubElement(target, child.tag, attributes)  # The order of agents means nothing here.
            self._own.add(match)
        self._merge(match, child)

    def _remove(self, parent: Element, element: Element, verb: str) -> None:
        parent.remove(element)
        if element.tag == "agent":
            self._report.skip("agent", _label(element), f"{self._name} {verb} it.")

    def _select(self, parent: Element, path: str) -> Element | None:
        try:
            return parent.find(re.sub(r"(?<=['\"])\s+and\s+(?=@)", "][", path.strip()))
        except (SyntaxError, KeyError, TypeError):
            reason = f"the selector {path!r:.200} is not understood; remove what it replaces by hand."
            self._report.skip("setting", self._name, reason)
            return None

    def _applies(self, element: Element, quietly: bool = False) -> bool:
        for key, rule in element.items():
            if (match := _RULE.fullmatch(key)) and not _holds(
                rule, self._defined.get(match[1].lower(), set())
            ):
                if not quietly:
                    reason = (
                        f"it is only for servers where {match[1]}:require={rule!r:.200} holds; "
                        "remove that attribute to import it."
                    )
                    if element.tag == "agent":
                        self._report.skip("agent", _label(element), f"in {self._name}, {reason}")
                    else:
                        self._report.skip("setting", f"<{element.tag}> in {self._name}", reason)
                return False
        return True


def _plain(element: Element) -> dict[str, str]:
    return {key: value for key, value in element.items() if not key.startswith("{")}


def _deletes(element: Element) -> bool:
    return any(child.tag in (f"{_PATCH}delete", f"{_PATCH}d") for child in element)


def _label(agent: Element) -> str:
    return agent.get("name") or agent.get("type") or "<agent>"


def _holds(rule: str, defined: set[str]) -> bool:
    """Whether a rule such as `Standalone or (ContentManagement and !Indexing)` is met."""

    def token(match: re.Match[str]) -> str:
        word = "not" if match[0] == "!" else match[0]
        return f" {word if word in ('and', 'or', 'not') else word in defined} "

    def value(node: ast.expr) -> bool:
        if isinstance(node, ast.BoolOp):
            return (all if isinstance(node.op, ast.And) else any)(map(value, node.values))
        if isinstance(node, ast.UnaryOp):
            return not value(node.operand)
        return isinstance(node, ast.Constant) and node.value is True

    try:
        return value(ast.parse(re.sub(r"!|[^\s()!]+", token, rule[:500].lower()).strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        return False
