"""Sessions, and what opens one or stands in for it: the password, the one-time link and the API's token."""

from __future__ import annotations

import asyncio
import hashlib
import hmac
import logging
import secrets
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from tasktree import clock
from tasktree.admin.credentials import Credentials
from tasktree.errors import TasktreeError

SESSION_SECONDS = 12 * 3600
_MOST_SESSIONS = 1000
_FIRST_DELAY = 0.5
_LONGEST_DELAY = 4.0
_MOST_WAITING_EACH = 3
_MOST_WAITING = 30
_BETWEEN_REPRINTS = 5.0

log = logging.getLogger("tasktree")


class TooManyAttemptsError(TasktreeError):
    pass


@dataclass(slots=True)
class Session:
    name: str
    used: float
    csrf: str = field(default_factory=secrets.token_urlsafe)
    notice: str | None = None
    """What the next page should say of the last action."""
    warning: str | None = None
    """The same, for an action that was not done."""
    done: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The notice and the next page of each recent form that made a change, by its fingerprint."""
    acting: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while a form is acted on, so that its repetition waits for the result."""


def same(given: str, secret: str) -> bool:
    """Compares in constant time. Nothing matches an empty one."""
    digests = (hashlib.sha256(each.encode(errors="surrogatepass")).digest() for each in (given, secret))
    return hmac.compare_digest(*digests) and bool(secret)


class Sessions:
    """To be used only from the event loop's thread."""

    def __init__(self, credentials: Credentials, show_link: Callable[[str], object]) -> None:
        """`show_link` is given each one-time code, to put where only the operator sees it."""
        self.has_password = bool(credentials.password)
        self._credentials = credentials
        self._show_link = show_link
        self._code = ""
        self._reprint_at = 0.0
        self._sessions: dict[str, Session] = {}
        self._turn = asyncio.Lock()
        self._waiting: Counter[str] = Counter()
        self._delay = _FIRST_DELAY

    def offer_link(self) -> None:
        """Show the unused code, or a new one. Anyone may ask for this, so it happens at most every few seconds."""
        if not self.has_password and (not self._code or clock.monotonic() >= self._reprint_at):
            self._reprint_at = clock.monotonic() + _BETWEEN_REPRINTS
            self._code = self._code or secrets.token_urlsafe(24)
            self._show_link(self._code)

    async def log_in(self, secret: str, name: str, client: str) -> str | None:
        """A new session's id if the secret is the password or, where there is none, the one-time code.

        Attempts take turns and a failure holds its turn, so that guessing in parallel is no faster.
        """
        if self._waiting[client] >= _MOST_WAITING_EACH or self._waiting.total() >= _MOST_WAITING:
            raise TooManyAttemptsError("Too many attempts to log in; try again in a moment.")
        self._waiting += {client: 1}
        try:
            async with self._turn:
                if same(secret, self._credentials.password or self._code):
                    self._code, self._delay = "", _FIRST_DELAY
                    return self._open(name)
                log.warning("A login to the admin pages from %s failed.", client)
                await asyncio.sleep(self._delay)
                self._delay = min(self._delay * 2, _LONGEST_DELAY)
                return None
        finally:
            self._waiting -= {client: 1}

    def session(self, session_id: str) -> Session | None:
        session = self._sessions.pop(session_id, None)
        if session is None or clock.now() - session.used > SESSION_SECONDS:
            return None
        session.used = clock.now()
        self._sessions[session_id] = session
        return session

    def log_out(self, session_id: str) -> None:
        self._sessions.pop(session_id, None)

    def accepts(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        return same(token.strip(), self._credentials.token) and scheme.lower() == "bearer"

    def _open(self, name: str) -> str:
        if len(self._sessions) >= _MOST_SESSIONS:
            del self._sessions[next(iter(self._sessions))]  # The one used longest ago.
        session_id = secrets.token_urlsafe()
        self._sessions[session_id] = Session(name, clock.now())
        return session_id
