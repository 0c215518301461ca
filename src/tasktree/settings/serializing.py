"""Settings as JSON, for handing them to another process. The JSON holds the config's secrets."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from tasktree.content.formats.literals import Word
from tasktree.recurrence import load_zone
from tasktree.settings.model import Admin, DatabaseAgent, Handler, Mail, Oidc, PlainAgent, Settings

_CLASSES = {each.__name__: each for each in (Admin, DatabaseAgent, Handler, Mail, Oidc, PlainAgent, Settings)}


def dump_settings(settings: Settings) -> bytes:
    # The standard library's encoder is used because it keeps file names and variables that are not valid UTF-8.
    return json.dumps(_tagged(settings)).encode()


def load_dumped_settings(data: bytes) -> Settings:
    settings: Settings = _untagged(json.loads(data))
    return settings


def _tagged(value: Any) -> Any:
    """A number, text, switch or None as it is; anything else as a pair of its kind and its content."""
    if dataclasses.is_dataclass(value):
        fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
        return [type(value).__name__, _tagged(fields)]
    if isinstance(value, dict):
        return ["dict", {name: _tagged(each) for name, each in value.items()}]
    if isinstance(value, tuple | list):
        return ["tuple" if isinstance(value, tuple) else "list", [_tagged(each) for each in value]]
    if isinstance(value, Path | ZoneInfo):
        return ["path" if isinstance(value, Path) else "zone", str(value)]
    return ["word", str(value)] if isinstance(value, Word) else value


def _untagged(value: Any) -> Any:
    match value:
        case ["dict", content]:
            return {name: _untagged(each) for name, each in content.items()}
        case ["tuple", content]:
            return tuple(map(_untagged, content))
        case ["list", content]:
            return list(map(_untagged, content))
        case ["word", text]:
            return Word(text)
        case ["path", text]:
            return Path(text)
        case ["zone", name]:
            return load_zone(name)
        case [name, fields]:
            return _CLASSES[name](**_untagged(fields))
    return value
