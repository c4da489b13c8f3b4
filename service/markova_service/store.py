"""A process's way to everything that is stored."""

from dataclasses import dataclass

from markova import Log, Model
from markova_service.jobs.records import Jobs
from markova_service.settings import Settings
from markova_service.storage import log_format, logs
from markova_service.storage.database import Database
from markova_service.storage.models import Models
from markova_service.storage.policies import Policies


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings)
        self.models = Models(self.database, settings.model_cache_bytes)
        self.policies = Policies(self.database, settings.policy_cache_bytes)
        self.jobs = Jobs(self.database, self.models)


@dataclass(frozen=True)
class Account:
    """The store as one owner sees it."""

    store: Store
    owner: str

    def find_log(self, log_id: str) -> Log | None:
        with self.store.database.reading() as connection:
            data = logs.read(connection, self.owner, log_id)
        return log_format.decode(data) if data else None

    def find_model(self, model_id: str) -> Model | None:
        return self.store.models.find(self.owner, model_id)
