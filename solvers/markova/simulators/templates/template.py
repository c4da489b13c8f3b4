"""What the templates share."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from markova.declared import Declared
from markova.errors import Fault, InvalidModel
from markova.planning.rules import Bound, Describable
from markova.planning.solution import Rule
from markova.simulators.catalogue import Solvable
from markova.simulators.outcomes import Outcome, fields_of, from_outcomes
from markova.types import Labels

# Two costs that differ by less than this share are taken as equal.
TIE = 1e-9

Money = Annotated[float, Field(ge=0, le=1e15)]


class TemplateParameters(Solvable):
    """A template's parameters. A stored model keeps only these, so a change must keep their meaning and defaults."""

    @abstractmethod
    def model(self) -> "Template | Declared": ...

    @abstractmethod
    def rule(self, states: Labels, policy: Labels) -> Rule | None:
        """Says in business terms what an optimal policy does in these states."""

    def with_bounds(self, **bounds: int) -> "Template | Declared":
        """The model with these in place of the bounds that were left out."""
        return self.model_copy(
            update={name: each for name, each in bounds.items() if getattr(self, name) is None}
        ).model()

    def model_within(self, extent: Mapping[str, int]) -> "Template | Declared":
        """The model whose bounds, where they were left out, cover the `extent` of its own and of others."""
        return self.with_bounds(**extent)


@dataclass(frozen=True, eq=False, repr=False)
class Template(Describable):
    """A model that knows the parameters it was made from."""

    parameters: TemplateParameters
    default_bound: Bound | None = None

    def rule(self, states: Labels, policy: Labels) -> Rule | None:
        return self.parameters.rule(states, policy)

    @classmethod
    def of(
        cls, parameters: TemplateParameters, *outcomes: Outcome, default_bound: Bound | None = None, **options: Any
    ) -> Self:
        return cls(**fields_of(from_outcomes(*outcomes, **options)), parameters=parameters, default_bound=default_bound)


def parameters_of(model: object) -> TemplateParameters | None:
    """Those of a template, whether its model is listed or declared."""
    return found if isinstance(found := getattr(model, "parameters", None), TemplateParameters) else None


def refuse(parameter: str, detail: str) -> InvalidModel:
    return InvalidModel(Fault(("parameters", parameter), detail))


def written(number: float) -> str:
    """A rate or a price as it appears in an action's label."""
    return repr(number).removesuffix(".0")


def bands(states: Labels, policy: Labels) -> list[tuple[Any, Any]]:
    """The first state and the action of each run of states that have the same action."""
    first = np.append(0, (policy[1:] != policy[:-1]).nonzero()[0] + 1)
    return list(zip(states[first].tolist(), policy[first].tolist(), strict=True))
