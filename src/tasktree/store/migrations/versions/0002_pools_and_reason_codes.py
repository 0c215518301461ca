"""Pools, figures of resource use, and reasons as codes."""

import json
import re
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_PLAIN_REASONS = {
    "missed: it was not dealt with in time": "missed",
    "holiday": "holiday",
    "disabled": "disabled",
    "no work items were waiting": "no_work",
    "overlap: an earlier job was still queued": "overlap",
    "replaced by a later occurrence": "replaced",
    "its schedule was disabled": "schedule_disabled",
    "its schedule was removed while its server was away": "schedule_removed",
    "its worker was sent SIGTERM": "terminated",
    "its server's lease ran out, so it was ended before another server could start it": "lease_lapsed",
    "its agent was stopped": "agent_stopped",
    "its agent was stopped, and the grace period ran out": "grace_period_over",
    "its agent failed": "agent_failed",
}
_REASONS_WITH_FACTS = {
    r"overlap: job (?P<job>\w+) was still (?P<state>\w+)": "overlap",
    r"its server, (?P<server>.*), is gone": "server_gone",
    r"its server, (?P<server>.*), was drained": "server_drained",
    r"cancelled by (?P<who>.*)": "cancelled",
    r"the feature (?P<feature>.*) was deactivated": "feature_off",
    r"its worker (?P<how>(?:exited|was killed) .*)": "worker_died",
    r"it ran longer than its timeout of (?P<seconds>[\d.e+-]+) s": "timeout",
    r"its agent on (?P<server>.*) \(process (?P<pid>\d+)\) died": "agent_died",
    r"its agent on (?P<server>.*) \(process (?P<pid>\d+)\) died or was cut off": "agent_lost",
    r"attempt (?P<attempt>\d+) (?P<outcome>\w+): (?P<cause>.*)": "retry",
}
_FACTS: dict[str, Any] = {"seconds": float, "pid": int, "attempt": int}


def upgrade() -> None:
    _add_columns()
    _add_links()
    _rename()
    _renumber_stages()
    _tag_specs()
    _code_reasons()
    _date_alarms()
    _extend_switches()
    _delay_work_items()


def _add_columns() -> None:
    op.add_column("jobs", sa.Column("pool", sa.Text()))
    op.add_column("jobs", sa.Column("unblocked", sa.Double()))
    op.add_column("jobs", sa.Column("waits", sa.Text()))
    op.add_column("jobs", sa.Column("awaits", sa.BigInteger()))
    op.add_column("jobs", sa.Column("cpu_seconds", sa.Double()))
    op.add_column("jobs", sa.Column("peak_memory", sa.BigInteger()))
    op.add_column("jobs", sa.Column("shown_result", sa.Text()))
    op.add_column("jobs", sa.Column("traceback", sa.Text()))
    op.add_column("jobs", sa.Column("overrides", sa.Text()))
    op.add_column("agents", sa.Column("tags", sa.Text()))
    op.add_column("agents", sa.Column("problem", sa.Text()))
    op.add_column("drains", sa.Column("since", sa.Double()))
    op.add_column("drains", sa.Column("resumed", sa.Double()))
    op.create_table(
        "pools",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("size", sa.Integer(), nullable=False),
    )


def _delay_work_items() -> None:
    """Items with a time wait apart from the others, until a job finds that it has come."""
    op.add_column("work_items", sa.Column("suspect", sa.Boolean()))
    op.execute("UPDATE work_items SET suspect = TRUE WHERE state = 'suspect'")
    op.execute("UPDATE work_items SET state = 'delayed' WHERE state = 'waiting' AND deliver_at > added")
    where = sa.text("state = 'delayed'")
    columns = ["type", "deliver_at", "id"]
    op.create_index("work_by_time", "work_items", columns, sqlite_where=where, postgresql_where=where)


