"""Who may use the pages and the API: named tokens, and the sessions of people who have logged in.

No secret is stored here, only digests, so reading the store or a backup lets nobody in.
"""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, and_, exists, func, select, text

from tasktree.store.database import Transaction
from tasktree.store.tables import api_requests, api_tokens, page_sessions, sent_forms, token_jobs

_FORMS_KEPT = 12 * 3600
REQUESTS_KEPT = 86400
_NOTE_JOB = text("INSERT INTO token_jobs (job, token) VALUES (:job, :token) ON CONFLICT DO NOTHING")
_RESERVE = text(
    """INSERT INTO api_requests (digest, "first", reserved) VALUES (:digest, :now, :now)
    ON CONFLICT (digest) DO UPDATE SET reserved = :now
    WHERE api_requests.job IS NULL AND api_requests.reserved < :abandoned"""
)


class TokenRecord(NamedTuple):
    name: str
    role: str
    only: tuple[str, ...]
    """The folders, tasks, commands and work item types that a starter is held to. Empty means any."""
    created: float
    created_by: str
    expires: float | None


def add_token(tx: Transaction, digest: str, token: TokenRecord) -> None:
    values = token._asdict()
    values["only_names"] = json.dumps(values.pop("only"))
    tx.connection.execute(api_tokens.insert().values(digest=digest, **values))


def find_token(tx: Transaction, digest: str) -> TokenRecord | None:
    row = tx.connection.execute(select(api_tokens).where(api_tokens.c.digest == digest)).first()
    return _token(row) if row else None


def remove_token(tx: Transaction, name: str) -> None:
    tx.connection.execute(api_tokens.delete().where(func.lower(api_tokens.c.name) == name.lower()))


def tokens_by_digest(tx: Transaction) -> dict[str, TokenRecord]:
    """All tokens, in order of name."""
    rows = tx.connection.execute(select(api_tokens).order_by(api_tokens.c.name))
    return {row.digest: _token(row) for row in rows}


def _token(row: Row[Any]) -> TokenRecord:
    only = tuple(json.loads(row.only_names))
    return TokenRecord(row.name, row.role, only, row.created, row.created_by, row.expires)


def note_started(tx: Transaction, token: str, job: int) -> None:
    tx.connection.execute(_NOTE_JOB, {"job": job, "token": token})


def has_started(tx: Transaction, token: str, job: int) -> bool:
    return bool(
        tx.connection.scalar(select(exists().where(token_jobs.c.job == job, token_jobs.c.token == token)))
    )


def reserve_request(tx: Transaction, digest: str, abandoned_after: float) -> tuple[bool, int | None, float]:
    """Reserve an Idempotency-Key. Returns whether this caller got it, its job if it has one, and when it first came."""
    named = api_requests.c.digest == digest
    tx.connection.execute(api_requests.delete().where(named, api_requests.c.first < tx.now - REQUESTS_KEPT))
    values = {"digest": digest, "now": tx.now, "abandoned": tx.now - abandoned_after}
    is_ours = bool(tx.connection.execute(_RESERVE, values).rowcount)
    job, first = tx.connection.execute(select(api_requests.c.job, api_requests.c.first).where(named)).one()
    return is_ours, job, first


def answer_request(tx: Transaction, digest: str, job: int) -> None:
    tx.connection.execute(api_requests.update().where(api_requests.c.digest == digest).values(job=job))


def release_request(tx: Transaction, digest: str) -> None:
    tx.connection.execute(api_requests.delete().where(api_requests.c.digest == digest))


class AddedWork(NamedTuple):
    digest: str
    """A digest of the work items that a request gave."""
    ids: list[int | None]


def note_added_work(tx: Transaction, digest: str, added: AddedWork) -> None:
    update = api_requests.update().where(api_requests.c.digest == digest)
    tx.connection.execute(update.values(added_work=json.dumps(added)))


def added_work(tx: Transaction, digest: str) -> AddedWork:
    query = select(api_requests.c.added_work).where(api_requests.c.digest == digest)
    return AddedWork(*json.loads(tx.connection.execute(query).scalar_one()))


class SessionRecord(NamedTuple):
    digest: str
    """A digest of the session's id, which only the browser has."""
    means: str
    """A digest of the password or the provider that it was opened with, keyed by the session's id."""
    name: str
    memberships: str | None
    """JSON: the groups and the verified address that a provider named. None after a password or link."""
    expires: float
    notice: str | None = None
    """What the next page should say of the last action."""
    warning: str | None = None
    """The same, for an action that was not done."""


def add_session(tx: Transaction, session: SessionRecord) -> None:
    tx.connection.execute(page_sessions.delete().where(page_sessions.c.expires < tx.now))
    tx.connection.execute(sent_forms.delete().where(sent_forms.c.sent < tx.now - _FORMS_KEPT))
    tx.connection.execute(page_sessions.insert().values(session._asdict()))


def find_session(tx: Transaction, digest: str) -> SessionRecord | None:
    row = tx.connection.execute(select(page_sessions).where(page_sessions.c.digest == digest)).first()
    return SessionRecord(**row._asdict()) if row else None


def change_session(tx: Transaction, digest: str, **values: object) -> None:
    tx.connection.execute(page_sessions.update().where(page_sessions.c.digest == digest).values(values))


def remove_session(tx: Transaction, digest: str) -> None:
    tx.connection.execute(page_sessions.delete().where(page_sessions.c.digest == digest))


class SentForm(NamedTuple):
    notice: str | None
    location: str | None
    """The page that its answer led to. None while it is still being acted on."""


def begin_form(tx: Transaction, session: str, fingerprint: str) -> SentForm | None:
    """Record a form as sent. If it was sent before, returns what is known of that time instead."""
    known = select(sent_forms.c.notice, sent_forms.c.location).where(_is_form(session, fingerprint))
    if row := tx.connection.execute(known).first():
        return SentForm(*row)
    tx.connection.execute(sent_forms.insert().values(session=session, fingerprint=fingerprint, sent=tx.now))
    return None


def end_form(tx: Transaction, session: str, fingerprint: str, answer: SentForm | None) -> None:
    """Store the answer to a form. None means that the form changed nothing, and may be sent again."""
    change = sent_forms.update().values(answer._asdict()) if answer else sent_forms.delete()
    tx.connection.execute(change.where(_is_form(session, fingerprint)))


def _is_form(session: str, fingerprint: str) -> ColumnElement[bool]:
    return and_(sent_forms.c.session == session, sent_forms.c.fingerprint == fingerprint)
