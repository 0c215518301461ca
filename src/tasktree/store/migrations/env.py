"""Alembic's entry. It runs inside the store's write transaction, so agents that start together take turns."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="tasktree_format")
context.run_migrations()
