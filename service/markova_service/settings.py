"""What an operator can set. Each setting is a flag, a MARKOVA_* variable and a row in docs/deploying.md."""

import re
from pathlib import Path
from typing import Annotated, Self

from joblib import cpu_count
from platformdirs import user_data_path
from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    TypeAdapter,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, SettingsConfigDict

_KEY = re.compile(r"\s*([\w.@-]{1,100})\s*:\s*([!-~]+)\s*")
_ADDRESS = re.compile(r"(?:([a-z0-9_.-]+)|\[([0-9a-f:.]+)\])(?::([0-9]{1,5}))?")

# A size may have a unit, as in 512MiB.
Bytes = Annotated[NonNegativeInt, BeforeValidator(TypeAdapter(ByteSize).validate_python)]
SomeBytes = Annotated[Bytes, Field(gt=0)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MARKOVA_",
        hide_input_in_errors=True,
        env_ignore_empty=True,
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    # Serving
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(8000, ge=0, le=65535)
    """The port to listen on."""
    worker_port: int | None = Field(None, ge=1, le=65535)
    """The port on which `markova worker` answers /healthz, /readyz and /metrics. Without it, it listens on none."""
    keep_alive_seconds: PositiveInt = 650
    """How long an idle connection stays open. Keep it above the idle time of any load balancer in front."""
    api_keys: SecretStr = Field(SecretStr(""), exclude=True)
    """name:secret, separated by commas. Each name sees only its own data, and may have several secrets."""
    open_access: bool = False
    """Serves everyone without a key, as one owner. For use behind a gateway that checks callers."""
    log_requests: bool = True
    """Writes a line to standard output for each request."""
    environments: str = ""
    """More Gymnasium environments to allow, separated by commas: Id-v0, or module:Id-v0 to import a module first."""
    default_max_seconds: PositiveFloat = 60
    """How long a solve may run when its request gives no max_seconds."""

    # Storing
    database_url: SecretStr = Field(SecretStr(""), exclude=True)
    """postgresql://user:password@host/database. Without it, the data is in SQLite in the data folder."""
    data_dir: Path = Field(default_factory=lambda: user_data_path("markova"))
    """The folder for the service's data. By default it is among the user's, such as ~/.local/share/markova."""
    built_kernels: Path | None = None
    """A folder that `markova compile` has filled. Its kernels are copied to the data folder and used from there."""
    retention_days: float | None = Field(None, gt=0, le=36_500)
    """Deletes jobs this long after they end, and idempotency keys of this age. Without it, they are kept."""
    model_cache_bytes: Bytes = 2**31
    """The memory in which each process keeps the stored models that it has used."""
    policy_cache_bytes: Bytes = 2**30
    """The memory in which each process keeps the stored policies that it has used."""

    # Jobs
    job_workers: NonNegativeInt = Field(default_factory=lambda: min(cpu_count(), 8))
    """How many jobs run at once, each in a process: by default one a core, up to 8. With 0, the API runs alone."""
    checkpoint_seconds: PositiveFloat = 1
    """How often a job saves its state. A large state is saved less often."""
    worker_timeout_seconds: PositiveFloat = 15
    """How long a worker may be silent before its job goes to another."""
    default_job_max_seconds: PositiveFloat = 3600
    """How long a solve may run as a job when its request gives no max_seconds."""
    max_job_crashes: PositiveInt = 5
    """How often a job's worker may die, with no progress in between, before the job fails."""
    max_job_seconds: PositiveFloat = 86_400
    """How long a job may run. It then fails, and keeps what it has found."""
    webhook_hosts: str = ""
    """Where webhooks may go: host or host:port, separated by commas. Without it, a job that names one is refused."""

    # The size of a request
    max_body_bytes: SomeBytes = 2**30
    """The largest request body or file's table, as sent and once unpacked."""
    max_option_bytes: SomeBytes = 2**25
    """The most JSON in a body beside its tables and arrays, such as a policy."""
    max_transitions: PositiveInt = 50_000_000
    """The most rows in a table, numbers in an array, or outcomes that a declared model may list."""
    max_states: PositiveInt = 20_000_000
    """The most states in a model, counted once it is read."""
    max_label_length: PositiveInt = 1000
    """The most characters in the name of a state or an action."""
    max_stage_values: PositiveInt = 20_000_000
    """The largest horizon times states."""
    max_batch_requests: PositiveInt = 100_000
    """The most requests in a batch."""
    max_result_bytes: SomeBytes = 2**30
    """The largest response body."""
    max_template_outcomes: PositiveInt = 20_000_000
    """The most distinct outcomes that a template may build. An inventory may have 1.5 times as many pairs."""
    max_approximation_weights: PositiveInt = 2**24
    """The most weights in an approximation."""
    max_learner_bytes: SomeBytes = 2**31
    """The most memory for a learning job's runs together, where it has several."""
    max_job_steps: PositiveInt = 10**13
    """The largest budget of a learning job: its steps or episodes, times its runs."""
    max_request_seconds: PositiveFloat = 3600
    """How long a request that is not a job may run, whatever its max_seconds. It then gives its best answer so far."""

    # Each name's share
    max_queued_jobs: PositiveInt = 20_000
    """The most jobs that one name may have waiting."""
    max_stored_bytes: SomeBytes = 2**36
    """The most that one name may store, with answers to idempotency keys. An accepted job always keeps its result."""

    # Overload
    max_running_requests: PositiveInt = Field(default_factory=lambda: max(8, 2 * cpu_count()))
    """How many heavy requests work at once in each lane of an API process: by default two a core, and at least 8."""
    max_waiting_requests: NonNegativeInt = 128
    """How many more may wait for each lane."""
    max_wait_seconds: PositiveFloat = 15
    """How long they may wait, and how long a request may stall as it is sent."""
    max_pending_bytes: SomeBytes = 2**30
    """The most bytes of large bodies, once unpacked, that an API process works on at once. One alone always fits."""

    def for_jobs(self) -> Self:
        """The settings for a job. Nobody waits on a connection, so a solve may run for longer."""
        return self.model_copy(update={"default_max_seconds": self.default_job_max_seconds})

    def named_keys(self) -> list[tuple[str, str]]:
        return _named_keys(self.api_keys)

    def webhook_addresses(self) -> set[tuple[str, int | None]]:
        return _addresses(self.webhook_hosts)

    @field_validator("port", "worker_port", mode="before")
    @classmethod
    def _ignore_service_links(cls, given: object) -> object:
        """Kubernetes sets MARKOVA_PORT=tcp://… for a Service named markova, and likewise for markova-worker."""
        if isinstance(given, str) and given.startswith(("tcp://", "udp://", "sctp://")):
            raise PydanticUseDefault
        return given

    @field_validator("api_keys")
    @classmethod
    def _check_keys(cls, given: SecretStr) -> SecretStr:
        keys = _named_keys(given)
        if given and not keys:
            raise ValueError("There is no key in it. Write name:secret.")
        if len({secret for _, secret in keys}) < len(keys):
            raise ValueError("Two keys have the same secret.")
        return given

    @field_validator("webhook_hosts")
    @classmethod
    def _check_hosts(cls, given: str) -> str:
        _addresses(given)
        return given

    @field_validator("database_url")
    @classmethod
    def _check_url(cls, given: SecretStr) -> SecretStr:
        form = r"postgres(ql)?(\+\w+)?://([^@/]*@)?([\w.-]*|\[[\w:]+\])(:\d+)?([/?].*)?"
        if given and not re.fullmatch(form, given.get_secret_value()):
            raise ValueError("Write postgresql://user:password@host:port/database, with a password's @ and / escaped.")
        return given

    @model_validator(mode="after")
    def _check_access(self) -> Self:
        if self.open_access and self.api_keys:
            raise ValueError("Set either MARKOVA_API_KEYS or MARKOVA_OPEN_ACCESS, not both.")
        return self


def default_of(name: str) -> str:
    """A setting's default as an operator would write it. Empty where there is none, or it depends on the machine."""
    default = Settings.model_fields[name].default
    if name.endswith("_bytes"):
        return ByteSize(default).human_readable().replace(".0", "")
    return str(default).lower() if isinstance(default, str | int | float) else ""


def _addresses(given: str) -> set[tuple[str, int | None]]:
    found = [_ADDRESS.fullmatch(entry) for entry in given.lower().replace(",", " ").split()]
    if None in found:
        raise ValueError(f"Entry {found.index(None) + 1} must be host or host:port, with no scheme, path or wildcard.")
    return {(entry[1] or entry[2], int(entry[3]) if entry[3] else None) for entry in found if entry}


def _named_keys(given: SecretStr) -> list[tuple[str, str]]:
    keys = [_KEY.fullmatch(key) for key in given.get_secret_value().split(",") if key.strip()]
    if None in keys:
        raise ValueError(f"Key {keys.index(None) + 1} must be name:secret, with no spaces in either.")
    return [(key[1], key[2]) for key in keys if key]
