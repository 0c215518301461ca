"""Sessions, and the ways to open one: the password, the one-time link and single sign-on."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import hmac
import json
import logging
import secrets
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.settings.model import Oidc
from tasktree.site import StoreError
from tasktree.site.access.sessions import SessionRecord, StoredSessions
from tasktree.site.access.tokens import AccessRole, digest

SESSION_SECONDS = 12 * 3600
_BETWEEN_RENEWALS = 300
_FIRST_DELAY = 0.5
_LONGEST_DELAY = 4.0
_MOST_WAITING_EACH = 3
_MOST_WAITING = 30
_BETWEEN_REPRINTS = 5.0

log = logging.getLogger("tasktree")


class TooManyAttemptsError(TasktreeError):
    pass


@dataclass(frozen=True, slots=True)
class Session:
    record: SessionRecord
    role: AccessRole
    csrf: str

    @property
    def is_verified(self) -> bool:
        """Whether a provider vouched for the name. Beside the password, anyone can type any name."""
        return self.record.memberships is not None


def same(given: str, secret: str) -> bool:
    """Compare in constant time. Nothing matches an empty secret."""
    return hmac.compare_digest(digest(given), digest(secret)) and bool(secret)


def role_of(oidc: Oidc, address: str | None, groups: Collection[str]) -> AccessRole | None:
    """An entry with an @ is only ever an address, since at some providers people can name groups themselves."""

    def is_listed(entry: str) -> bool:
        if "@" in entry:  # Compare bytes, so that only ASCII letters are matched without case.
            return address is not None and _bytes(entry).lower() == _bytes(address).lower()
        return entry in groups

    lists = (AccessRole.OPERATOR, oidc.operators), (AccessRole.VIEWER, oidc.viewers)
    return next((role for role, entries in lists if any(map(is_listed, entries))), None)


class Sessions:
    """Its methods use the store, so they are not for the event loop. `oidc` is what the config says now."""

    def __init__(self, stored: StoredSessions, password: str) -> None:
        self.stored = stored
        self._password = password

    def open(
        self, oidc: Oidc | None, name: str, memberships: object = None, warning: str | None = None
    ) -> str:
        """Returns its id. `memberships` are the arguments of `role_of`, after single sign-on."""
        session_id = secrets.token_urlsafe()
        means = self._means(session_id, oidc, by_provider=memberships is not None)
        kept = None if memberships is None else json.dumps(memberships)
        expires = clock.now() + SESSION_SECONDS
        self.stored.add(SessionRecord(digest(session_id), means, name, kept, expires, warning=warning))
        return session_id

    def find(self, oidc: Oidc | None, session_id: str) -> Session | None:
        record = self.stored.find(digest(session_id)) if session_id else None
        if record is None or record.expires <= clock.now():
            return None
        if record.means != self._means(session_id, oidc, by_provider=record.memberships is not None):
            # The password or the provider has changed. Undoing that must not bring the session back.
            with contextlib.suppress(StoreError):
                self.stored.remove(record.digest)
            return None
        if record.memberships is None:
            role: AccessRole | None = AccessRole.OPERATOR
            if record.expires < clock.now() + SESSION_SECONDS - _BETWEEN_RENEWALS:
                self.stored.change(record.digest, expires=clock.now() + SESSION_SECONDS)
        else:  # A provider's session is never renewed, so that someone whom it has removed does not stay in.
            role = role_of(oidc, **json.loads(record.memberships)) if oidc else None
        return Session(record, role, _keyed(session_id, "csrf")) if role else None

    def _means(self, session_id: str, oidc: Oidc | None, *, by_provider: bool) -> str:
        """A digest of the way in.

        It is keyed by the session's id, which is not stored, so it cannot help guess a password.
        """
        if by_provider:
            return _keyed(session_id, oidc and [oidc.issuer, oidc.client_id, oidc.client_secret])
        return _keyed(session_id, ["password", self._password] if self._password else ["link", oidc is None])


def _keyed(session_id: str, value: object) -> str:
    return hmac.new(_bytes(session_id), json.dumps(value).encode(), hashlib.sha256).hexdigest()


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


class PasswordCheck:
    """The password or, where there is none, the one-time link. To be used only from the event loop's thread."""

    def __init__(self, password: str, show_link: Callable[[str], object]) -> None:
        """`show_link` is given each one-time code, to put where only the operator sees it."""
        self.has_password = bool(password)
        self._password = password
        self._show_link = show_link
        self._code = ""
        self._reprint_at = 0.0
        self._turn = asyncio.Lock()
        self._waiting: Counter[str] = Counter()
        self._delay = _FIRST_DELAY

    def offer_link(self) -> None:
        """Show the unused code, or a new one. Anyone may ask for this, so it happens at most every few seconds."""
        if not self._code or clock.monotonic() >= self._reprint_at:
            self._reprint_at = clock.monotonic() + _BETWEEN_REPRINTS
            self._code = self._code or secrets.token_urlsafe(24)
            self._show_link(self._code)

    async def accepts(self, secret: str, client: str) -> bool:
        """Attempts take turns and a failure holds its turn, so that guessing in parallel is no faster."""
        if self._waiting[client] >= _MOST_WAITING_EACH or self._waiting.total() >= _MOST_WAITING:
            raise TooManyAttemptsError("Too many attempts to log in; try again in a moment.")
        self._waiting += {client: 1}
        try:
            async with self._turn:
                if same(secret, self._password or self._code):
                    self._code, self._delay = "", _FIRST_DELAY
                    return True
                log.warning("A login to the admin pages from %s failed.", client)
                await asyncio.sleep(self._delay)
                self._delay = min(self._delay * 2, _LONGEST_DELAY)
                return False
        finally:
            self._waiting -= {client: 1}
