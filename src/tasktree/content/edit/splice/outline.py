"""Where things stand in a YAML text, and edits that leave every other character as it is."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from tasktree.content.edit import rendering
from tasktree.content.edit.splice import encoding_of
from tasktree.content.names import field_key

_COLON = re.compile(r"(?:\s|#.*)*+:")
_COMMENT = re.compile(r"[ \t]*(?:[|>][-+\d]*)?([ \t]+#[^\r\n]*)")
_HYPHEN = re.compile(r"(?<!\S)-(?=\s)")
_LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass(slots=True)
class TextNode:
    """A range of the text. A map's children are its keys and values in turn."""

    kind: str  # "scalar", "alias", "list" or "map"
    start: int
    end: int
    value: str = ""
    style: str = ""  # A scalar's quote or block sign; "flow" for a collection in brackets.
    children: list[TextNode] = field(default_factory=list)

    def entry(self, name: str) -> tuple[TextNode, TextNode] | None:
        """A map's key and value, however the name is spelled there."""
        pairs = zip(self.children[::2], self.children[1::2], strict=True) if self.kind == "map" else ()
        return next((pair for pair in pairs if field_key(pair[0].value) == field_key(name)), None)

    def child(self, name: str) -> TextNode | None:
        entry = self.entry(name)
        return entry and entry[1]


class Outline:
    """An editable YAML document that has been read without error. Nodes are stale after an edit."""

    def __init__(self, data: bytes) -> None:
        self._mark, self._encoding = encoding_of(data)
        self._text = data[len(self._mark) :].decode(self._encoding)
        line_end = _LINE_END.search(self._text)
        self._line_end = line_end[0] if line_end else "\n"

    @property
    def data(self) -> bytes:
        return self._mark + self._text.encode(self._encoding)

    @property
    def root(self) -> TextNode:
        events: Iterator[Any] = yaml.parse(self._text, Loader=yaml.CSafeLoader)
        root = TextNode("scalar", len(self._text), len(self._text))
        for event in events:  # Stray `---` lines make empty documents around the real one.
            if isinstance(event, yaml.NodeEvent) and not root.children:
                root = self._node(event, events)
        return root

    def put(self, parent: TextNode, name: str, value: object) -> None:
        """Set one entry of a map, or of a document that is still empty."""
        entry = parent.entry(name)
        if entry is None:
            self.extend(parent, {name: value})
            return
        key, old = entry
        if old.kind == "list" and isinstance(value, list) and len(value) == len(old.children):
            pairs = list(zip(old.children, value, strict=True))
            if all(
                child.value and not child.style.strip("'\"") and isinstance(new, str) for child, new in pairs
            ):
                for child, new in reversed(pairs):  # Entry by entry, which keeps the comments between them.
                    if child.value != new:
                        place: Literal["block", "flow"] = "flow" if old.style == "flow" else "block"
                        text = rendering.inline(new, place=place, quote=child.style or None)
                        self._replace(child.start, child.end, text)
                return
        quote = old.style if old.style in ("'", '"') else None
        text = rendering.inline(value, place="flow" if parent.style == "flow" else "block", quote=quote)
        colon = _COLON.match(self._text, key.end)
        if colon is None:
            self._replace(key.end, key.end, f": {text}")
        elif old.start == old.end:
            spaced = re.match(r" (?![ \t]*#)", self._text[colon.end() :])
            self._replace(colon.end(), colon.end() + bool(spaced), f" {text}")
        elif old.style in ("|", ">") or (old.children and old.style != "flow"):
            comment = _COMMENT.match(self._text, colon.end())
            self._replace(colon.end(), old.end, f" {text}{comment[1] if comment else ''}")
        else:
            self._replace(old.start, old.end, text)

    def extend(self, parent: TextNode, more: Mapping[str, object] | list[object]) -> None:
        """Add entries to a map or a list, after those it has."""
        if parent.style == "flow":
            text = rendering.inline(more)[1:-1]
            at = parent.children[-1].end if parent.children else parent.end - 1
            self._replace(at, at, f", {text}" if parent.children else text)
        elif parent.children:
            self._add_lines(parent.end, self._indent(parent), rendering.block(more))
        else:
            self._replace(parent.start, parent.end, "")
            self._add_lines(max(parent.start - 1, 0), "", rendering.block(more))

    def fill(self, parent: TextNode, name: str, value: Mapping[str, object] | list[object]) -> None:
        """Give an absent or empty entry of a map a collection, in the map's own style."""
        entry = parent.entry(name)
        if entry is None or parent.style == "flow" or entry[1].start != entry[1].end:
            self.put(parent, name, value)
        else:
            self._add_lines(entry[0].end, self._indent(parent) + "  ", rendering.block(value))

    def make_list(self, only: TextNode) -> None:
        """Turn a map of several lines into a list that holds just that map."""
        lines = _LINE_END.sub(lambda end: f"{end[0]}  ", self._text[only.start : only.end])
        self._replace(only.start, only.end, f"- {lines}")

    def _indent(self, parent: TextNode) -> str:
        first = parent.children[0].start
        if parent.kind == "list" and (hyphen := _HYPHEN.search(self._text, parent.start)):
            first = hyphen.end() - 1
        return " " * (first - 1 - max(self._text.rfind(end, 0, first) for end in "\r\n"))

    def _add_lines(self, after: int, indent: str, lines: str) -> None:
        lines = textwrap.indent(lines, indent, lambda line: line != "\n").replace("\n", self._line_end)
        if line_end := _LINE_END.search(self._text, after):
            self._replace(line_end.end(), line_end.end(), lines)
        else:
            self._text += (self._line_end if self._text else "") + lines

    def _replace(self, start: int, end: int, text: str) -> None:
        self._text = self._text[:start] + text + self._text[end:]

    def _node(self, event: Any, events: Iterator[Any]) -> TextNode:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            return TextNode("alias", start, end)
        if isinstance(event, yaml.ScalarEvent):
            if event.style in ("|", ">"):  # It reaches to the next token; end it on its own last line.
                kept = len(event.value) - len(event.value.rstrip("\n"))
                last = start + len(self._text[start:end].rstrip())
                ends = [found.start() for found in _LINE_END.finditer(self._text, last, end)]
                end = ends[min(max(kept, 1), len(ends)) - 1] if ends else end
            return TextNode("scalar", start, end, event.value, event.style or "")
        kind = "map" if isinstance(event, yaml.MappingStartEvent) else "list"
        node = TextNode(kind, start, end, style="flow" if event.flow_style else "")
        for inner in events:
            if issubclass(type(inner), yaml.CollectionEndEvent):
                node.end = inner.end_mark.index if event.flow_style else node.children[-1].end
                break
            node.children.append(self._node(inner, events))
        return node
