"""The tables as they are now. A change here needs a migration; a test compares the two."""

from __future__ import annotations

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)

from tasktree.store.sql.text import is_storable, storable


class UserText(TypeDecorator[str]):
    """For any column that holds text from outside, JSON too. See `text.storable`."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value if value is None or is_storable(value) else storable(value)


# SQLite makes only an INTEGER key the row's own address.
Id = BigInteger().with_variant(Integer, "sqlite")

metadata = MetaData()


def _partial(name: str, where: str, *columns: str) -> Index:
    """A partial index. `engines.postgres` copies its condition, since naming that dialect here would import it."""
    parts = [text(column) if " " in column else column for column in columns]
    return Index(name, *parts, sqlite_where=text(where))


counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

# A series is the lasting identity of a schedule: it stays when the file is renamed or given an ID.
schedules = Table(
    "schedules",
    metadata,
    Column("series", Text, primary_key=True),
    Column("key", UserText, nullable=False, unique=True),
    Column("place", UserText, nullable=False, index=True),
    Column("name", UserText, nullable=False),
    Column("digest", Text, nullable=False, index=True),
    Column("standing", UserText, key="status_record"),  # `key` is its name in our code.
    Column("removed", Double),
    Column("properties", UserText),
    Column("spec", UserText),
    # As its file said when it was last valid: whom it tells, as JSON, and a digest of what it runs.
    Column("audience", UserText),
    Column("command", Text),
    # By this a file is known again after it was moved and edited. See `identity.likeness_of`.
    Column("likeness", Text, index=True),
)

# Apart from `schedules` because it is written at every occurrence and should stay narrow.
cursors = Table(
    "cursors",
    metadata,
    Column("series", Text, primary_key=True),
    Column("cursor", Text, nullable=False),
    Column("stretches", UserText, key="skip_ranges"),  # `key` is its name in our code.
)

# The schedules that code has made. See the module `saved_schedules`.
saved_schedules = Table(
    "saved_schedules",
    metadata,
    # It sorts by bytes, so that all below a folder is one range.
    Column("place", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
    Column("path", Text, nullable=False),
    Column("name", Text, nullable=False, index=True),
    Column("fields", Text),
    Column("timing", Text, nullable=False),
    Column("token", Text),
    Column("created", Double, nullable=False),
    Column("timed", Double, nullable=False),
    Column("revision", BigInteger, nullable=False, index=True),
)

changes = Table(
    "changes",
    metadata,
    Column("id", Id, primary_key=True),
    Column("series", Text, nullable=False, index=True),
    Column("at", Double, nullable=False),
    Column("standing", UserText, nullable=False, key="status_record"),
)

# A row while trouble lasts, so that people are told once. See `alarms.Alarm`.
alarms = Table(
    "alarms",
    metadata,
    Column("series", Text, primary_key=True),
    Column("slot", UserText, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("since", Double),
    Column("seen", Double),
    Column("told", Double),
    Column("job", BigInteger),
    Column("message", UserText),
)

switches = Table(
    "switches",
    metadata,
    Column("target", UserText, primary_key=True),
    Column("enabled", Boolean, nullable=False),
    Column("at", Double, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("until", Double),
    Column("by_folder", Boolean),
    Column("off_since", Double),
    Column("earlier", Text),
)

MAY_EXPIRE = "expires IS NOT NULL AND stage IN (-2, 1, 2, 3) AND attempt = 1 AND cause IS NULL AND source <> 'backfill'"
EXPIRES_AT = "(CASE WHEN asked_again > ready_at THEN asked_again ELSE ready_at END + expires)"

# `stage` is set while a job is active and `ordinal` once it has finished, so each index holds one kind.
jobs = Table(
    "jobs",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("series", UserText, nullable=False),
    Column("slot", UserText, nullable=False),
    Column("name", UserText, nullable=False),
    Column("category", UserText, nullable=False),
    Column("site", UserText),
    Column("schedule", UserText),
    Column("database", UserText),
    Column("source", Text, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("sync", Boolean, nullable=False),
    Column("serial", Boolean, nullable=False),
    Column("mutex", UserText),
    Column("pinned", UserText),
    Column("policy", UserText, nullable=False),
    Column("due", BigInteger),
    Column("previous", BigInteger),
    Column("created", Double, nullable=False),
    Column("ready_at", Double, nullable=False),
    Column("stage", Integer),
    Column("attempt", Integer, nullable=False),
    Column("ordinal", BigInteger),
    Column("agent", Text),
    Column("server", UserText),
    Column("cancel", Boolean),
    Column("outcome", Text),
    Column("cause", UserText),
    Column("started", Double),
    Column("ended", Double),
    Column("processed", BigInteger),
    Column("total", BigInteger),
    Column("skips", BigInteger),
    Column("last_due", BigInteger),
    Column("messages", UserText),
    Column("result", UserText),
    Column("spec", UserText),
    Column("pool", UserText),
    Column("unblocked", Double),
    Column("waits", UserText),
    Column("awaits", BigInteger),
    Column("cpu_seconds", Double),
    Column("peak_memory", BigInteger),
    Column("shown_result", UserText),
    Column("traceback", UserText),
    Column("overrides", UserText),
    # Both are set for a run that is or was owed. See `verdicts.Judgement` and `verdicts.task_of`.
    Column("judgement", Text),
    Column("task", UserText),
    # JSON of how the job had ended before a person asked for a further attempt. See `reopening`.
    Column("earlier_ending", UserText),
    # Set for a run that is part of a catch-up, or waited for one or for a backfill. See `overlap.Arrears`.
    Column("arrears", Text),
    Column("key", UserText),
    Column("options", UserText),
    Column("expires", Double),
    # If later calls of `start` with its key were merged into this job, the time that the latest asked for.
    Column("asked_again", Double),
    Column("result_id", UserText),
    # The numbers are those of `Stage`. Each query can use only the index that was made for it.
    _partial("jobs_by_time", "stage = 0", "priority", "ready_at", "id"),
    _partial("jobs_by_expiry", MAY_EXPIRE, EXPIRES_AT),
    _partial("jobs_parked", "stage = -2", "series", "priority DESC", "id"),
    _partial("jobs_by_key", "key IS NOT NULL AND stage IS NOT NULL", "key", "stage"),
    _partial("jobs_by_result_id", "result_id IS NOT NULL", "result_id"),
    _partial("history_by_key", "key IS NOT NULL AND created > 0", "key", "created"),
    _partial("jobs_by_turn", "stage >= 3", "stage", "sync", "priority DESC", "ready_at", "id"),
    _partial("jobs_by_series", "stage IS NOT NULL", "series", "slot", "stage", "priority DESC", "id"),
    *(
        _partial(
            f"jobs_by_{limit}",
            f"stage IS NOT NULL AND {limit} IS NOT NULL",
            *(limit, "stage", "sync", "pinned", "priority DESC", "ready_at", "id"),
        )
        for limit in ("mutex", "pool")
    ),
    _partial("history_of_long_jobs", "ordinal IS NOT NULL AND ended - started >= 1", "ended"),
    _partial("jobs_by_server", "stage IS NOT NULL AND pinned IS NOT NULL", "pinned"),
    _partial("history_in_order", "ordinal IS NOT NULL AND stage IS NULL", "ordinal"),
    _partial("history_by_outcome", "outcome <> 'succeeded'", "outcome", "ordinal"),
    _partial("history_by_series", "ordinal IS NOT NULL", "series", "ordinal"),
    _partial("history_of_successes", "outcome = 'succeeded' AND schedule IS NOT NULL", "series", "due", "id"),
    _partial("history_of_other_endings", "outcome <> 'succeeded' AND due IS NOT NULL", "series", "due"),
    _partial(
        "jobs_with_arrears", "stage IS NOT NULL AND arrears IS NOT NULL", "series", "slot", "stage", "id"
    ),
    _partial("jobs_run_again", "stage IS NOT NULL AND earlier_ending IS NOT NULL", "id"),
    _partial("history_of_runs_by_hand", "outcome = 'succeeded' AND source = 'manual'", "series", "created"),
    _partial("history_of_stretches", "last_due IS NOT NULL", "last_due"),
    # It has every column that `verdicts.owed_groups` reads, so counting reads no row of the table.
    _partial(
        "jobs_owed",
        "stage IS NULL AND judgement IN ('failing', 'owed')",
        *("task", "source", "judgement", "slot", "outcome", "skips", "ended", "id", "stage"),
    ),
)

# A row for each job that a step waits or waited for.
links = Table(
    "links",
    metadata,
    Column("job", BigInteger, primary_key=True),
    Column("name", UserText, primary_key=True),
    Column("upstream", BigInteger, primary_key=True, index=True),
    Column("exact", Boolean, nullable=False),
    Column("always", Boolean, nullable=False),
)

logs = Table(
    "logs",
    metadata,
    Column("job", BigInteger, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("stop", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

agents = Table(
    "agents",
    metadata,
    Column("id", Text, primary_key=True),
    Column("server", UserText, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("boot", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("plans", Boolean, nullable=False),
    Column("workers", Integer, nullable=False),
    Column("started", Double, nullable=False),
    Column("seen", Double, nullable=False),
    Column("stopped", Double, index=True),
    Column("lease", Double, nullable=False),
    Column("tree", Text),
    Column("leads", Boolean),
    Column("tags", UserText),
    Column("problem", UserText),
    Column("stopping", Double),
)

# The sizes from the config that an agent loaded last, so that every process goes by the same ones.
pools = Table(
    "pools",
    metadata,
    Column("name", UserText, primary_key=True),
    Column("size", Integer, nullable=False),
)

drains = Table(
    "drains",
    metadata,
    Column("server", UserText, primary_key=True),
    Column("since", Double),
    # Null while it is drained. The row stays, to explain the waits that it caused.
    Column("resumed", Double),
)

work_items = Table(
    "work_items",
    metadata,
    Column("id", Id, primary_key=True),
    Column("type", UserText, nullable=False),
    Column("key", UserText),
    Column("state", Text, nullable=False),
    Column("added", Double, nullable=False),
    Column("deliver_at", Double),
    Column("attempts", Integer, nullable=False),
    Column("job", BigInteger),
    Column("tried", Text),
    Column("error", UserText),
    Column("payload", UserText, nullable=False),
    Column("suspect", Boolean),  # Whether its last job died on it.
    Index("work_by_turn", "type", "state", "id"),
    _partial("work_by_time", "state = 'delayed'", "type", "deliver_at", "id"),
    _partial("work_by_key", "key IS NOT NULL", "type", "key"),
    _partial("work_by_job", "job IS NOT NULL", "job"),
    sqlite_autoincrement=True,
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Id, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("channel", UserText, nullable=False),
    Column("created", Double, nullable=False),
    Column("not_before", Double),
    Column("attempts", Integer, nullable=False),
    Column("agent", Text),
    Column("payload", UserText, nullable=False),
    Index("outbox_by_turn", "kind", "id"),
    sqlite_autoincrement=True,
)

features = Table(
    "features",
    metadata,
    Column("name", UserText, primary_key=True),
    Column("activated", Double, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Id, primary_key=True),
    Column("at", Double, nullable=False),
    Column("who", UserText, nullable=False),
    Column("action", Text, nullable=False),
    Column("target", UserText, nullable=False),
)

api_tokens = Table(
    "api_tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("only_names", UserText, nullable=False),  # A JSON list.
    Column("created", Double, nullable=False),
    Column("created_by", UserText, nullable=False),
    Column("expires", Double),
)

# The jobs that a starter's token has started, by its name, so that a token that replaces it can read them too.
token_jobs = Table(
    "token_jobs",
    metadata,
    Column("job", BigInteger, primary_key=True, autoincrement=False),
    Column("token", Text, primary_key=True),
)

# For each Idempotency-Key: a digest of it and its token's name, and its job or work items once they are queued.
api_requests = Table(
    "api_requests",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("first", Double, nullable=False),
    Column("reserved", Double, nullable=False),
    Column("job", BigInteger),
    Column("added_work", Text),
)

page_sessions = Table(
    "page_sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("means", Text, nullable=False),
    Column("name", UserText, nullable=False),
    Column("memberships", UserText),
    Column("expires", Double, nullable=False),
    Column("notice", UserText),
    Column("warning", UserText),
)

# The forms that each session has sent lately, so that none is acted on twice.
sent_forms = Table(
    "sent_forms",
    metadata,
    Column("session", Text, primary_key=True),
    Column("fingerprint", Text, primary_key=True),
    Column("sent", Double, nullable=False),
    Column("notice", UserText),
    Column("location", UserText),
)
