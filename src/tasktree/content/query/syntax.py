"""Sitecore query: its grammar, what it is parsed into, and messages for queries that do not follow it."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any, TypeAlias

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from tasktree.content.names import fold, parse_guid
from tasktree.errors import TasktreeError

MAX_NESTING = 32
MAX_LENGTH = 100_000

AXES = (
    *("self", "child", "parent", "ancestor", "ancestor-or-self"),
    *("descendant", "descendant-or-self", "following", "preceding"),
)
ATTRIBUTES = (
    *("name", "key", "id", "path", "parentid", "sortorder"),
    *("templateid", "tid", "templatename", "template", "templatekey", "masterid", "mid"),
)
ARITIES = {
    **dict.fromkeys(("contains", "startswith", "endswith", "comparecaseinsensitive"), 2),
    **dict.fromkeys(("position", "last", "true", "false"), 0),
    "not": 1,
}

# Outside brackets no operator can follow a name, so there it may hold `and`, hyphens and leading digits.
# In a field's name, a hyphen before a letter belongs to the name, and one before a digit is a minus.
_GRAMMAR = r"""
start: path{outer_step} ("|" path{outer_step})*
path{step}: SLASH? step (SLASH step)* SLASH?
outer_step: (AXIS? (OUTER_NAME | WRAPPED | STAR | GUID) | DOTS) predicate* -> step
inner_step: (AXIS? (NAME | WRAPPED | STAR | GUID) | DOTS) predicate* -> step
          | FIELD -> field
?predicate: "[" either "]"
?either: just_one (_OR just_one)*
?just_one: both (_XOR both)*
?both: comparison (_AND comparison)*
?comparison: sum (OPERATOR sum)?
?sum: product ((PLUS | MINUS) product)*
?product: signed ((STAR | DIVISION) signed)*
?signed: MINUS? operand
?operand: STRING -> string
        | NUMBER -> number
        | BOOLEAN -> boolean
        | FUNCTION "(" (either ("," either)*)? ")" -> call
        | "(" either ")"
        | path{inner_step}

