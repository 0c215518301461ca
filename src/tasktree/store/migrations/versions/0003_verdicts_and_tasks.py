"""What each job leaves owing, tasks that code starts and saves, and who may use the admin pages."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
