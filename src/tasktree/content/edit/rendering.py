"""Values as YAML that a person would have typed, and that reads back as exactly the same text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Literal

import yaml

from tasktree.content.formats.literals import Word

_TEXT = "tag:yaml.org,2002:str"
_NULL = "tag:yaml.org,2002:null"
_ONE_LINE = 2**30
_BREAK = re.compile("[\n\r\x85\u2028\u2029]")


class _Resolver(yaml.resolver.BaseResolver):
    """Every scalar is text, so `010` and `true` need no quotes. Only null and the merge key are not."""

    def resolve(self, kind: type[yaml.Node], value: object, implicit: Any) -> str:
        if kind is yaml.ScalarNode and implicit[0] and value in ("", "~", "null", "Null", "NULL", "<<"):
            return _NULL
        if kind is yaml.ScalarNode:
            return _TEXT
        return self.DEFAULT_SEQUENCE_TAG if kind is yaml.SequenceNode else self.DEFAULT_MAPPING_TAG


class _Dumper(_Resolver, yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)  # A list is indented below its key.


def block(value: Mapping[str, object] | list[object]) -> str:
    """Whole lines. The value is text, lists and maps of them."""
    return _emit(_node(value, flow=False)).removesuffix("...\n")


def inline(value: object, *, place: Literal["block", "flow"] = "block", quote: str | None = None) -> str:
    """One line that can follow a key in a map of the given style. `quote` is preferred for a text."""
    node = _node(value, flow=True)
    if isinstance(node, yaml.ScalarNode):
        node.style = node.style or quote
    holder = yaml.SequenceNode(_Resolver.DEFAULT_SEQUENCE_TAG, [node], flow_style=place == "flow")
    line = _emit(holder).removesuffix("\n")
    return line[1:-1] if place == "flow" else line[2:]


def _node(value: object, *, flow: bool, depth: int = 0) -> yaml.Node:
    if isinstance(value, Mapping):
        pairs = [
            (_node(key, flow=True), _node(part, flow=flow, depth=depth + 1)) for key, part in value.items()
        ]
        return yaml.MappingNode(_Resolver.DEFAULT_MAPPING_TAG, pairs, flow_style=flow)
    if isinstance(value, list):
        parts = [_node(part, flow=flow, depth=depth + 1) for part in value]
        return yaml.SequenceNode(_Resolver.DEFAULT_SEQUENCE_TAG, parts, flow_style=flow)
    text = str(value)
    if not text and not flow:
        return yaml.ScalarNode(_NULL, "")
    # Quote a word such as `no`, which would be refused as an ambiguous parameter.
    if depth > (0 if flow else 1) and Word(text).is_ambiguous:
        return yaml.ScalarNode(_TEXT, text, style='"')
    breaks = set(_BREAK.findall(text))
    # A block that keeps final empty lines would take in whatever is added after it.
    literal = not flow and breaks == {"\n"} and not text[0].isspace() and not text.endswith("\n\n")
    return yaml.ScalarNode(_TEXT, text, style="|" if literal else '"' if breaks else None)


def _emit(node: yaml.Node) -> str:
    return str(yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=_ONE_LINE))
