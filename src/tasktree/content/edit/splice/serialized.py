"""Edits of one field in the two formats that Sitecore writes. Every other character stays."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tasktree.content.names import field_key

_YML_LINE = re.compile(r"([ -]*)([^:\r\n]*):? ?([^\n]*?)(\r?\n|\Z)")
_YML_PLAIN = re.compile(r"\w[\w ./]*(?<! )|/[\w ./]*(?<! )|")
_ITEM_HEAD = re.compile(
    r"^----(field|version)----[ \t]*\r?\n(?=field:|language:)((?:(?!----)[^\r\n]+\r?\n)*)(?:\r?\n)?",
    re.MULTILINE,
)
_ITEM_LENGTH = re.compile(r"^content-length: *(\d+)", re.MULTILINE)


@dataclass(slots=True)
class _Field:
    id: str
    name: str
    language: str | None  # None: shared.
    version: int | None  # None if the field is shared, or is the same in all versions of its language.
    start: int = 0  # A new value replaces the text from here to `end`.
    end: int = 0
    indent: int = 0


def put_yml(text: str, name: str, field_id: str, value: str, language: str) -> str:
    """Set the field that a reader of this language sees, or else add a shared one."""
    line_end = _line_end(text)
    fields: list[_Field] = []
    versions: list[tuple[str, int]] = []
    in_language, version, block = None, None, None
    shared, languages = None, len(text)
    for line in _YML_LINE.finditer(text):
        indent, key, rest = len(line[1]), line[2], line[3].strip('"')
        if block is not None:
            if line[0].startswith(" " * (block + 2)):
                if fields:
                    fields[-1].end = line.start(4)
                continue
            if not line[0].strip():
                continue
            block = None
        if key == "SharedFields":
            shared, in_language, version = line.end(), None, None
        elif key == "Languages":
            languages = line.start()
        elif key == "Language":
            in_language, version = rest.casefold(), None
        elif key == "Version" and in_language and rest.isdecimal():
            versions.append((in_language, version := int(rest)))
        elif key == "Fields" and indent <= 2:
            version = None
        elif key == "ID" and indent:
            fields.append(_Field(rest, "", in_language, version, line.start(4), line.start(4), indent))
        elif key == "Hint" and fields:
            fields[-1].name = rest
        elif key == "Value" and fields:
            fields[-1].start, fields[-1].end = line.start(2), line.start(4)
            block = indent if line[3] == "|" else None

    def written(indent: int, quoted: bool) -> str:
        if re.search(r'[\n"\\]', value):
            return "Value: |" + "".join(line_end + " " * (indent + 2) + part for part in value.split("\n"))
        return f"Value: {value}" if _YML_PLAIN.fullmatch(value) and not quoted else f'Value: "{value}"'

    if old := _visible(fields, versions, name, field_id, language):
        lead = line_end + " " * old.indent if old.start == old.end else ""
        new = written(old.indent, text.startswith('Value: "', old.start))
        return text[: old.start] + lead + new + text[old.end :]
    lines = [f'- ID: "{field_id.strip("{}").lower()}"', f"  Hint: {name}", f"  {written(2, False)}"]
    if shared is None:
        return _insert(text, languages, ["SharedFields:", *lines], line_end)
    return _insert(text, shared, lines, line_end)


def put_item(text: str, name: str, field_id: str, value: str, language: str) -> str:
    """As put_yml, for the older format."""
    line_end = _line_end(text)
    fields: list[_Field] = []
    versions: list[tuple[str, int]] = []
    in_language, version, first_version, position = None, None, len(text), 0
    while head := _ITEM_HEAD.search(text, position):
        facts = {key: rest.strip() for key, _, rest in (line.partition(":") for line in head[2].split("\n"))}
        position = head.end()
        if head[1] == "version":
            number = facts.get("version", "")
            in_language, version = (
                facts.get("language", "").casefold(),
                int(number) if number.isdecimal() else 0,
            )
            versions.append((in_language, version))
            first_version = min(first_version, head.start())
        else:
            position = _item_value_end(text, head, line_end)
            field = _Field(facts.get("field", ""), facts.get("name", ""), in_language, version)
            field.start, field.end = head.start(), position
            fields.append(field)

    value = value.replace("\n", line_end) if "\r" not in value else value
    length = f"content-length: {len(value.encode('utf-16-le', 'surrogatepass')) // 2}"  # As .NET counts.
    if old := _visible(fields, versions, name, field_id, language):
        head = _ITEM_HEAD.match(text, old.start)
        assert head is not None
        header = _ITEM_LENGTH.sub(length, text[old.start : head.end(2)])
        rest = text[old.end :]  # Editors trim the lines of an empty value away.
        return text[: old.start] + header + line_end + value + (line_end * rest.startswith("-")) + rest
    lines = [
        "----field----",
        f"field: {field_id}",
        f"name: {name}",
        f"key: {name.lower()}",
        length,
        "",
        value,
    ]
    return _insert(text, first_version, lines, line_end)


def _item_value_end(text: str, head: re.Match[str], line_end: str) -> int:
    """Where a value ends: at the next block, since git's line-end conversion often leaves content-length wrong."""
    start = head.end()
    following = _ITEM_HEAD.search(text, start)
    return start + len(text[start : following.start() if following else None].removesuffix(line_end))


def _visible(
    fields: list[_Field], versions: list[tuple[str, int]], name: str, field_id: str, language: str
) -> _Field | None:
    language = language.casefold()
    latest = max((number for its_language, number in versions if its_language == language), default=None)
    guid = field_id.strip("{}").casefold()
    for scope in ((language, latest), (language, None), (None, None)):
        for field in reversed(fields):
            named = field_key(field.name) == field_key(name) or field.id.strip("{}").casefold() == guid
            if named and (field.language, field.version) == scope:
                return field
    return None


def _insert(text: str, at: int, lines: list[str], line_end: str) -> str:
    lead = "" if text.endswith("\n", 0, at) else line_end
    return text[:at] + lead + line_end.join(lines) + line_end + text[at:]


def _line_end(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
