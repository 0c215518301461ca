"""Hiding the config's secrets in text that is stored, shown or sent."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

_MASK = "[secret]"
_SHORTEST_SECRET = 4
_PERHAPS_CUT = 1000
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_SECRET_NAME = re.compile(
    r"passw|pwd(?!$)|[_-]pwd$|(^|[_-])(pass|auth|dsn)$|secret|token(?!s|iz)|credential|authorization|cookie"
    r"|webhook|signature|(^|api|access|private|[_-])key$",
    re.IGNORECASE,
)


def looks_secret(name: str) -> bool:
    """Whether a variable, header or parameter of this name is likely to hold a secret."""
    return _SECRET_NAME.search(name) is not None or name in ("pwd", "Pwd")  # $PWD is the current folder.


class Secrets:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._texts = sorted(
            {secret for secret in secrets if len(secret) >= _SHORTEST_SECRET}, key=len, reverse=True
        )
        self._bytes = [secret.encode(errors="surrogateescape") for secret in self._texts]

    def including(self, secret: str) -> Secrets:
        return Secrets([*self._texts, secret])

    def hide(self, text: str) -> str:
        """A long message or reason was cut short by its worker, perhaps in the middle of a secret."""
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
