"""A process's way to everything that is stored."""

from dataclasses import dataclass

from markova import Declared, Log, Model
from markova_service.settings import Settings
from markova_service.storage import tables
from markova_service.storage.collection import Collection
from markova_service.storage.database import CONNECTIONS, Database
from markova_service.storage.formats import log_format
from markova_service.storage.jobs import Jobs
from markova_service.storage.models import Models
from markova_service.storage.policies import Policies


class Store:
    """All stored data. A method that is given a connection joins that transaction, and the others open their own."""

    def __init__(self, settings: Settings, connections: int = CONNECTIONS) -> None:
        self.settings = settings
        self.database = Database(settings, connections)
        self.models = Models(self.database, settings.model_cache_bytes)
        self.logs = Collection(self.database, tables.logs, "log")  # a job takes a copy of its own
        self.policies = Policies(self.database, settings.policy_cache_bytes)
        self.jobs = Jobs(self.database, self.models, settings.max_queued_jobs)


@dataclass(frozen=True)
class Account:
    """The store as one owner sees it."""

    store: Store
    owner: str

    def find_log(self, log_id: str) -> Log | None:
        return log_format.decode(data) if (data := self.store.logs.read(self.owner, log_id)) else None

    def find_model(self, model_id: str) -> Model | Declared | None:
        return self.store.models.find(self.owner, model_id)
