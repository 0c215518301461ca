"""Which of the source's config files Sitecore loaded, and in what order."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, tostring

from tasktree.importer.sitecore.config.model import PATCH, ConfigFile, is_patch

_MAIN_FILES = ("web.config", "sitecore.config")
_DEFAULT_LAYERS = ("sitecore", "modules", "include", "environment")
_PRODUCTION = {"prod", "production", "prd", "live"}
_NOT_PRODUCTION = {"dev", "development", "local", "test", "testing", "qa", "uat", "stage", "staging"}
_BUILD_OUTPUT = {"bin", "obj"}


@dataclass(slots=True)
class LoadOrder:
    loaded: list[ConfigFile] = field(default_factory=list)
    not_loaded: dict[ConfigFile, str] = field(default_factory=dict)  # With the reason.
    is_dump: bool = False  # `loaded` is then one showconfig dump, in which all patches are applied already.


@dataclass(slots=True)
class _Layer:
    folder: str
    on: bool = True
    # Its <loadOrder>: each path, and if it is on.
    listed: list[tuple[str, bool]] = field(default_factory=list)


def load_order(files: Sequence[ConfigFile]) -> LoadOrder:
    order = LoadOrder()
    words = _project_words(files)
    preferred = sorted(
        _without_other_environments(words, order), key=lambda file: _preference(file, words[file])
    )
    if dump := next(filter(_is_dump, preferred), None):
        reason = f"the showconfig dump {dump.name} was taken instead"
        order.not_loaded |= {
            file: reason for file in files if file is not dump and file not in order.not_loaded
        }
        order.loaded, order.is_dump = [dump], True
        return order

    candidates = _one_for_each_place(preferred, order)
    layers_file = next((file for file in candidates if file.root.tag == "layers"), None)
    layers = _layers(layers_file)
    positions = {}
    for file in candidates:
        if not file.named and not file.base_name.endswith(".config"):
            order.not_loaded[file] = "Sitecore loads only files whose names end in .config"
        elif file.is_transform:
            order.not_loaded[file] = "it is a build-time transform; import the transformed config"
        elif file.sitecore is None and file.base_name not in _MAIN_FILES:
            order.not_loaded[file] = "it has no <sitecore> element, and no sc.include names it"
        elif position := _position(file, layers, only_layers=layers_file is not None):
            positions[file] = position
        elif layers_file:
            order.not_loaded[file] = f"{layers_file.name} turns it off, or has no layer for its folder"
    order.loaded = sorted(positions, key=positions.__getitem__)
    return order


def is_for_development(file: ConfigFile) -> bool:
    """By its name, as in Web.Debug.config."""
    return not {"debug", *_NOT_PRODUCTION}.isdisjoint(file.base_name.split(".")[1:])


def _is_dump(file: ConfigFile) -> bool:
    if file.root.tag != "sitecore" or file.root.find("scheduling") is None:
        return False
    if "showconfig" in file.base_name or any(f"{PATCH}source" in each.attrib for each in file.root.iter()):
        return True
    elsewhere = file.deployed_path is None and ".config" not in file.base_name
    return elsewhere and not any(is_patch(each) or each.tag == "sc.include" for each in file.root.iter())


def _project_words(files: Sequence[ConfigFile]) -> dict[ConfigFile, set[str]]:
    """The words in the names of the folders above each file's App_Config.

    Folders that hold all the files are left out, since a checkout in ~/dev is not thereby for development.
    """
    folders = {}
    for file in files:
        folder = os.path.dirname(f"/{file.name.lower().lstrip('/')}")
        folders[file] = f"{folder}/".partition("/app_config/")[0] or "/"
    shared = os.path.commonpath(list(folders.values())) if files else ""
    return {file: set(re.findall("[a-z]+", folder.removeprefix(shared))) for file, folder in folders.items()}


def _without_other_environments(words: Mapping[ConfigFile, set[str]], order: LoadOrder) -> list[ConfigFile]:
    """If the source has a folder for production, folders for development and testing are left out."""
    common = set.intersection(*words.values()) if words else set()
    if any((own - common) & _PRODUCTION for own in words.values()):
        for file, own in words.items():
            if (own - common) & _NOT_PRODUCTION and not (own - common) & _PRODUCTION:
                order.not_loaded[file] = "it is assumed that its folder is not for production"
    return [file for file in words if file not in order.not_loaded]


def _preference(file: ConfigFile, project_words: set[str]) -> tuple[bool, ...]:
    """Sorts the file first that is most likely to be on the server that runs the tasks."""
    words = project_words | set(re.findall("[a-z]+", file.base_name))
    is_unrelated = file.sitecore is None and file.root.tag != "layers"
    return (
        file.is_transform,
        is_unrelated,
        bool(words & _BUILD_OUTPUT),
        not words & _PRODUCTION,
        bool(words & _NOT_PRODUCTION),
        "cd" in words,
    )


def _one_for_each_place(files: Sequence[ConfigFile], order: LoadOrder) -> list[ConfigFile]:
    """Keep the first file for each path below App_Config, where several projects' files overwrite each other."""
    taken: dict[str, ConfigFile] = {}
    for file in files:
        only_one = file.base_name in (*_MAIN_FILES, "layers.config")
        first = taken.setdefault(
            file.deployed_path or (file.base_name if only_one else f"/{file.name}"), file
        )
        if first is not file and tostring(first.root) != tostring(file.root):
            order.not_loaded[file] = f"it is assumed that {first.name} is deployed in its place"
    return list(taken.values())


def _layers(file: ConfigFile | None) -> list[_Layer]:
    def attribute(element: Element, name: str) -> str:
        value = next((value for key, value in element.items() if key.lower() == name), "")
        return value.lower().replace("\\", "/").strip("/ ")

    defaults = {folder: _Layer(folder) for folder in _DEFAULT_LAYERS}
    if file is None:
        return list(defaults.values())
    layers = defaults if file.is_transform else {}
    for layer in file.root.iterfind("layer"):
        folder = attribute(layer, "includefolder").removeprefix("app_config/")
        name = attribute(layer, "name")
        folder = folder or ("include" if name == "custom" else name)
        listed = [(attribute(each, "path"), attribute(each, "mode") != "off") for each in layer.iter("add")]
        layers[folder] = _Layer(folder, attribute(layer, "mode") != "off", listed)
    return list(layers.values())


def _position(
    file: ConfigFile, layers: list[_Layer], *, only_layers: bool
) -> tuple[int, int, list[tuple[bool, str]]] | None:
    """A file's place in the load order: by layer, then by <loadOrder>, then by name. None if it is not loaded."""
    path = file.deployed_path or file.name.lower()
    *folders, last = path.split("/")
    by_name = [*((True, folder) for folder in folders), (False, last)]
    if last in _MAIN_FILES and not (file.deployed_path and folders):
        return -1, 0, by_name
    for number, layer in enumerate(layers):
        start, found, inside = f"/{path}".partition(f"/{layer.folder}/")
        if found and not (start and file.deployed_path):
            matches = [
                (index, on)
                for index, (listed, on) in enumerate(layer.listed)
                if f"{inside}/".startswith(f"{listed}/")
            ]
            if not layer.on or not all(on for _, on in matches):
                return None
            return number, matches[0][0] if matches else len(layer.listed), by_name
    if only_layers and file.deployed_path:
        return None
    # We do not know where it is deployed. Most patch files go to the Include layer.
    return next((n for n, layer in enumerate(layers) if layer.folder == "include"), len(layers)), 0, by_name