def _add_links() -> None:
    op.create_table(
        "links",
        sa.Column("job", sa.BigInteger(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("upstream", sa.BigInteger(), primary_key=True, index=True),
        sa.Column("exact", sa.Boolean(), nullable=False),
        sa.Column("always", sa.Boolean(), nullable=False),
    )


def _rename() -> None:
    op.execute("ALTER TABLE jobs RENAME COLUMN reason TO cause")
    op.drop_index("errands_by_turn", "errands")
    op.rename_table("errands", "outbox")
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER SEQUENCE errands_id_seq RENAME TO outbox_id_seq")
        op.execute("ALTER INDEX errands_pkey RENAME TO outbox_pkey")
    op.create_index("outbox_by_turn", "outbox", ["kind", "id"])


def _renumber_stages() -> None:
    """The stage LIMITED comes in after BLOCKED. A job that only waited for its mutex is offered anew."""
    for index in ("jobs_by_turn", "jobs_by_lane", "jobs_by_mutex"):
        op.drop_index(index, "jobs")
    op.execute("UPDATE jobs SET stage = stage + 1 WHERE stage >= 2")
    op.execute("UPDATE jobs SET stage = 0 WHERE stage = 1 AND mutex IS NOT NULL")
    by_turn = "priority DESC", "ready_at", "id"
    _index("jobs_by_time", "stage = 0", "ready_at", "priority DESC", "id")
    _index("jobs_by_turn", "stage >= 3", "stage", "sync", *by_turn)
    _index("jobs_by_series", "stage IS NOT NULL", "series", "slot", "stage", "priority DESC", "id")
    for limit in ("mutex", "pool"):
        _index(
            f"jobs_by_{limit}",
            f"stage >= 2 AND {limit} IS NOT NULL",
            limit,
            "stage",
            "sync",
            "pinned",
            *by_turn,
        )
    _index("history_of_long_jobs", "ordinal IS NOT NULL AND ended - started >= 1", "ended")
    op.drop_index("history_in_order", "jobs")
    _index("history_in_order", "ordinal IS NOT NULL AND stage IS NULL", "ordinal")
    _index("history_by_outcome", "outcome <> 'succeeded'", "outcome", "ordinal")


def _index(name: str, where: str, *columns: str) -> None:
    parts = [sa.text(column) if " " in column else column for column in columns]
    op.create_index(name, "jobs", parts, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def _tag_specs() -> None:
    """A spec says of what kind it is, and a consumer's job says so in its policy."""
    op.execute(
        sa.text("UPDATE jobs SET spec = :tag || substr(spec, 2) WHERE schedule IS NULL").bindparams(
            tag='{"kind":"job",'
        )
    )
    _rewrite("jobs", "id", "spec", _tagged, "schedule IS NOT NULL")
    _rewrite("schedules", "series", "spec", _tagged)
    spec = "coalesce(spec, (SELECT spec FROM schedules WHERE schedules.series = jobs.series))"
    _rewrite(
        "jobs",
        "id",
        "policy",
        lambda policy: json.dumps(json.loads(policy) | {"takes_work": True}, separators=(",", ":")),
        f'stage IS NOT NULL AND substr({spec}, 1, 18) = \'{{"kind"\\:"consumer"\'',
    )


def _tagged(text: str) -> str:
    spec = json.loads(text)
    kind = "agent" if "agent" in spec else "consumer" if "work" in spec else "schedule"
    return f'{{"kind":"{kind}",{text[1:]}'


def _code_reasons() -> None:
    _rewrite("jobs", "id", "cause", _coded)
    _rewrite("outbox", "id", "payload", _coded_event, "kind = 'event'")
    op.execute("UPDATE cursors SET stretches = NULL")  # The next skip of each schedule begins a new record.


def _coded(sentence: str) -> str:
    reason: dict[str, Any] = {"code": "error", "text": sentence}
    if sentence in _PLAIN_REASONS:
        reason = {"code": _PLAIN_REASONS[sentence]}
    for pattern, code in _REASONS_WITH_FACTS.items():
        if match := re.fullmatch(pattern, sentence, re.DOTALL):
            facts = {name: _FACTS.get(name, str)(value) for name, value in match.groupdict().items()}
            reason = {"code": code, **facts, **({"cause": _coded(facts["cause"])} if code == "retry" else {})}
    text = json.dumps(reason, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace").decode()


def _coded_event(payload: str) -> str:
    event = json.loads(payload)
    reason = event["job"].pop("reason")
    event["job"]["cause"] = reason and _coded(reason)
    return json.dumps(event)


def _date_alarms() -> None:
    """Every schedule whose latest job failed gets an alarm, not only those with someone to tell."""
    for name in ("since", "seen", "told"):
        op.add_column("alarms", sa.Column(name, sa.Double()))
    op.add_column("alarms", sa.Column("job", sa.BigInteger()))
    op.add_column("alarms", sa.Column("message", sa.Text()))
    op.add_column("schedules", sa.Column("audience", sa.Text()))
    op.execute("""
        INSERT INTO alarms (series, slot, kind, since, seen, told, job, message)
        SELECT series, slot, 'failing', ended, ended, (
            SELECT jobs.ended FROM alarms AS old
            WHERE old.series = jobs.series AND old.slot = jobs.slot AND old.kind = 'failure'
        ), id, cause
        FROM jobs WHERE outcome <> 'succeeded' AND ordinal IN (
            SELECT max(ordinal) FROM jobs
            WHERE schedule IS NOT NULL AND outcome IN ('succeeded', 'failed', 'timed_out', 'interrupted')
            GROUP BY series, slot
        )
    """)
    op.execute("DELETE FROM alarms WHERE kind = 'failure'")
    latest = "coalesce((SELECT max(seen) FROM agents), 0)"
    op.execute(f"UPDATE alarms SET since = {latest}, seen = {latest}, told = {latest} WHERE kind = 'late'")


def _extend_switches() -> None:
    """A schedule that was switched in the same commit as a folder was switched because of that folder."""
    op.add_column("schedules", sa.Column("command", sa.Text()))
    op.add_column("schedules", sa.Column("made_from", sa.Text()))
    op.add_column("switches", sa.Column("until", sa.Double()))
    op.add_column("switches", sa.Column("by_folder", sa.Boolean()))
    of_folders = "SELECT revision FROM switches WHERE substr(target, 1, 1) = '/'"
    op.execute(f"UPDATE switches SET by_folder = true WHERE revision IN ({of_folders})")


def _rewrite(table: str, key: str, column: str, change: Callable[[str], str], where: str = "1 = 1") -> None:
    """Pass a column's values through a function, a thousand rows at a time."""
    connection = op.get_bind()
    wanted = f"SELECT {key}, {column} FROM {table} WHERE {column} IS NOT NULL AND {where}"
    update = sa.text(f"UPDATE {table} SET {column} = :value WHERE {key} = :key")
    rows = connection.execute(sa.text(f"{wanted} ORDER BY {key} LIMIT 1000")).all()
    while rows:
        connection.execute(update, [{"key": row[0], "value": change(row[1])} for row in rows])
        following = sa.text(f"{wanted} AND {key} > :after ORDER BY {key} LIMIT 1000")
        rows = connection.execute(following, {"after": rows[-1][0]}).all()
