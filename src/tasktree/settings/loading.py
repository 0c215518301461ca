"""Finds the config file and turns it into Settings."""

from __future__ import annotations

import dataclasses
import os
import re
import socket
from collections.abc import Collection
from pathlib import Path
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from tasktree.content.item import Value
from tasktree.content.names import field_key, full_path
from tasktree.errors import Problem, ProblemsError, TasktreeError
from tasktree.recurrence import RecurrenceError, machine_zone
from tasktree.settings.keys import CONFIG, POSTGRESQL
from tasktree.settings.kinds import shown, suggestion
from tasktree.settings.model import (
    EVENTS,
    SCHEDULE_ROOT,
    Admin,
    DatabaseAgent,
    Handler,
    Mail,
    Oidc,
    PlainAgent,
    Settings,
)
from tasktree.settings.policies import check_defaults, entries_of
from tasktree.settings.secrets import find_secrets
from tasktree.settings.shapes import DocumentReader, SectionValues

CONFIG_NAME = "sitecore.config.yaml"
_NAMES = (CONFIG_NAME, "sitecore.config.yml")
_OVERRIDES = {key: f"TASKTREE_{key.upper()}" for key in ("store", "server", "server_tags", "environment")}
KEYS_OF_CALLERS = "store", "group", "pools", "notifications"
"""The keys that a program which only queues jobs cannot do without."""
_STAND_INS = {
    "notifications": "unset://unset",
    "defaults": "unset://unset",
    "pools": "1",
    "scheduling": "unset",
}
"""Values for unset variables in these keys. Such a program needs the names that they declare, not their secrets."""
_MAIL_PORTS = {"starttls": 587, "ssl": 465, "none": 25}


def find_config(explicit: Path | None = None) -> Path:
    """The given file or folder, else $TASKTREE_CONFIG, else the nearest at or above the current folder.

    Links are not resolved: paths count from where the file appears, and a swapped link is a new config.
    """
    given = explicit or os.environ.get("TASKTREE_CONFIG")
    try:
        start = Path(os.path.abspath(os.path.expanduser(given or ".")))
        named = _as_the_shell_names(os.path.expanduser(given or "."), start)
    except OSError:
        raise TasktreeError("The current folder no longer exists; change to the site's folder.") from None
    if given and os.path.isfile(named):
        return named
    for folder in [named] if given else [start, *start.parents, *named.parents]:
        for name in _NAMES:
            if os.path.isfile(folder / name):
                same = (each for each in (named, *named.parents) if _is_same(each, folder))
                return next(same, folder) / name
    if given:
        source = "" if explicit else ", which $TASKTREE_CONFIG names"
        raise TasktreeError(f"There is no config at {start}{source}; give the path of a {CONFIG_NAME}.")
    raise TasktreeError(
        f"There is no {CONFIG_NAME} in {start} or above it; "
        "run `tasktree init` to make one, or name one with --config."
    )


def _as_the_shell_names(path: str, absolute: Path) -> Path:
    """The path with its links as typed, from $PWD. The system gives the current folder with links resolved."""
    current = os.environ.get("PWD", "")
    if not os.path.isabs(path) and os.path.isabs(current) and _is_same(Path(current), Path()):
        named = Path(os.path.normpath(os.path.join(current, path)))
        if _is_same(named, absolute):
            return named
    return absolute


def _is_same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return False


