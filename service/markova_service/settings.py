"""What an operator can set. Each setting is a flag of the command and a MARKOVA_* variable."""

from pathlib import Path

from joblib import cpu_count
from platformdirs import user_data_path
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MARKOVA_", env_ignore_empty=True, frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(8000, ge=0, le=65535)
    """The port to listen on."""
    data_dir: Path = user_data_path("markova")
    """The folder that holds the stored models, the jobs and the policies."""
    job_workers: NonNegativeInt = min(cpu_count(), 8)
    """How many jobs run at once, each in a process of its own. With 0, jobs wait for `markova worker`."""
    checkpoint_seconds: PositiveFloat = 1
    """How often a learning job saves its state. A large state is saved less often."""
    worker_timeout_seconds: PositiveFloat = 15
    """How long a worker may be silent before its job goes to another."""
    max_job_crashes: PositiveInt = 5
    """How often a job's worker may die, with no progress in between, before the job fails."""
    environments: str = ""
    """More Gymnasium environments to allow, separated by commas: Id-v0, or module:Id-v0 to import a module first."""
    model_cache_bytes: NonNegativeInt = 2**31
    """The memory in which each process keeps the stored models that it has used."""
    policy_cache_bytes: NonNegativeInt = 2**30
    """The memory in which each process keeps the stored policies that it has used."""
    default_job_max_seconds: PositiveFloat = 3600
    """How long a solve may run as a job when its request gives no max_seconds."""
    default_max_seconds: PositiveFloat = 60
    """How long a solve may run when its request gives no max_seconds."""
    max_body_bytes: PositiveInt = 2**30
    """The largest request body."""
    max_option_bytes: PositiveInt = 2**25
    """The most JSON in a body beside its tables and arrays, such as a policy."""
    max_transitions: PositiveInt = 50_000_000
    """The most rows in a table, or numbers in an array."""
    max_batch_requests: PositiveInt = 100_000
    """The most requests in a batch."""
    max_label_length: PositiveInt = 1000
    """The longest name of a state or an action."""
    max_stage_values: PositiveInt = 20_000_000
    """The largest horizon times states."""
    max_result_bytes: PositiveInt = 2**30
    """The largest response body."""
