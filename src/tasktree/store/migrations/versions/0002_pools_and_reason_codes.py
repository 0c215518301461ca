"""Pools, figures of resource use, and reasons as codes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _add_columns()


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
    op.create_table(
        "pools",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("size", sa.Integer(), nullable=False),
    )
