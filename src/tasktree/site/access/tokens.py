"""Named tokens for the API, their roles, and what a starter's `--only` lets it reach."""

from __future__ import annotations

import contextlib
import enum
import hashlib
import re
import secrets
from collections.abc import Iterable, Sequence

from tasktree.content.names import fold, path_key
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.settings.kinds import shown, suggestion
from tasktree.site.core import Site
from tasktree.store.operating import audit, logins
from tasktree.store.operating.logins import TokenRecord
from tasktree.store.records import JobRecord, id_of
from tasktree.tasks.commands import COMMANDS
from tasktree.tasks.naming import UnknownScheduleError
from tasktree.tasks.schedule import Schedule
from tasktree.text.timewords import when

__all__ = ["TokenRecord"]

_NAME = re.compile(r"\w[\w.@-]{0,59}", re.ASCII)


class AccessRole(enum.StrEnum):
    VIEWER = "viewer"
    OPERATOR = "operator"
    STARTER = "starter"


def digest(secret: str) -> str:
    """The secrets are long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


def create(
    site: Site, name: str, role: AccessRole, who: str, only: Sequence[str] = (), expires: float | None = None
) -> tuple[str, TokenRecord]:
    """Make a token. Returns its secret, which is not stored, and its record."""
    if not _NAME.fullmatch(name):
        raise TasktreeError(
            f"{shown(name)} cannot be a token's name; use up to 60 letters, digits and . _ @ -, such as shop-web."
        )
    if only and role is not AccessRole.STARTER:
        raise TasktreeError(f"--only is for the role starter; the role {role} always covers the whole site.")
    if not all(each.strip("/ \t") for each in only):
        raise TasktreeError("--only has an empty name; name a folder, task, command or work item type.")
    secret = f"tasktree_{secrets.token_hex(24)}"
    with site.writable_store().write() as tx:
        if expires is not None and expires <= tx.now:
            moment = when(expires, site.settings.time_zone)
            raise TasktreeError(f"{moment} has passed; give --expires a time to come, such as 'in 90d'.")
        if any(each.name.lower() == name.lower() for each in logins.tokens_by_digest(tx).values()):
            raise TasktreeError(f"There is already a token {name}; revoke it first, or choose another name.")
        token = TokenRecord(name, role.value, tuple(each.strip() for each in only), tx.now, who, expires)
        logins.add_token(tx, digest(secret), token)
        limits = f", only {', '.join(token.only)}" if only else ""
        audit.add(tx, who, "create token", f"token {name}: {role}{limits}")
    return secret, token


def listing(site: Site) -> list[TokenRecord]:
    with site.store.read() as tx:
        return list(logins.tokens_by_digest(tx).values())


def revoke(site: Site, name: str, who: str) -> TokenRecord:
    with site.writable_store().write() as tx:
        known = {each.name.lower(): each for each in logins.tokens_by_digest(tx).values()}
        if (token := known.get(name.lower())) is None:
            advice = suggestion(name, [each.name for each in known.values()])
            raise TasktreeError(
                f"There is no token {shown(name)}.{advice or ' `tasktree token list` shows them.'}"
            )
        logins.remove_token(tx, token.name)
        audit.add(tx, who, "revoke token", f"token {token.name}")
    return token


def find(site: Site, secret: str) -> TokenRecord | None:
    """The token with this secret, even if it has expired."""
    with site.store.read() as tx:
        return logins.find_token(tx, digest(secret))


def has_expired(token: TokenRecord) -> bool:
    return token.expires is not None and token.expires <= clock.now()


def as_json(token: TokenRecord) -> dict[str, object]:
    times = {"created": clock.iso(token.created), "expires": clock.iso(token.expires)}
    return token._asdict() | times | {"expired": has_expired(token)}


def reaches(site: Site, token: TokenRecord, target: Schedule | str) -> bool:
    """Whether `--only` lets the token use this schedule, or this name.

    A name is that of a command, a function or a work item type, or the full path of a schedule yet to be saved.
    """
    if not token.only:
        return True
    if isinstance(target, str):
        if target.startswith("/"):
            return any(_is_within(site, target, each) for each in token.only)
        return fold(target) in map(_as_name, token.only)
    for each in token.only:
        if target.item is not None and _is_within(site, target.path, each):
            return True
        if target.saved:  # A caller chooses a saved schedule's name, so only its folder can grant access.
            continue
        with contextlib.suppress(UnknownScheduleError):  # A name that fits several schedules grants none.
            if site.catalog.find(each).key == target.key:
                return True
    return False


def unknown_names(site: Site, only: Iterable[str]) -> list[str]:
    """The `--only` names that match nothing in the site now. They may be typos, or folders yet to be made."""
    catalog = site.catalog
    commands = [each.item for each in catalog.commands()]
    names = {_as_name(name) for item in commands for name in (item.name, item.path)}
    names |= {fold(each.work_item_type) for each in catalog.schedules.values() if each.work_item_type}

    def is_known(name: str) -> bool:
        with contextlib.suppress(UnknownScheduleError):
            return _as_name(name) in names or bool(catalog.below(name)) or not catalog.find(name).saved
        return False

    return [name for name in only if not is_known(name)]


def _as_name(text: str) -> str:
    """A command may also be given by its full path."""
    return path_key(text).removeprefix(f"{fold(COMMANDS)}/") if text.startswith("/") else fold(text)


def _is_within(site: Site, path: str, folder: str) -> bool:
    """`folder` is a full path, or one from a schedule root."""
    roots = [""] if folder.startswith("/") else [each.schedule_root for each in site.settings.database_agents]
    starts = tuple(path_key(f"{root}/{folder}") + "/" for root in roots)
    return ".." not in path_key(path).split("/") and f"{path_key(path)}/".startswith(starts)


def note_started(site: Site, token: TokenRecord, jobs: Iterable[JobRecord]) -> None:
    """Record which jobs a starter's token has started, since it may read only those."""
    if token.role == AccessRole.STARTER:
        with site.writable_store().write() as tx:
            for job in jobs:
                logins.note_started(tx, token.name, job.id)


def has_started(site: Site, token: TokenRecord, handle: str) -> bool:
    with site.store.read() as tx:
        return logins.has_started(tx, token.name, id_of(handle) or 0)