SLASH: /\/\/?/
STAR: "*"
DOTS.2: /\.\.?(?![\w.])/
AXIS.3: /[a-z][a-z-]*\s*::/i
GUID.2: /\{[0-9a-f-]{32,36}\}/i
WRAPPED: /#[^#]+#/
OUTER_NAME: /[^\s\/|\[\]*#@=<>!:"{}][^\/|\[\]*@=<>!:"{}\n]*/
LETTERS: /[^\s\/|\[\]()*#@=<>!:,'"{}+-]+/
GAP: / +(?!(?i:and|or)(?![\w-]))(?!(?i:xor|div|mod)\b(?!\s*[=!<>\]),]))/
NAME: LETTERS ((GAP | /-+/) LETTERS)*
FIELD: /@@\w+/ | /@ */ WRAPPED | /@ */ LETTERS ((GAP | /-+(?![0-9]|(?i:position|last)\s*\()/) LETTERS)*
BOOLEAN.2: /(true|false)(?=\s*([=!<>\]),]|(and|or|xor)\b))/i
FUNCTION.2: /[a-z][\w-]*(?=\s*\()/i
NUMBER.2: /[0-9]+(\.[0-9]+)?(?!\w)/
STRING: /'[^']*'|"[^"]*"/
OPERATOR: /!=|<=|>=|=|<|>/
PLUS: "+"
MINUS: "-"
DIVISION: /(div|mod)\b/i
_XOR: /xor\b/i
_AND: /and\b/i
_OR: /or\b/i
%ignore /\s+/
"""
_PREFIX = re.compile(r"\s*(?:query:\s*)?(fast:)?", re.IGNORECASE)
_TOKEN = re.compile(r"(?<!\S)\$[^\W\d]\w*")
NUMBER = re.compile(r"\s*[-+]?[0-9]+(\.[0-9]+)?\s*")
_WRAP_IT = "if the sign is part of a name, put # on both sides of that name"
_NO_GUID = "{00000000-0000-0000-0000-000000000000}"
_EXPECTED = {
    "OUTER_NAME": "a name, *, . or ..",
    "STRING": "a value in quotes, a number or a @field",
    "OPERATOR": "a comparison",
    "RSQB": "]",
    "RPAR": ")",
    "VBAR": "/, [ or |",
}


class QueryError(TasktreeError):
    """A query cannot be read, or would take too long."""


@dataclass(frozen=True, slots=True, eq=False)
class PathStep:
    """`name` is folded; with neither it nor `id`, any item fits. `deep` is a `//` before the step."""

    axis: str
    name: str | None = None
    id: str | None = None
    predicates: tuple[Expression, ...] = ()
    deep: bool = False


@dataclass(frozen=True, slots=True)
class FieldReference:
    """A field or, if `built_in`, an attribute such as `@@name`."""

    name: str
    built_in: bool


@dataclass(frozen=True, slots=True)
class Route:
    """A path. Inside a predicate it may end in a field; `@Title` is a route without steps."""

    absolute: bool
    steps: tuple[PathStep, ...]
    field: FieldReference | None


@dataclass(frozen=True, slots=True)
class Operation:
    """A function, a comparison, `and`, `or` or `xor`."""

    name: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Arithmetic:
    """Operators of one precedence, applied from left to right. There is one fewer than there are operands."""

    operands: tuple[Expression, ...]
    operators: tuple[str, ...]


Expression: TypeAlias = "str | float | Route | Operation | Arithmetic"


@dataclass(frozen=True, slots=True)
class Query:
    routes: tuple[Route, ...]
    fast: bool


@lru_cache(maxsize=256)
def parse_query(text: str) -> Query:
    """Read a query, bare or after `query:` or `fast:`. Raises QueryError, which points at the place."""
    if len(text) > MAX_LENGTH:
        raise QueryError(f"the query is over the limit of {MAX_LENGTH:,} characters; shorten it.")
    prefix = _PREFIX.match(text)
    assert prefix is not None
    try:
        parser: Any = _parser().parse_interactive(" " * prefix.end() + text[prefix.end() :])
        depth = 0
        for token in parser.iter_parse():
            depth += (token.type in ("LSQB", "LPAR")) - (token.type in ("RSQB", "RPAR"))
            if depth > MAX_NESTING:
                raise _Misuse(token, f"over the limit of {MAX_NESTING} levels of nesting; simplify it")
        return Query(parser.feed_eof(), fast=bool(prefix[1]))
    except _Misuse as misuse:
        raise _pointing(text, misuse.position, str(misuse)) from None
    except UnexpectedInput as error:
        raise _pointing(text, *_explained(text, error)) from None


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_QueryBuilder())


class _Misuse(Exception):
    def __init__(self, token: Token, reason: str) -> None:
        super().__init__(reason)
        self.position = token.start_pos or 0


class _QueryBuilder(Transformer[Token, Any]):
    def start(self, routes: list[Route]) -> tuple[Route, ...]:
        return tuple(routes)

    def path(self, parts: list[Any]) -> Expression:
        steps: list[PathStep] = []
        field = slash = None
        for part in parts:
            if isinstance(part, Token):
                if field or (part == "//" and part is parts[-1]):
                    raise _Misuse(part, "nothing can follow a field" if field else "add a name or * after //")
                slash = part
            elif isinstance(part, FieldReference):
                field = part
            else:
                steps.append(PathStep(part.axis, part.name, part.id, part.predicates, deep=slash == "//"))
        return Route(isinstance(parts[0], Token), tuple(steps), field)

    def step(self, parts: list[Any]) -> PathStep:
        axis = "child"
        if parts[0].type == "AXIS":
            token = parts.pop(0)
            axis = _known(token, token.rstrip(": \t\n").lower().removesuffix("-sibling"), AXES, "axis")
        test, predicates = parts[0], tuple(parts[1:])
        if test.type == "DOTS":
            return PathStep("self" if test == "." else "parent", predicates=predicates)
        if test.type == "GUID":
            if not (guid := parse_guid(test)):
                raise _Misuse(test, "this is not a GUID; check its digits")
            return PathStep(axis, id=guid, predicates=predicates)
        if test.type != "WRAPPED" and (variable := _TOKEN.search(test)):
            raise _Misuse(
                test, f"{variable[0][:40]} is a token that tasktree cannot fill in; write what it stands for"
            )
        name = test[1:-1] if test.type == "WRAPPED" else test
        return PathStep(axis, None if test.type == "STAR" else fold(name.strip()), predicates=predicates)

    def field(self, parts: list[Token]) -> FieldReference:
        [token] = parts
        if token.startswith("@@"):
            return FieldReference(_known(token, token[2:].lower(), ATTRIBUTES, "attribute"), built_in=True)
        return FieldReference(token[1:].strip().strip("#"), built_in=False)

    def call(self, parts: list[Any]) -> Operation:
        token, *arguments = parts
        name = _known(token, token.lower().replace("-", ""), ARITIES, "function")
        if len(arguments) != ARITIES[name]:
            raise _Misuse(token, f"{token}() takes {ARITIES[name]} arguments, not {len(arguments)}")
        if len(arguments) == 2 and any(isinstance(each, Arithmetic) for each in arguments):
            raise _Misuse(token, f"{token}() takes text, not a calculation; {_WRAP_IT}")
        return Operation(name, tuple(arguments))

    def comparison(self, parts: list[Any]) -> Operation:
        left, operator, right = parts
        for side in (left, right):
            if isinstance(side, Route) and not side.field:
                raise _Misuse(
                    operator, "a bare name cannot be compared; put text in quotes, and @ before a field"
                )
        for side, other in (left, right), (right, left):
            if isinstance(side, Arithmetic) and _is_text(other):
                raise _Misuse(operator, f"a calculation cannot be compared with text; {_WRAP_IT}")
        attributes = {each.field.name for each in parts if _is_attribute(each)}
        if attributes & {"masterid", "mid"}:  # Sitecore has this GUID where there is no branch template.
            left, right = ("" if each == _NO_GUID else each for each in (left, right))
        # Sitecore's manual calls @@template the name, and its XML has it in lower case. Both are found.
        if "template" in attributes and operator in ("=", "!="):
            left, right = Operation("fold", (left,)), Operation("fold", (right,))
        return Operation(str(operator), (left, right))

    def sum(self, parts: list[Any]) -> Arithmetic:
        operands, operators = parts[::2], parts[1::2]
        for place, operand in enumerate(operands):
            if _is_text(operand) or (isinstance(operand, Route) and not operand.field):
                operator = operators[max(place - 1, 0)]
                raise _Misuse(operator, f"{operator} takes numbers and @fields; {_WRAP_IT}")
        return Arithmetic(tuple(operands), tuple(each.lower() for each in operators))

    product = sum

    def signed(self, parts: list[Any]) -> Arithmetic | float:
        return -parts[1] if isinstance(parts[1], float) else self.sum([0.0, *parts])

    def just_one(self, parts: list[Expression]) -> Operation:
        return Operation("xor", tuple(parts))

    def boolean(self, parts: list[Token]) -> Operation:
        return Operation(parts[0].lower(), ())

    def either(self, parts: list[Expression]) -> Operation:
        return Operation("or", tuple(parts))

    def both(self, parts: list[Expression]) -> Operation:
        return Operation("and", tuple(parts))

    def string(self, parts: list[Token]) -> str:
        return parts[0][1:-1]

    def number(self, parts: list[Token]) -> float:
        return float(parts[0])


def _is_text(expression: Expression) -> bool:
    return isinstance(expression, str) and not NUMBER.fullmatch(expression)


def _is_attribute(part: object) -> bool:
    return isinstance(part, Route) and part.field is not None and part.field.built_in


def _known(token: Token, name: str, names: Collection[str], kind: str) -> str:
    if name in names:
        return name
    # Suggest another name only for a clear typo. A merely similar word, such as `icontains` or `parentname`, means
    # something else, and following the suggestion would select the wrong items without an error.
    close = [
        each
        for each in get_close_matches(name, names, cutoff=0.88)
        if each[0] == name[0] and not (name.startswith(each) and name != f"{each}s")
    ]
    remedy = f"did you mean {close[0]}?" if len(close) == 1 else f"use one of {', '.join(names)}"
    raise _Misuse(token, f"there is no {kind} {name[:40]}; {remedy}")


def _explained(text: str, error: UnexpectedInput) -> tuple[int, str]:
    position = error.pos_in_stream or 0
    expected: Collection[str] = ()
    if isinstance(error, UnexpectedCharacters):
        expected = error.allowed
    elif isinstance(error, UnexpectedToken):
        expected = error.accepts or error.expected
        position = len(text.rstrip()) if error.token.type == "$END" else position
    mark = text[position : position + 1]
    if mark in ("'", '"', "#") and mark not in text[position + 1 :]:
        return position, f"this {mark} is never closed"
    choices = [words for name, words in _EXPECTED.items() if name in expected]
    return position, f"expected {' or '.join(choices) or _EXPECTED['OUTER_NAME']}"


def _pointing(text: str, position: int, reason: str) -> QueryError:
    start = max(0, position - 60)
    excerpt = re.sub(r"\s", " ", text[start : position + 30])
    ending = "" if reason.endswith(("?", ".")) else "."
    return QueryError(
        f"the query cannot be read at character {position + 1}: {reason}{ending}\n"
        f"  {excerpt}\n  {' ' * (position - start)}^"
    )
