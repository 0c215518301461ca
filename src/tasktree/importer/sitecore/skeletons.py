"""A Python class for each .NET type, which raises a clear error until someone fills it in."""

from __future__ import annotations

import itertools
import keyword
import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from tasktree.importer.changes import SiteChanges
from tasktree.importer.report import ReportEntry

PACKAGE = "imported"
_LONGEST_NAME = 80


def bare_type(text: str) -> str:
    """Without its assembly. A comma inside a generic type's brackets stays."""
    return re.sub(r",[^\]]*$", "", text).strip()


def class_name(dotnet_type: str) -> str:
    last = re.split(r"[.+:]", re.split(r"[`\[,]", dotnet_type)[0])[-1]
    return _identifier(re.sub(r"[^A-Za-z0-9_]", "", last)[:_LONGEST_NAME] or "Task")


def snake_case(name: str) -> str:
    name = re.sub(
        r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", unicodedata.normalize("NFKC", name)
    )
    words = "".join(letter if f"a{letter}".isidentifier() else " " for letter in name.lower()).split()
    return _identifier("_".join(words).strip("_") or "value")


def _identifier(name: str) -> str:
    name = name if name.isidentifier() else f"n{name}"
    return f"{name}_" if keyword.iskeyword(name) else name


@dataclass(slots=True)
class _Method:
    name: str
    takes_items: bool = False
    parameters: list[str] | None = None


class Skeletons:
    """Collects the types in use. `plan` then adds their files and their lines in `types` to the changes."""

    def __init__(self, changes: SiteChanges) -> None:
        self._changes, self._settings = changes, changes.settings
        self._needed: dict[str, tuple[str, dict[str, _Method]]] = {}
        self._sites_own: set[str] = set()  # The types that more than Sitecore's housekeeping uses.

    def need(
        self, dotnet_type: str, method: str, parameters: list[str] | None = None, housekeeping: bool = False
    ) -> None:
        """`parameters` are a plain agent's; without them it is a command's method."""
        name = bare_type(dotnet_type)
        if not housekeeping:
            self._sites_own.add(name.casefold())
        _, methods = self._needed.setdefault(name.casefold(), (name, {}))
        known = methods.setdefault(snake_case(method), _Method(method))
        if parameters is None:
            known.takes_items = True
        else:
            known.parameters = list(dict.fromkeys([*(known.parameters or ()), *parameters]))

    def mapped(self, dotnet_type: str) -> str | None:
        key = bare_type(dotnet_type).casefold()
        return next(
            (new for old, new in self._settings.types.items() if bare_type(old).casefold() == key), None
        )

    def plan(self) -> None:
        report = self._changes.report
        for key, (name, methods) in self._needed.items():
            if key not in self._sites_own:
                # Nobody has to fill in the stock agents' classes. They exist so that those types can be imported.
                if self._settings.code and not self.mapped(name):
                    self._add(name, methods, (PACKAGE, "sitecore"))
            elif mapped := self.mapped(name):
                note = f"its tasks call {', '.join(methods)} in {mapped}."
                report.add(ReportEntry("type", name, "present", self._settings.file, [note]))
            elif self._is_python(name):
                report.add(ReportEntry("type", name, "present"))
            elif not self._settings.code:
                report.skip("type", name, "the config's `code` names no folder for its Python; add one.")
            else:
                report.add(ReportEntry("type", name, "imported", self._add(name, methods, (PACKAGE,))))

    def _add(self, name: str, methods: dict[str, _Method], package: tuple[str, ...]) -> Path:
        folder = self._settings.code[0]
        for part in package:
            folder /= part
            if not os.path.lexists(folder / "__init__.py"):
                self._changes.code[folder / "__init__.py"] = b'"""Python that stands for .NET types."""\n'
        file = self._place(folder, snake_case(class_name(name)), _module(name, methods))
        self._changes.types[name] = ".".join([*package, file.stem, class_name(name)])
        return file

    def _is_python(self, name: str) -> bool:
        parts = re.split(r"[.:]", name)
        names = [each for each in (parts, parts[:-1]) if each and all(map(str.isidentifier, each))]
        modules = ["/".join(each) + ".py" for each in names]
        return any(os.path.isfile(folder / module) for folder in self._settings.code for module in modules)

    def _place(self, folder: Path, stem: str, data: bytes) -> Path:
        planned = self._changes.code
        stems = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        while True:
            file = folder / f"{next(stems)}.py"
            if file.is_file() and file.read_bytes() == data:  # From an import that was cut short.
                return file
            if file not in planned and not os.path.lexists(file) and not file.with_suffix("").exists():
                planned[file] = data
                return file


def _module(name: str, methods: dict[str, _Method]) -> bytes:
    """The source's text appears only in checked identifiers and repr() literals, so it cannot become code."""
    lines = [
        '"""Stands for a .NET type, as `types` in the config says. Replace each `raise` with the work."""'
    ]
    lines += ["", "", f"class {class_name(name)}:"]
    for python_name, method in methods.items():
        arguments, about = ["self"], []
        if method.takes_items:
            default = "" if method.parameters is None else "=None"
            arguments += [f"{each}{default}" for each in ("items", "command", "schedule")]
            about.append("`items` is what the schedule's Items field selects.")
        if method.parameters is not None:
            arguments.append("**parameters")
            about.append(f"The agent's parameters: {', '.join(method.parameters) or 'none'}.")
        lines += [
            f"    def {python_name}({', '.join(arguments)}):",
            f'        """{" ".join(about)}"""',
            "        raise NotImplementedError(",
            f"            {f'{name}.{method.name} '!r}",
            '            f"has not been ported to Python yet; fill it in at {__file__}."',
            "        )",
            "",
        ]
    return "\n".join(lines).encode()
