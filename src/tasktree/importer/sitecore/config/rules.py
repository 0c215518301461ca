"""Rules such as role:require="Standalone", which limit a part of the config to some servers."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from tasktree.importer.report import assumed
from tasktree.importer.sitecore.config.model import ConfigFile

_REQUIRE = re.compile(r"\{http://www\.sitecore\.net/xmlconfig/([^/]+)/?\}require")
_DEFAULT_ROLES = {"standalone", "contentmanagement"}
ROLE_ASSUMED = assumed(
    "the server's role is Standalone or ContentManagement, since the source has no Web.config with role:define."
)


@dataclass(frozen=True, slots=True)
class Condition:
    """What the rules on an element and on its ancestors come to."""

    unmet: str | None = None  # A rule that does not hold.
    unknown: str | None = None  # A rule that the source does not settle.
    role_assumed: bool = False


class Rules:
    def __init__(self, files: Sequence[ConfigFile]) -> None:
        self._defined: dict[str, set[str]] = {}
        for file in files:
            for setting in file.root.iterfind("appSettings/add"):
                prefix, _, rest = setting.get("key", "").lower().partition(":")
                if rest == "define":
                    self._defined[prefix] = set(re.findall(r"[\w.-]+", setting.get("value", "").lower()))

    def condition(self, element: Element, outer: Condition) -> Condition:
        for key, rule in element.items():
            if not (match := _REQUIRE.fullmatch(key)) or not rule.strip():
                continue
            prefix = match[1].lower()
            defined = self._defined.get(prefix, _DEFAULT_ROLES if prefix == "role" else None)
            holds = None if defined is None else _holds(rule, defined)
            text = f"{match[1]}:require={rule!r:.200}"
            outer = Condition(
                unmet=outer.unmet or (text if holds is False else None),
                unknown=outer.unknown or (text if holds is None else None),
                role_assumed=outer.role_assumed or (prefix == "role" and prefix not in self._defined),
            )
        return outer


def _holds(rule: str, defined: set[str]) -> bool | None:
    """Whether a rule such as `Standalone or (ContentManagement and !Indexing)` is met; None if unreadable."""

    def token(match: re.Match[str]) -> str:
        word = "not" if match[0] == "!" else match[0]
        return f" {word if word in ('and', 'or', 'not') else word in defined} "

    def value(node: ast.expr) -> bool:
        if isinstance(node, ast.BoolOp):
            return (all if isinstance(node.op, ast.And) else any)(map(value, node.values))
        if isinstance(node, ast.UnaryOp):
            return not value(node.operand)
        if isinstance(node, ast.Constant):
            return node.value is True
        raise SyntaxError(rule)

    try:
        return value(ast.parse(re.sub(r"!|[^\s()!]+", token, rule[:500].lower()).strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        return None
