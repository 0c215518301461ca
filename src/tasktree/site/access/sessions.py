"""The sessions of the admin pages, kept in the store so that they hold on every server and through a restart."""

from __future__ import annotations

import contextlib
from typing import Any

from tasktree.scheduling.site_store import store_of
from tasktree.settings import Settings
from tasktree.store.database import StoreError
from tasktree.store.operating import logins
from tasktree.store.operating.logins import SentForm, SessionRecord
from tasktree.store.sql import counters

__all__ = ["SentForm", "SessionRecord", "StoredSessions"]

_PATIENCE = 2.0
_FORM_PATIENCE = 30.0
_MOST_REMEMBERED = 1000


class StoredSessions:
    """People need the pages most when the store is away, locked or full.

    So this server also remembers the sessions that it has seen, and goes by those while the store fails.
    """

    def __init__(self, settings: Settings) -> None:
        # A connection of its own, so that it never waits behind a page's query.
        self._store = store_of(settings, patience=_PATIENCE)
        self._forms = store_of(settings, patience=_FORM_PATIENCE)
        self._seen: dict[str, SessionRecord] = {}
        self._unsaved: set[str] = set()

    def site_number(self) -> int:
        """A number that is the same on every server of this site, and different for any other site."""
        with self._store.read() as tx:
            number = counters.get(tx, "site")
        if not number:
            with self._forms.write() as tx:
                number = counters.site_number(tx)
        return number

    def add(self, session: SessionRecord) -> None:
        self._remember(session)
        self._unsaved.add(session.digest)
        with contextlib.suppress(StoreError):
            with self._store.write() as tx:
                if not logins.find_session(tx, session.digest):
                    logins.add_session(tx, session)
            self._unsaved.discard(session.digest)

    def find(self, digest: str) -> SessionRecord | None:
        if digest in self._unsaved and (unsaved := self._seen.get(digest)):
            self.add(unsaved)
            return unsaved
        try:
            with self._store.read() as tx:
                session = logins.find_session(tx, digest)
        except StoreError:
            return self._seen.get(digest)
        if session:
            self._remember(session)
        else:
            self._seen.pop(digest, None)
        return session

    def change(self, digest: str, **values: Any) -> None:
        if seen := self._seen.get(digest):
            self._remember(seen._replace(**values))
        with contextlib.suppress(StoreError), self._store.write() as tx:
            logins.change_session(tx, digest, **values)

    def remove(self, digest: str) -> None:
        self._seen.pop(digest, None)
        self._unsaved.discard(digest)
        with self._store.write() as tx:
            logins.remove_session(tx, digest)

    def begin_form(self, digest: str, fingerprint: str) -> SentForm | None:
        """None if the form is new, and the caller is to act on it and then call `end_form`."""
        with self._forms.write() as tx:
            return logins.begin_form(tx, digest, fingerprint)

    def end_form(self, digest: str, fingerprint: str, answer: SentForm | None) -> None:
        # Store a form's answer. An error is ignored, since it would hide that the action was done.
        with contextlib.suppress(StoreError), self._forms.write() as tx:
            logins.end_form(tx, digest, fingerprint, answer)

    def _remember(self, session: SessionRecord) -> None:
        self._seen.pop(session.digest, None)
        self._seen[session.digest] = session
        for oldest in list(self._seen)[:-_MOST_REMEMBERED]:
            self._seen.pop(oldest, None)
