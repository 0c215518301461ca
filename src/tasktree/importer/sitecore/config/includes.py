"""Replaces each <sc.include file="..."/> with the content of that file."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from operator import eq
from xml.etree.ElementTree import Element

from tasktree.importer.report import Report
from tasktree.importer.sitecore.config.model import TASK_SECTIONS, ConfigFile

_MOST_INCLUDED_ELEMENTS = 500_000
_MOST_LEVELS = 4
# Sitecore's own config includes these, and they hold no tasks.
_STOCK_INCLUDES = ("commands.config", "portraits.config", "prototypes.config")


class Includes:
    def __init__(self, files: Sequence[ConfigFile], report: Report) -> None:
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
