"""The schema as it is now. A change here needs a migration, and a test compares the two."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)


class UtcDateTime(TypeDecorator[datetime]):
    """A time in UTC. SQLite forgets the zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def now() -> datetime:
    return datetime.now(UTC)


metadata = MetaData()

blobs = Table(
    "blobs",
    metadata,
    Column("holder", Text, primary_key=True),  # the id of a model, a log, a job or a policy, or an owner's keys
    Column("name", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

usage = Table(
    "usage",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("stored_bytes", BigInteger, nullable=False),  # of all its blobs
)

models = Table(
    "models",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("listed", Boolean, nullable=False, default=True),  # false where only jobs still need it
    Column("summary", JSON, nullable=False),
    Index("models_by_owner", "owner", "listed", "id"),
)

logs = Table(
    "logs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("summary", JSON, nullable=False),
    Index("logs_by_owner", "owner", "id"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("beats", BigInteger, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("progress", Double, nullable=False),
    Column("error", JSON(none_as_null=True)),
    Column("cancel_requested", Boolean, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("started_at", UtcDateTime),
    Column("ended_at", UtcDateTime),
    Column("model_id", Text, ForeignKey("models.id", name="jobs_need_their_model")),  # until it ends
    Column("worker_id", Text, ForeignKey("workers.id", name="jobs_need_their_worker")),  # while one worker has it all
    Column("crashes", Integer, nullable=False),  # since its last checkpoint
    Column("webhook", JSON(none_as_null=True)),  # what callers see of it
    Column("method", Text),
    Column("model", JSON(none_as_null=True)),  # in brief, as are the options
    Column("options", JSON(none_as_null=True)),
    Index("jobs_by_owner", "owner", "id"),
    Index("jobs_by_status", "status", "owner", "id"),
    Index("jobs_by_model", "model_id"),
    Index("jobs_by_worker", "worker_id"),
)

# Of a job that has split, until it ends. Each has the items from `start` up to `stop`.
parts = Table(
    "parts",
    metadata,
    Column("job_id", Text, primary_key=True),
    Column("start", Integer, primary_key=True),
    Column("stop", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("progress", Double, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("crashes", Integer, nullable=False),
    Column("worker_id", Text, ForeignKey("workers.id", name="parts_need_their_worker")),  # while it runs
    Column("turn", BigInteger, nullable=False),
)

# The calls that are still to be made. One may outlive its job.
webhooks = Table(
    "webhooks",
    metadata,
    Column("job_id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("secret", LargeBinary, nullable=False),
    Column("body", LargeBinary),  # once the job has ended
    Column("attempts", Integer, nullable=False),
    Column("due_at", UtcDateTime),  # once the job has ended
    Index("webhooks_by_time", "due_at"),
)

idempotency_keys = Table(
    "receipts",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("created_at", UtcDateTime, nullable=False),
    Column("digest", Text, nullable=False),
    Column("status", Integer, nullable=False),
    Column("location", Text),
)

# A name outlives its versions, so that their numbers are never used again.
policy_names = Table(
    "policy_names",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("last_version", BigInteger, nullable=False),
    Column("latest_id", Text),  # of the versions that are left
    Index("policy_names_by_age", "owner", "latest_id"),
)

policies = Table(
    "policies",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("summary", JSON, nullable=False),
    Index("policies_by_name", "owner", "name", "version", unique=True),
)
