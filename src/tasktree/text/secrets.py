"""Reading ${NAME} from the environment, and hiding secrets in text that is stored, shown or sent."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import unquote

_MASK = "[secret]"
_SHORTEST_SECRET = 4
_PERHAPS_CUT = 1000
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_VARIABLE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^{}]*))?\}")
_URL_PASSWORD = re.compile(r"://[^/:\s]*:([^/\s]+)@")
_NAMED_VALUE = re.compile(r"""(?<![\w-])([\w-]++)=('[^']*'|"[^"]*"|[^\s&;?]+)""")
_MAY_BE_FILLED_IN = "context", "items", "command", "schedule"
"""A worker may fill in these parameters itself, which shifts the caller's arguments to later positions."""
_SECRET_NAME = re.compile(
    r"passw|pwd(?!$)|(?<!^)(?<!^old)pwd$|(^|[_-])(pass|auth|dsn)$|secret|token(?!s|iz)|credential|cookie"
    r"|authorization|webhook|signature|api[_-]?key|(^|access|private|[_-])key$",
    re.IGNORECASE,
)


def looks_secret(name: str) -> bool:
    """Whether a variable, header or parameter of this name is likely to hold a secret."""
    return _SECRET_NAME.search(name) is not None or name in ("pwd", "Pwd")  # $PWD is the current folder.


def secret_places(parameters: Iterable[str]) -> list[int]:
    """Which of a function's positional arguments may go to a parameter whose name looks secret."""
    places, filled_in = set[int](), 0
    for place, name in enumerate(each for each in parameters if each not in ("self", "cls")):
        if looks_secret(name):
            places.update(range(place - filled_in, place + 1))
        filled_in += name in _MAY_BE_FILLED_IN
    return sorted(places)


def secrets_within(text: str) -> Iterator[str]:
    """The passwords and tokens in a URL or a connection string, as written and as a library decodes them."""
    named = [value.strip("'\"") for name, value in _NAMED_VALUE.findall(text) if looks_secret(name)]
    for secret in (*_URL_PASSWORD.findall(text), *named):
        yield from {secret, unquote(secret)}


class UnsetVariableError(ValueError):
    """Its text names the variable and says what to do."""


def expand_variables(text: str, under: str, keep_secret: Callable[[str], object]) -> str:
    """The text with each `${NAME}` read from the environment. An empty one raises: ${A}/logs would become /logs.

    A value is a secret if the variable's name looks like one, or the name `under` which the text stands, or the name
    before it in the text, as in `?token=${T}` and `://user:${P}@`. Of any other value, only the `secrets_within` it
    are.
    """

    def value_of(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name is None:
            return "${"
        if not (value := os.environ.get(name, "")).strip():
            if default is not None:
                return default
            raise UnsetVariableError(
                f"the environment variable {name} is empty or not set; set it for the agent, "
                f"or write $${{{name}}} for the text itself."
            )
        before = text[max(match.start() - 100, 0) : match.start()]
        label = re.search(r"([\w-]+)\W{0,3}[=:]\W{0,3}$", before)
        is_password = re.search(r"://[^/@]*:$", before) and text.startswith("@", match.end())
        if is_password or any(map(looks_secret, (name, under, label[1] if label else ""))):
            keep_secret(value.strip())
        for secret in secrets_within(value):
            keep_secret(secret)
        return value

    return _VARIABLE.sub(value_of, text)


class Secrets:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._texts = sorted(
            {secret for secret in secrets if len(secret) >= _SHORTEST_SECRET}, key=len, reverse=True
        )
        self._bytes = [secret.encode(errors="surrogateescape") for secret in self._texts]

    def including(self, secret: str) -> Secrets:
        return Secrets([*self._texts, secret])

    def hide(self, text: str) -> str:
        """The text without secrets, including the start of one at its end, where a worker may have cut it short."""
        was_cut, text = len(text) >= _PERHAPS_CUT, self._replace(text)
        if was_cut:
            start = self.hide_in_stream(text.encode(errors="replace"))[1]
            text = text.removesuffix(start.decode(errors="ignore"))
        return text

    def _replace(self, text: str) -> str:
        for secret in self._texts:
            text = text.replace(secret, _MASK)
        return text

    def hide_in_json(self, text: str) -> str:
        if not any(json.dumps(secret)[1:-1] in text for secret in self._texts):
            return text
        return _JSON_STRING.sub(lambda string: json.dumps(self._replace(json.loads(string[0]))), text)

    def hide_in_stream(self, data: bytes) -> tuple[bytes, bytes]:
        """What is safe to pass on, and an end that may be the start of a secret."""
        held = 0
        for secret in self._bytes:
            data = data.replace(secret, _MASK.encode())
        for secret in self._bytes:
            held = next(
                (size for size in range(len(secret) - 1, held, -1) if data.endswith(secret[:size])), held
            )
        return (data[:-held], data[-held:]) if held else (data, b"")
