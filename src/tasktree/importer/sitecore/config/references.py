"""Fills in `ref="path"` attributes and `$(name)` variables."""

from __future__ import annotations

import copy
import re
from xml.etree.ElementTree import Element

from tasktree.importer.sitecore.config.patching import Merger, select

_VARIABLE = re.compile(r"\$\(([\w:.-]+)\)")
_REFERENCE = re.compile(r"(?:/?sitecore/|/)?(?P<path>(?P<section>[\w.-]+).*?)(?:/@(?P<attribute>[\w.-]+))?")
_LONGEST_VALUE = 10_000
_MOST_REFERENCES = 100  # For one task. It also ends a cycle.
_MOST_LEVELS = 32


class References:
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
            if level > _MOST_LEVELS or not self._follow(element, reference):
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
