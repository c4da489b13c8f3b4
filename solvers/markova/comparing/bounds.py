"""Chooses a template's default bounds once, wide enough for every scenario, so that all have the same states."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from markova.comparing.result import Settings
from markova.comparing.scenarios import AnyModel, Scenarios
from markova.errors import Infeasible, InvalidInput, in_the_model
from markova.planning import Solution, SolveOptions
from markova.planning.rules import Describable, Widening
from markova.planning.widening import fitted
from markova.policies import policy_of


class CommonBounds:
    def __init__(
        self,
        scenarios: Scenarios,
        options: SolveOptions,
        policies: Iterable[Any],
        solve: Callable[[AnyModel], Solution],
    ) -> None:
        """Where only a solve can tell how wide a scenario needs them, it is solved with its own bounds first."""
        self._scenarios, self._extent = scenarios, dict[str, int]()
        # By the scenario's text: what its own solve says of rules and of bounds, or why it has none
        self._own: dict[str, Solution | InvalidInput] = {}
        if not (isinstance(given := scenarios.as_given, Widening) and given.extent):
            return
        for policy in policies:
            self._cover(fitted(given, policy))
        for scenario in [{}, *filter(None, scenarios.settings)]:
            try:
                self._cover(model := scenarios.model(scenario))
                if _may_widen(model, options):
                    with suppress(Infeasible):
                        self._widen(scenario, model, solve(model))
            except InvalidInput as error:
                self._own[str(scenario)] = error

    def model(self, scenario: Settings) -> AnyModel:
        if isinstance(error := self._own.get(str(scenario)), InvalidInput):
            raise error
        if not self._extent:
            return self._scenarios.model(scenario)
        with in_the_model():
            return self._scenarios.parameters(scenario).model_within(self._extent)

    def explain(self, scenario: Settings, solution: Solution) -> None:
        """A bound that was widened is no part of the rule, and one that could not be has a warning."""
        if isinstance(own := self._own.get(str(scenario)), Solution):
            solution.rule, solution.warnings = own.rule, own.warnings
            if own.status == "budget_reached":
                solution.status, solution.error_bound = own.status, max(solution.error_bound, own.error_bound)

    def _widen(self, scenario: Settings, model: AnyModel, solution: Solution) -> None:
        if len(solution.values) > len(model.terminal):
            self._cover(fitted(model, SimpleNamespace(**policy_of(solution).as_options())))
        kept = {name: getattr(solution, name) for name in ("status", "error_bound", "rule", "warnings")}
        self._own[str(scenario)] = Solution(**dict.fromkeys(vars(solution)) | kept)  # type: ignore[arg-type]

    def _cover(self, model: Any) -> None:
        self._extent |= {name: max(size, self._extent.get(name, size)) for name, size in model.extent.items()}


def _may_widen(model: Any, options: SolveOptions) -> bool:
    if options.constraints:
        return bool(model.default_bounds)
    return (
        isinstance(model, Describable) and bool(model.default_bound) and options.criterion not in ("average", "total")
    )
