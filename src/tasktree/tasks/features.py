"""Features: bundles of commands and schedules, in a folder of the site or in an installed package."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from tasktree.errors import Problem, ProblemsError
from tasktree.settings import Handler, Settings
from tasktree.settings.keys import HANDLER
from tasktree.settings.kinds import TEXT
from tasktree.settings.shapes import DocumentReader, Key, One, Section

ENTRY_POINTS = "tasktree.features"
_MANIFESTS = ("feature.yaml", "feature.yml")
_MANIFEST = Section(
    {
        "title": Key(One(TEXT), "Shown to people. Default: the feature's name."),
        "description": Key(One(TEXT), "What it does."),
        "on_activate": Key(HANDLER, "Called when the feature is activated."),
        "on_deactivate": Key(HANDLER, "Called when it is deactivated."),
    },
    hints={"name": "A feature is named by its folder or its entry point; use title for a longer name."},
)


@dataclass(frozen=True, slots=True)
class Feature:
    name: str
    title: str
    description: str
    content: Path
    code: tuple[Path, ...] = ()  # Folders for the import path. An installed package needs none.
    on_activate: Handler | None = None
    on_deactivate: Handler | None = None


def discover(settings: Settings) -> tuple[dict[str, Feature], list[Problem]]:
    """All usable features by name, active or not, and the problems of the others."""
    found, problems = states_of(settings)
    problems += [problem for each in found.values() if not isinstance(each, Feature) for problem in each]
    return {name: each for name, each in found.items() if isinstance(each, Feature)}, problems


def states_of(settings: Settings) -> tuple[dict[str, Feature | tuple[Problem, ...]], list[Problem]]:
    """The feature or the problems of each name. A site's folder hides a package of the same name."""
    problems: list[Problem] = []
    found: dict[str, Feature | tuple[Problem, ...]] = {}
    seen = set()
    for name, folder, code in (*_in_site(settings, problems), *_installed(problems)):
        if name.casefold() not in seen:
            seen.add(name.casefold())
            try:
                found[name] = _read(name, folder, code)
            except ProblemsError as error:
                found[name] = error.problems
    return found, problems


def _read(name: str, folder: Path, code: tuple[Path, ...]) -> Feature:
    file = next((folder / each for each in _MANIFESTS if os.path.isfile(folder / each)), None)
    if file is None:
        message = f"is missing, so {name} is no feature; create it, even if empty."
        raise ProblemsError([Problem(folder / _MANIFESTS[0], None, message, "warning")])
    reader = DocumentReader(file)
    found = _MANIFEST.read(reader.value, (), reader)
    reader.finish()
    hooks = {key: Handler(**each) for key, each in found.pick("on_activate", "on_deactivate").items()}
    return Feature(
        name, found.get("title", name), found.get("description", ""), folder / "content", code, **hooks
    )


def _in_site(settings: Settings, problems: list[Problem]) -> Iterator[tuple[str, Path, tuple[Path, ...]]]:
    try:
        folders = sorted(settings.features.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        problems.append(Problem(settings.features, None, f"cannot be read: {error.strerror}."))
        return
    for folder in folders:
        # The folder may be a Python package called `features`, whose subfolders have neither manifest nor content.
        meant = any(os.path.exists(folder / each) for each in (*_MANIFESTS, "content"))
        if meant and not folder.name.startswith("."):
            yield folder.name, folder, (folder,)


def _installed(problems: list[Problem]) -> Iterator[tuple[str, Path, tuple[Path, ...]]]:
    from importlib.metadata import entry_points

    for entry in sorted(entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name):
        package = entry.value.partition(":")[0].strip()
        if folder := _package_folder(package):
            yield entry.name, folder, ()
        else:
            message = (
                f"The feature {entry.name} names the package {package}, which was not found; "
                "reinstall it, or correct its entry point."
            )
            problems.append(Problem(None, None, message, "warning"))


def _package_folder(package: str) -> Path | None:
    """Only the top package is looked up, since finding a subpackage by name imports its parents."""
    top, *rest = package.split(".")
    for finder in sys.meta_path if top.isidentifier() else ():
        spec = finder.find_spec(top, None)
        for location in (spec and spec.submodule_search_locations) or ():
            if os.path.isdir(folder := Path(location, *rest)):
                return folder
    return None


content_of_hook: list[Path] = []
"""In a worker that runs `on_activate` or `on_deactivate`: the content folders of that feature and the active ones."""


def active_features(settings: Settings, names: Collection[str]) -> tuple[tuple[Feature, ...], list[Problem]]:
    if not names:
        return (), []
    found, problems = discover(settings)
    problems += [
        Problem(
            None, None, f"The feature {name} is active but cannot be found; install it, or deactivate it."
        )
        for name in sorted(names)
        if name not in found
    ]
    return tuple(found[name] for name in sorted(names) if name in found), problems
