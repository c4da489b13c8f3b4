"""Stored models. They never change, so each process keeps the ones it uses in memory."""

from typing import Any

from sqlalchemy import Connection, bindparam, exists, select

from markova import Declared, InvalidModel, Model
from markova_service.storage import ids
from markova_service.storage.cache import BlobCache, Room
from markova_service.storage.collection import Collection, Encoded
from markova_service.storage.database import Database
from markova_service.storage.formats import model_format
from markova_service.storage.tables import jobs, models

# A model in use takes about this many times its stored size, with what solvers and samplers derive from it.
MEMORY_FACTOR = 3
# What even the smallest takes
OVERHEAD_BYTES = 2**14

_IS_LISTED = select(models.c.listed).filter_by(id=bindparam("id")).with_for_update()
_IS_NEEDED = select(exists().where(jobs.c.model_id == bindparam("id")))


def encode_model(model: Model | Declared) -> Encoded:
    names = ("state_count", "action_count", "pair_count", "transition_count")
    summary: dict[str, Any] = dict(zip(names, _counts(model), strict=True))
    summary["objective"] = "cost" if model.minimise else "reward"
    if model.ignored_columns:
        summary["ignored_columns"] = list(model.ignored_columns)
    summary["measures"] = list(model.parsed.measures if isinstance(model, Declared) else model.measures)
    summary["timed"] = model.is_timed
    if isinstance(model, Declared):
        summary["declared"] = True
        try:
            model.require_solvable()
        except InvalidModel as error:
            summary["warnings"] = [fault.detail for fault in error.faults]
    return Encoded(model_format.encode(model), summary)


def _counts(model: Model | Declared) -> tuple[int | None, ...]:
    if isinstance(model, Declared):
        return model.size.states, model.size.actions, model.size.pairs, model.size.outcomes
    return model.n_states, len(model.actions), model.n_pairs, model.n_outcomes


class Models(Collection):
    """Stored models. One that only jobs need, as it came with one or has been deleted since, is not `listed`."""

    def __init__(self, database: Database, cache_bytes: int) -> None:
        super().__init__(database, models, "model", models.c.listed)
        self.cache = BlobCache(database, "model", _decode, Room(cache_bytes))

    def find(self, owner: str, model_id: str) -> Model | Declared | None:
        """The owner's model. It always asks the database, since another process may have deleted it."""
        return self.cache.load(model_id) if self.row(owner, model_id) else None

    def hold(self, connection: Connection, owner: str, model_id: str) -> bool:
        """Whether the model is there. If so, it cannot be deleted until the transaction ends."""
        return bool(connection.scalar(self._one.with_for_update(read=True), ids.owned(owner, model_id)))

    def release(self, connection: Connection, model_id: str) -> None:
        """Removes a model that is neither listed nor needed by a job."""
        # With the row locked, the last of several jobs that end at once sees that it is the last.
        if connection.scalar(_IS_LISTED, {"id": model_id}):
            return
        if not connection.scalar(_IS_NEEDED, {"id": model_id}):
            super()._remove(connection, model_id)
        self.cache.forget(model_id)

    def _remove(self, connection: Connection, item_id: str) -> None:
        connection.execute(models.update().filter_by(id=item_id).values(listed=False))
        self.release(connection, item_id)


def _decode(data: bytes) -> tuple[Model | Declared, int]:
    model = model_format.decode(data)
    if isinstance(model, Declared):
        return model, MEMORY_FACTOR * (len(data) + model.kept_bytes) + OVERHEAD_BYTES
    # A template is stored as its parameters alone.
    return model, MEMORY_FACTOR * max(len(data), 12 * model.n_outcomes) + OVERHEAD_BYTES
