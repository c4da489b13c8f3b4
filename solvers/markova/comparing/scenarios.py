"""The model in each scenario."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any

from markova.comparing.result import Settings
from markova.declared import Declared, with_constants
from markova.declared.model import replaced_constants
from markova.errors import Fault, InvalidInput, InvalidModel, in_the_model
from markova.model import Model
from markova.simulators import BUILTINS
from markova.simulators.templates.template import TemplateParameters, parameters_of

AnyModel = Model | Declared
# A model, or what makes one from a scenario's values as keywords, and from none the model as given
Source = AnyModel | Callable[..., AnyModel]


class Scenarios:
    def __init__(self, source: Source, values: Mapping[str, Sequence[Any]]) -> None:
        """Refuses a name that the model lacks, and a value that a template's parameter cannot take."""
        with in_the_model():
            self.as_given = source() if callable(source) else source
        if not isinstance(self.as_given, Model | Declared):
            raise InvalidInput(Fault(("model",), "A comparison needs a model that can be solved."))
        self._source, self._values, self.template = source, values, parameters_of(self.as_given)
        self.settings = [dict(zip(values, each, strict=True)) for each in product(*values.values())]
        if self.template:
            for scenario in self.settings:
                self._checked(scenario, self.parameters)
        elif callable(source):
            self._checked(self.settings[0], lambda scenario: source(**scenario))
        elif values:
            self._checked(self.settings[0], partial(replaced_constants, _constants_of(self.as_given)))

    def parameters(self, scenario: Settings) -> TemplateParameters:
        assert self.template
        found = BUILTINS.check(self.template.name, self.template.model_dump(exclude_unset=True) | scenario)
        assert isinstance(found, TemplateParameters)
        return found

    def model(self, scenario: Settings) -> AnyModel:
        """A template has its own default bounds."""
        with in_the_model():
            if not scenario:
                return self.as_given
            if self.template:
                return self.parameters(scenario).model()
            return self._source(**scenario) if callable(self._source) else with_constants(self.as_given, scenario)

    def in_turn(self) -> list[int]:
        """The scenarios' positions, in an order in which each is one step from the last."""
        order, sizes = [0], list(map(len, self._values.values()))
        for at in reversed(range(len(sizes))):
            stride = prod(sizes[at + 1 :])
            order = [step * stride + each for step in range(sizes[at]) for each in order[:: (-1) ** step]]
        return order

    def _checked(self, scenario: Settings, make: Callable[[Settings], object]) -> None:
        """Moves a fault to the value in `scenarios` that caused it."""

        def moved(fault: Fault) -> Fault:
            name = next((step for step in fault.path[1:2] if step in scenario), None)
            if name is None:
                return Fault(("scenarios",), f"In the scenario {str(scenario)[:200]}: {fault.detail}")
            is_known = "no such" not in fault.detail
            return Fault(
                ("scenarios", name, *[self._values[str(name)].index(scenario[str(name)])] * is_known), fault.detail
            )

        try:
            make(scenario)
        except InvalidModel as error:
            raise InvalidInput(*map(moved, error.faults)) from None


def _constants_of(model: AnyModel) -> Mapping[str, Any]:
    if isinstance(model, Declared):
        return model.declaration.constants
    if model.formulas is None:
        detail = "This table has no constants to vary. List its amounts in measures, and give the reward or cost as a"
        raise InvalidInput(Fault(("scenarios",), f"{detail} formula of those and of constants."))
    return model.formulas.constants
