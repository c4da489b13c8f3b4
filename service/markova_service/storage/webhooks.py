"""The calls that webhooks are owed. One falls due in the transaction that ends its job, so none is lost."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, select

from markova_service.schemas.jobs import JobEvent, WebhookState
from markova_service.storage.database import Database
from markova_service.storage.tables import jobs, now, webhooks


@dataclass(frozen=True)
class Webhook:
    url: str
    secret: bytes = field(repr=False)


class Call(NamedTuple):
    job_id: str
    owner: str
    webhook: Webhook
    body: bytes
    attempts: int  # with this one


def add(connection: Connection, owner: str, job_id: str, webhook: Webhook) -> None:
    row = {"job_id": job_id, "owner": owner, "url": webhook.url, "secret": webhook.secret, "attempts": 0}
    connection.execute(webhooks.insert(), row)


def count_for_deleted_jobs(connection: Connection, owner: str) -> int:
    is_orphan = ~exists().where(jobs.c.id == webhooks.c.job_id)
    return connection.execute(select(func.count()).where(webhooks.c.owner == owner, is_orphan)).scalar_one()


def announce(connection: Connection, event: JobEvent) -> None:
    body = event.model_dump_json(exclude={"data": {"webhook"}}).encode()
    connection.execute(webhooks.update().filter_by(job_id=event.data.id).values(body=body, due_at=event.timestamp))


def claim(database: Database, until: datetime, but_for_owners: list[str]) -> Call | None:
    """The call that has been due longest. Unless its outcome is recorded, it is due again at `until`."""
    due = select(webhooks).where(webhooks.c.due_at <= now(), webhooks.c.owner.not_in(but_for_owners))
    while True:
        with database.reading() as connection:
            if not (row := connection.execute(due.order_by(webhooks.c.due_at).limit(1)).first()):
                return None
        with database.writing() as connection:
            untaken = webhooks.update().filter_by(job_id=row.job_id, attempts=row.attempts)
            if connection.execute(untaken.values(attempts=row.attempts + 1, due_at=until)).rowcount:
                return Call(row.job_id, row.owner, Webhook(row.url, row.secret), row.body, row.attempts + 1)


def record(database: Database, job_id: str, state: WebhookState) -> None:
    """Records how a call went. After the last, the secret is forgotten."""
    is_it = webhooks.c.job_id == job_id
    if state.status != "delivered":  # a later attempt may have overtaken this one
        is_it &= webhooks.c.attempts == state.attempts
    change = webhooks.update().values(due_at=state.next_attempt_at) if state.next_attempt_at else webhooks.delete()
    with database.writing() as connection:
        connection.execute(select(jobs.c.id).filter_by(id=job_id).with_for_update())  # first, as everywhere
        if connection.execute(change.where(is_it)).rowcount:
            connection.execute(jobs.update().filter_by(id=job_id).values(webhook=state.model_dump(mode="json")))
