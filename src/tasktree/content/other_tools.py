"""Tells the YAML of other tools, such as a compose file in a checkout, from a hand-written item."""

from __future__ import annotations

import re
from pathlib import Path

from tasktree.content.formats.record import HANDWRITTEN_LIMIT
from tasktree.content.item import Item
from tasktree.content.names import fold

_ITEM_FOLDERS = frozenset({"content", "system", "templates", "layout", "media library"})
# Also the header of a file that Sitecore wrote, which is read as hand-written if its first lines are damaged.
_ITEM_FIELDS = frozenset(
    {"ID", "Parent", "Template", "Path", "Command", "Schedule", "Type", "Program", "Shell", "CronExpression"}
)
# Compose, Kubernetes and Helm, OpenAPI, CloudFormation, MkDocs and package managers.
_OTHER_NAMES = re.compile(r"(docker-)?compose([.-].*)?|.*-lock|mkdocs")
_OTHER_FIELDS = frozenset({"services", "apiVersion", "openapi", "swagger", "AWSTemplateFormatVersion"})
_PLACEHOLDER = re.compile(rb"\{\{|\{%|<%|\$\{|#\{")


def is_other_tools_file(item: Item, *, in_checkout: bool) -> bool:
    """Whether a faulty file belongs to another tool, and so is not reported.

    `in_checkout`: Sitecore wrote files here.
    """
    record = item._own
    if record.serialized or record.id or not _ITEM_FIELDS.isdisjoint(record.fields):
        return False
    top, _, below = fold(item.path).removeprefix("/sitecore/").partition("/")
    if below and top in _ITEM_FOLDERS:
        return False
    if _OTHER_NAMES.fullmatch(item.name) or not _OTHER_FIELDS.isdisjoint(record.fields):
        return True
    # Items' fields are mostly capitalized, and the keys of other tools hardly ever.
    is_empty = record.readable and not record.fields
    if not in_checkout or is_empty or any(name[:1].isupper() for name in record.fields):
        return False
    return item.file is not None and _is_usable_elsewhere(item.file)


def _is_usable_elsewhere(file: Path) -> bool:
    """Whether it is YAML of any shape, or a template for some. What no tool could read is a broken item."""
    import yaml

    try:
        with file.open("rb") as stream:
            data = stream.read(HANDWRITTEN_LIMIT + 1)
        if len(data) > HANDWRITTEN_LIMIT or _PLACEHOLDER.search(data):
            return True
        for _ in yaml.parse(data, yaml.CBaseLoader):
            pass
    except (OSError, yaml.YAMLError):
        return False
    return True
