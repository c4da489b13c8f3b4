"""What an operator can set. Each setting is a flag of `markova serve` and a MARKOVA_* variable."""

from pydantic import Field, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MARKOVA_", env_ignore_empty=True, frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(8000, ge=0, le=65535)
    """The port to listen on."""
    default_max_seconds: PositiveFloat = 60
    """How long a solve may run when its request gives no max_seconds."""
    max_body_bytes: PositiveInt = 2**30
    """The largest request body."""
    max_option_bytes: PositiveInt = 2**25
    """The most JSON in a body beside its tables and arrays, such as a policy."""
    max_transitions: PositiveInt = 50_000_000
    """The most rows in a table, or numbers in an array."""
    max_label_length: PositiveInt = 1000
    """The longest name of a state or an action."""
    max_stage_values: PositiveInt = 20_000_000
    """The largest horizon times states."""
    max_result_bytes: PositiveInt = 2**30
    """The largest response body."""
