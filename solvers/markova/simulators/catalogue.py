"""Models that are asked for by name, with typed parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, cast

from pydantic import Field, ValidationError

from markova.errors import Fault, Faults, InvalidModel, quote
from markova.model import Model
from markova.options import Options
from markova.simulators.systems import System

Probability = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Entry:
    name: str
    description: str
    parameters: type[Options]
    build: Callable[[Any], Model | System]  # from an instance of `parameters`
    solvable: bool = True  # if not, it builds a system


class Catalogue(dict[str, Entry]):
    """Entries by name. Faults are located at `field` or under "parameters", as in a request's model."""

    def __init__(self, field: str, *entries: Entry) -> None:
        super().__init__({entry.name: entry for entry in entries})
        self._field = field

    def check(self, name: str, parameters: Mapping[str, Any]) -> Options:
        """The parameters with their defaults filled in. Builds nothing."""
        if name not in self:
            raise InvalidModel(Fault((self._field,), f"{quote(name)} is not offered. Use one of {', '.join(self)}."))
        schema = self[name].parameters
        faults = Faults(InvalidModel)
        try:
            checked = schema.model_validate(parameters)
        except ValidationError as error:
            unknown = f"{name} has no such parameter. It takes {', '.join(schema.model_fields) or 'none'}."
            for fault in error.errors():
                is_unknown = fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1
                place = [step for step in fault["loc"] if step not in ("[map]", "[list]")]
                detail = unknown if is_unknown else fault["msg"].removeprefix("Value error, ")
                if not detail.endswith("."):  # pydantic's own, which does not name the parameter
                    detail = f"{'/'.join(map(str, place))[:200]}: {detail.replace('Input should', 'it must')}."
                faults.add(("parameters", *place), detail)
        faults.raise_any()
        return checked

    def build(self, name: str, parameters: Mapping[str, Any]) -> Model:
        """A model to solve."""
        if name in self and not self[name].solvable:
            detail = (
                f"{name} exists only as a simulator, with no table of its states to solve. Learn a policy for it "
                'instead with POST /v1/learn, for example by q_learning with the approximation {"kind": "network"}. '
                "In Python, give markova.learn a markova.simulator."
            )
            raise InvalidModel(Fault((self._field,), detail))
        return cast(Model, self._make(name, parameters))

    def system(self, name: str, parameters: Mapping[str, Any]) -> System | None:
        """What `build` refuses, or None."""
        return cast(System, self._make(name, parameters)) if name in self and not self[name].solvable else None

    def _make(self, name: str, parameters: Mapping[str, Any]) -> Model | System:
        checked = self.check(name, parameters)
        return self[name].build(checked)
