"""`Parameters` as JSON data.

An unquoted true, false, null or plain number is kept as that, and all else as text. Nothing is lost by
this, since each prints back as it was typed. The worker converts them further, by the method's annotations.
"""

from __future__ import annotations

import ast
import json
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tasktree.content import internals
from tasktree.content.formats.literals import (
    WithVariables,
    Word,
    literal,
    unpacked,
    with_literals,
    with_texts,
)
from tasktree.content.item import Item
from tasktree.content.names import field_key
from tasktree.errors import ProblemsError, TasktreeError
from tasktree.text.secrets import Secrets, looks_secret, secrets_within

Parameters = dict[str, Any] | list[Any]


def parameters_of(item: Item) -> Parameters:
    """The item's `Parameters`, which must be a map or a list."""
    record = internals.record(item)
    name = record.names()["parameters"]
    found: Parameters = with_literals(record.fields[name], (name,), set(record.quoted))
    if internals.has_file(item):  # An item without a file was made by code, and may not read the environment.
        found = with_texts(found, lambda text, _: WithVariables(text) if "${" in text else text)
    return found


def parse_overrides(pairs: Iterable[str]) -> dict[str, Any]:
    """The values of `--with NAME=VALUE`. One that begins with a bracket or a quote is read as YAML."""
    from tasktree.content.formats.handwritten import read_document

    found = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (equals and name.strip()):
            raise TasktreeError(f"{pair!r:.80} names no parameter; write NAME=VALUE, such as days=7.")
        value: Any = literal(text)
        if text.startswith(("[", "{", '"', "'")):
            try:
                document = read_document(f"value: [{text}]".encode(errors="replace"), Path("--with"))
                [value] = with_literals(document.value["value"], ("value",), document.quoted, document.nulls)
            except (ProblemsError, ValueError):
                raise TasktreeError(
                    f"{name}: {text!r:.80} is not valid YAML; write a list as [1, 2] and a map as "
                    "{a: 1}, or put text in a second pair of quotes."
                ) from None
        found[name.strip()] = value
    return found


def overrides_in_words(overrides: Mapping[str, Any]) -> str:
    """As in `days=7, to="ops"`, without the values of names that look secret."""
    return ", ".join(
        f"{name}={'***' if looks_secret(name) else _shown(_without_secrets(unpacked(value)))}"
        for name, value in overrides.items()
    )


def call_in_words(
    name: str, arguments: Sequence[Any], keywords: Mapping[str, Any], secret_places: Collection[int]
) -> str:
    """As in `shop.send(7, to="ops")`, without the values of names that look secret, at any depth."""
    values = [
        _shown("***" if place in secret_places else _without_secrets(value))
        for place, value in enumerate(arguments)
    ]
    values += [f"{key}={_shown(value)}" for key, value in _without_secrets(dict(keywords)).items()]
    return f"{name}({', '.join(each if len(each) <= 1000 else f'{each[:1000]}…' for each in values)})"


def parameter_names(dotted: str, code: Iterable[Path]) -> list[str] | None:
    """The positional parameters of a function or method, or of the `execute` of a class or module.

    They are read from its source, since only workers import users' code. None if it is not plainly defined there.
    """
    parts = dotted.split(".")
    files = (
        (file, parts[end:])
        for folder in (*code, *map(Path, sys.path))
        for end in range(len(parts), 0, -1)
        for file in (Path(folder, *parts[:end], "__init__.py"), Path(folder, "/".join(parts[:end]) + ".py"))
        if all(map(str.isidentifier, parts)) and file.is_file()
    )
    try:
        file, names = next(files)
        node: Any = ast.parse(file.read_bytes())
        for name in (*names, "execute"):
            node = {field_key(each.name): each for each in node.body if hasattr(each, "name")}[
                field_key(name)
            ]
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                return [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
    except (StopIteration, OSError, SyntaxError, ValueError, KeyError, TypeError):
        pass
    return None


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: "***" if looks_secret(str(key)) else _without_secrets(each) for key, each in value.items()
        }
    if type(value) is str:
        return Secrets(secrets_within(value)).hide(value)
    return list(map(_without_secrets, value)) if isinstance(value, list) else value


def _shown(value: Any) -> str:
    return value if isinstance(value, Word) else json.dumps(value, ensure_ascii=False)