def load_settings(file: Path | None = None, *, needed: Collection[str] | None = None) -> Settings:
    """Read a config, found as by `find_config`. Raises ProblemsError with all that is wrong in it.

    A program that may lack the agent's environment variables names the keys that it uses in `needed`.
    """
    reader = DocumentReader(find_config(file))
    document = _with_overrides(reader.value)
    found: SectionValues = CONFIG.read(
        document if needed is None else _readable_part(document, reader, needed), (), reader
    )
    scheduling = found.get("scheduling", SectionValues(()))
    databases = found.get("databases") or {"master": "content"}
    entries = scheduling.get("agents", (SectionValues(()),))
    database_agents = _database_agents([e for e in entries if "type" not in e], list(databases), reader)
    plain_agents = _plain_agents([entry for entry in entries if "type" in entry], reader)
    _check_store(found, reader)
    _check_oidc(found.get("admin"), reader)
    check_defaults(found, reader)
    if found.get("log_space") == 0:
        reader.report(found.places["log_space"], "cannot be zero; write a size, such as 100M.")
    reader.finish()

    folder = reader.file.parent
    server = found.get("server") or socket.gethostname()
    store = found.get("store", ".tasktree/tasktree.db")
    events, pipelines = found.get("events", {}), found.get("pipelines", {})
    settings = Settings(
        file=reader.file,
        real_folder=Path(os.path.realpath(folder)),
        database_agents=database_agents,
        plain_agents=plain_agents,
        databases={name: below(folder, path) for name, path in databases.items()},
        time_zone=found.get("time_zone") or _machine_zone(reader.file),
        code=tuple(dict.fromkeys(below(folder, path) for path in found.get("code", (".",)))),
        features=below(folder, found.get("features", "features")),
        store=POSTGRESQL.sub("postgresql://", store, 1) if POSTGRESQL.match(store) else below(folder, store),
        server=server,
        events={name: tuple(Handler(**each) for each in events.get(name, ())) for name in EVENTS},
        pipeline=tuple(Handler(**{"method": "process", **each}) for each in pipelines.get("job", ())),
        notifications={name.lower(): to for name, to in found.get("notifications", {}).items()},
        mail=_mail(found["mail"], server) if isinstance(found.get("mail"), SectionValues) else None,
        mail_to_outbox=found.get("mail") == "outbox",
        admin=_admin(found.get("admin", "admin" in found.places)),
        pools={name.casefold(): size for name, size in found.get("pools", {}).items()},
        environments=tuple(entries_of(list(found.get("environments", ())), "text")),
        server_tags=_tags(found.get("server_tags", ())),
        defaults=dict(found.get("defaults", {})),
        variable_values=tuple(filter(None, reader.variables.values())),
        **scheduling.pick("frequency", "write_last_run"),
        **found.pick("preload", "django", "environment", "remind_after", "log_space"),
        **found.pick("language", "types", "workers", "group", "heartbeat_url"),
        **found.pick("history_days", "grace_period", "late_after"),
    )
    return dataclasses.replace(settings, secrets=find_secrets(settings, reader.variables))


def below(folder: Path, path: str) -> Path:
    """A path from a file in the folder, typed with either kind of slash."""
    path = os.path.expanduser(path.replace("\\", "/"))
    found = os.path.normpath(folder / path)
    # If the folder is a link, `../` may mean the folder above the link or the one above its target.
    if path.startswith("../") and not os.path.exists(found) and os.path.exists(folder / path):
        found = os.path.normpath(os.path.join(os.path.realpath(folder), path))
    return Path(found)


def _with_overrides(document: dict[str, Value]) -> dict[str, Value]:
    """An overridden key is read as if it said ${VARIABLE}, so what it does say need not be valid here."""
    for key, variable in _OVERRIDES.items():
        if os.environ.get(variable, "").strip():
            document = {name: value for name, value in document.items() if field_key(name) != field_key(key)}
            document[key] = f"${{{variable}}}"
    return document


def _readable_part(
    document: dict[str, Value], reader: DocumentReader, needed: Collection[str]
) -> dict[str, Value]:
    """The document without the keys that are not `needed` and that cannot be read here.

    An unknown key stays, and is refused: it may be a misspelt `store`.
    """
    reader.stand_ins = _STAND_INS
    optional = {field_key(name): key for name, key in CONFIG.keys.items() if name not in needed}
    part: dict[str, Value] = {}
    for name, value in document.items():
        if key := optional.get(field_key(name)):
            key.shape.read(value, (name,), reader)
        if not reader.problems:
            part[name] = value
        elif field_key(name) == "mail":  # A caller sends none, but checks that the agent can.
            part[name] = {"host": "unset"}
        reader.problems.clear()
    return part


