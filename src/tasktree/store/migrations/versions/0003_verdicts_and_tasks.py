"""What each job leaves owing, tasks that code starts and saves, and who may use the admin pages."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

# The name, the columns and the condition of each new or changed index of the table `jobs`.
_INDEXES = (
    ("jobs_by_time", "priority, ready_at, id", "stage = 0"),
    ("jobs_parked", "series, priority DESC, id", "stage = -2"),
    ("jobs_by_key", '"key", stage', "key IS NOT NULL AND stage IS NOT NULL"),
    ("jobs_by_result_id", "result_id", "result_id IS NOT NULL"),
    ("jobs_run_again", "id", "stage IS NOT NULL AND earlier_ending IS NOT NULL"),
    ("jobs_with_arrears", "series, slot, stage, id", "stage IS NOT NULL AND arrears IS NOT NULL"),
    *(
        (
            f"jobs_by_{limit}",
            f"{limit}, stage, sync, pinned, priority DESC, ready_at, id",
            f"stage IS NOT NULL AND {limit} IS NOT NULL",
        )
        for limit in ("mutex", "pool")
    ),
    (
        "jobs_by_expiry",
        "(CASE WHEN asked_again > ready_at THEN asked_again ELSE ready_at END + expires)",
        "expires IS NOT NULL AND stage IN (-2, 1, 2, 3) AND attempt = 1 AND cause IS NULL AND source <> 'backfill'",
    ),
    (
        "jobs_owed",
        "task, source, judgement, slot, outcome, skips, ended, id, stage",
        "stage IS NULL AND judgement IN ('failing', 'owed')",
    ),
    ("history_by_key", '"key", created', "key IS NOT NULL AND created > 0"),
    ("history_of_successes", "series, due, id", "outcome = 'succeeded' AND schedule IS NOT NULL"),
    ("history_of_other_endings", "series, due", "outcome <> 'succeeded' AND due IS NOT NULL"),
    ("history_of_runs_by_hand", "series, created", "outcome = 'succeeded' AND source = 'manual'"),
    ("history_of_stretches", "last_due", "last_due IS NOT NULL"),
)


def upgrade() -> None:
    _add_tokens_and_sessions()
    _add_saved_schedules()
    _add_idempotency_keys()
    _change_columns()
    _judge_old_jobs()
    for name in ("jobs_by_time", "jobs_by_mutex", "jobs_by_pool"):
        op.drop_index(name, "jobs")
    for name, columns, condition in _INDEXES:
        op.execute(f"CREATE INDEX {name} ON jobs ({columns}) WHERE {condition}")
    if op.get_bind().dialect.name == "postgresql":
        _turn_counters_into_sequences()


def _change_columns() -> None:
    for column in ("judgement", "task", "earlier_ending", "arrears", "key", "options"):
        op.add_column("jobs", sa.Column(column, sa.Text()))
    for column in ("expires", "asked_again"):
        op.add_column("jobs", sa.Column(column, sa.Double()))
    op.add_column("jobs", sa.Column("result_id", sa.Text()))
    op.add_column("agents", sa.Column("stopping", sa.Double()))
    op.add_column("switches", sa.Column("off_since", sa.Double()))
    op.add_column("switches", sa.Column("earlier", sa.Text()))
    op.execute("UPDATE switches SET off_since = at WHERE NOT enabled")
    op.add_column("schedules", sa.Column("likeness", sa.Text()))
    op.create_index("ix_schedules_likeness", "schedules", ["likeness"])
    op.drop_column("schedules", "made_from")


def _judge_old_jobs() -> None:
    """Only the jobs that the earlier release listed as `failing` are owed."""
    op.execute(
        """UPDATE jobs SET task = series, judgement = CASE
            WHEN id IN (SELECT job FROM alarms WHERE kind = 'failing') THEN 'failing'
            ELSE 'waived' END
        WHERE schedule IS NOT NULL AND (
            outcome IN ('failed', 'timed_out', 'interrupted') OR (outcome = 'skipped' AND cause LIKE '%missed%')
        )"""
    )
    op.execute(
        """UPDATE jobs SET judgement = 'covered'
        FROM (SELECT series, max(ordinal) AS ordinal FROM jobs WHERE outcome = 'succeeded' GROUP BY series) AS last
        WHERE jobs.series = last.series AND jobs.ordinal < last.ordinal
            AND jobs.judgement = 'waived' AND jobs.source <> 'backfill'"""
    )


def _turn_counters_into_sequences() -> None:
    for counter, column in ("job", "id"), ("ordinal", "ordinal"):
        op.execute(f"CREATE SEQUENCE {counter}_numbers OWNED BY jobs.{column}")
        op.execute(f"SELECT setval('{counter}_numbers', value) FROM counters WHERE name = '{counter}'")
        op.execute(f"DELETE FROM counters WHERE name = '{counter}'")
    # A program of release 0.2.0 that is still connected would count from 1 again. Its error names this constraint.
    op.execute(
        "ALTER TABLE counters ADD CONSTRAINT the_store_was_upgraded_so_upgrade_tasktree_here_too "
        "CHECK (name NOT IN ('job', 'ordinal'))"
    )


def _add_tokens_and_sessions() -> None:
    op.create_table(
        "api_tokens",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("only_names", sa.Text, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("expires", sa.Double),
    )
    op.create_table(
        "token_jobs",
        sa.Column("job", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("token", sa.Text, primary_key=True),
    )
    op.create_table(
        "page_sessions",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("means", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("memberships", sa.Text),
        sa.Column("expires", sa.Double, nullable=False),
        sa.Column("notice", sa.Text),
        sa.Column("warning", sa.Text),
    )
    op.create_table(
        "sent_forms",
        sa.Column("session", sa.Text, primary_key=True),
        sa.Column("fingerprint", sa.Text, primary_key=True),
        sa.Column("sent", sa.Double, nullable=False),
        sa.Column("notice", sa.Text),
        sa.Column("location", sa.Text),
    )


def _add_saved_schedules() -> None:
    op.create_table(
        "saved_schedules",
        sa.Column("place", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), primary_key=True),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False, index=True),
        sa.Column("fields", sa.Text),
        sa.Column("timing", sa.Text, nullable=False),
        sa.Column("token", sa.Text),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("timed", sa.Double, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False, index=True),
    )


def _add_idempotency_keys() -> None:
    op.create_table(
        "api_requests",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("first", sa.Double, nullable=False),
        sa.Column("reserved", sa.Double, nullable=False),
        sa.Column("job", sa.BigInteger),
        sa.Column("added_work", sa.Text),
    )
