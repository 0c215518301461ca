"""What a config says, with every default filled in. No repr shows a secret."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo

SCHEDULE_ROOT = "/sitecore/system/Tasks/Schedules"
EVENTS = ("job:starting", "job:started", "job:ended")


@dataclass(frozen=True, slots=True)
class DatabaseAgent:
    database: str
    schedule_root: str = SCHEDULE_ROOT
    log_activity: bool = True


@dataclass(frozen=True, slots=True)
class PlainAgent:
    name: str
    type: str
    method: str = "Run"
    interval: int = 0
    parameters: dict[str, Any] = field(default_factory=dict, repr=False)
    log_activity: bool = True
    line: int | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Handler:
    type: str
    method: str = "Execute"


@dataclass(frozen=True, slots=True)
class Mail:
    host: str
    port: int
    sender: str
    security: Literal["starttls", "ssl", "none"]
    user: str | None = None
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Oidc:
    """`operators` and `viewers` hold groups, and mail addresses: the entries with an @."""

    issuer: str
    client_id: str
    client_secret: str | None = field(default=None, repr=False)
    operators: tuple[str, ...] = ()
    viewers: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Admin:
    host: str = "127.0.0.1"
    port: int = 8750
    prefix: str = ""
    allowed_hosts: tuple[str, ...] = ()
    oidc: Oidc | None = None
    url: str | None = None  # Where people reach the pages, with any prefix and without a final slash.


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """Paths are absolute, durations are seconds, and there is at least one database."""

    file: Path  # As it was given, with links unresolved.
    real_folder: Path | None = None  # Where `folder` led when this was read. A deploy's link swap changes it.
    database_agents: tuple[DatabaseAgent, ...]
    databases: dict[str, Path]
    time_zone: ZoneInfo
    code: tuple[Path, ...]
    store: Path | str = field(repr=False)
    server: str
    features: Path
    frequency: int = 300
    plain_agents: tuple[PlainAgent, ...] = ()
    language: str = "en"
    types: dict[str, str] = field(default_factory=dict)
    workers: int = 8
    history_days: float = 30
    grace_period: int = 30
    group: str | None = None
    late_after: int = 60
    remind_after: int = 86400  # Zero is never.
    log_space: int = 1 << 30  # Bytes.
    write_last_run: bool = True
    preload: tuple[str, ...] = ()
    django: str | None = None
    pools: dict[str, int] = field(default_factory=dict)  # By casefolded name.
    server_tags: tuple[str, ...] = ()  # Casefolded.
    environment: str | None = None
    environments: tuple[str, ...] = ()  # The names that `Only in` may use. Empty: any.
    # Valid text for policy fields, by their names in POLICY_FIELDS. A list has one entry on each line.
    defaults: dict[str, str] = field(default_factory=dict, repr=False)
    events: dict[str, tuple[Handler, ...]] = field(default_factory=lambda: dict.fromkeys(EVENTS, ()))
    pipeline: tuple[Handler, ...] = ()
    notifications: dict[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    mail: Mail | None = None
    mail_to_outbox: bool = False
    admin: Admin | None = None
    heartbeat_url: str | None = field(default=None, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)  # The longest first.
    variable_values: tuple[str, ...] = field(default=(), repr=False)  # What each ${NAME} gave.

    def is_server(self, name: str | None) -> bool:
        """Whether a schedule with this `Server` may run here."""
        return name is None or name.casefold() in (self.server.casefold(), *self.server_tags)

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def state_folder(self) -> Path:
        return self.folder / ".tasktree"

    @property
    def default_database(self) -> str:
        """The first database agent's, else the first one listed. Features are laid over it."""
        return self.database_agents[0].database if self.database_agents else next(iter(self.databases))
