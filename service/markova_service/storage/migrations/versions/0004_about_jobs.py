"""Adds what tells one job from another in a list."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("method", sa.Text))
    op.add_column("jobs", sa.Column("model", sa.JSON))
    op.add_column("jobs", sa.Column("options", sa.JSON))
