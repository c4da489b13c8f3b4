"""A policy that computes its action from a continuous state."""

from dataclasses import dataclass, fields
from typing import Any

from markova.learning import LearnedPolicy
from markova.types import Labels


@dataclass(frozen=True)
class Function:
    learned: LearnedPolicy
    horizon = None

    @property
    def summary(self) -> dict[str, Any]:
        return {"kind": "function", "dimensions": self.learned.dimensions}

    @property
    def memory_bytes(self) -> int:
        return 2 * self.learned.parameters.nbytes

    def act(self, states: list[Any], stage: int = 0) -> Labels:
        return self.learned.act(states)

    def as_fields(self) -> dict[str, Any]:
        described = {field.name: getattr(self.learned, field.name) for field in fields(self.learned)}
        return {"function": described | {"parameters": self.learned.parameters.tolist()}}
