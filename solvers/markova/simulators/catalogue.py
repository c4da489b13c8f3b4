"""Models that are asked for by name, with typed parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, ValidationError

from markova.errors import Fault, Faults, InvalidModel, quote
from markova.model import Model
from markova.options import Options

Probability = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Entry:
    name: str
    description: str
    parameters: type[Options]
    build: Callable[[Any], Model]  # from an instance of `parameters`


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
                detail = unknown if is_unknown else fault["msg"].removeprefix("Value error, ")
                place = [step for step in fault["loc"] if step not in ("[map]", "[list]")]
                faults.add(("parameters", *place), detail)
        faults.raise_any()
        return checked

    def build(self, name: str, parameters: Mapping[str, Any]) -> Model:
        checked = self.check(name, parameters)
        return self[name].build(checked)