def _tags(entries: tuple[str, ...]) -> tuple[str, ...]:
    """An entry may hold several tags, as $TASKTREE_SERVER_TAGS does: with commas or spaces between them."""
    tags = (tag.strip() for entry in entries for tag in entry.split("," if "," in entry else None))
    return tuple(dict.fromkeys(tag.casefold() for tag in tags if tag))


def _check_store(found: SectionValues, reader: DocumentReader) -> None:
    """Report a `store` that is empty or unusable.

    Falling back to a local store would run the farm's jobs a second time.
    """
    at = found.places.get("store")
    typed = reader.value.get(str(at[0])) if at else None
    match = re.fullmatch(r"\s*\$\{(\w+)\}\s*", typed) if isinstance(typed, str) else None
    if at and match and "store" not in found and not os.environ.get(match[1], "unset").strip():
        reader.report(at, f"the environment variable {match[1]} is empty; set it to the store's address.")


def _database_agents(
    entries: list[SectionValues], databases: list[str], reader: DocumentReader
) -> tuple[DatabaseAgent, ...]:
    by_key = {name.casefold(): name for name in databases}
    agents = []
    for entry in entries:
        name = entry.get("database", by_key.get("master", databases[0]))
        if name.casefold() in by_key:
            root = full_path(entry.get("schedule_root", SCHEDULE_ROOT))
            agents.append(DatabaseAgent(by_key[name.casefold()], root, **entry.pick("log_activity")))
        else:
            reader.report(
                entry.places["database"],
                f"there is no database {shown(name)}; add its folder to `databases`, "
                f"or use {', '.join(databases)}.{suggestion(name, databases)}",
            )
    return tuple(agents)


def _plain_agents(entries: list[SectionValues], reader: DocumentReader) -> tuple[PlainAgent, ...]:
    agents: dict[str, PlainAgent] = {}
    for entry in entries:
        name = entry.get("name") or re.split(r"[.:]", re.split(r"[,\[]", entry["type"])[0])[-1].strip()
        agent = PlainAgent(**{**entry, "name": name}, line=reader.line(entry.at))
        other = agents.setdefault(name.casefold(), agent)
        if other is not agent:
            reader.report(
                entry.places.get("name", entry.at),
                f"the agent on line {other.line} is also called {shown(name)}; give each its own name.",
            )
    return tuple(agents.values())


def _mail(found: SectionValues, server: str) -> Mail:
    local = found["host"].lower() in ("localhost", "127.0.0.1", "::1")
    security = found.get("security") or (
        "ssl" if found.get("port") == 465 else "none" if local else "starttls"
    )
    sender = found["user"] if "@" in found.get("user", "") else f"tasktree@{server}"
    return Mail(**{"security": security, "port": _MAIL_PORTS[security], "sender": sender, **found})


def _check_oidc(admin: SectionValues | bool | None, reader: DocumentReader) -> None:
    oidc = admin.get("oidc") if isinstance(admin, SectionValues) else None
    if oidc is not None and not (oidc.get("operators") or oidc.get("viewers")):
        reader.report(oidc.at, "lets nobody in; add operators or viewers, as groups or mail addresses.")


def _admin(found: SectionValues | bool) -> Admin | None:
    if isinstance(found, bool):
        return Admin() if found else None
    prefix = found.get("prefix", urlsplit(found.get("url", "")).path).strip("/")
    return Admin(
        **found.pick("host", "port", "allowed_hosts"),
        prefix=f"/{prefix}" if prefix else "",
        url=found.get("url", "").rstrip("/") or None,
        oidc=Oidc(**found["oidc"]) if "oidc" in found else None,
    )


def _machine_zone(file: Path) -> ZoneInfo:
    try:
        return machine_zone()
    except RecurrenceError as error:
        message = f"time_zone: is not set, and this machine's own zone cannot be read: {error}"
        raise ProblemsError([Problem(file, None, message)]) from None
