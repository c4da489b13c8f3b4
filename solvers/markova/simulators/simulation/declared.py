"""From a declared model and a policy to the parts that play its episodes."""

from collections.abc import Callable, Mapping
from functools import partial

from markova.errors import Fault, InvalidInput
from markova.simulators.declared.agents import ColumnsAgents, FinalStepper, FormulaAgents, FormulaValues
from markova.simulators.declared.system import DeclaredSystem
from markova.simulators.simulation.agents import PointPolicy
from markova.simulators.simulation.episodes import Agent, Players
from markova.simulators.simulation.options import SimulateOptions
from markova.simulators.system import StateBuffer, new_buffer


def declared_players(
    system: DeclaredSystem, options: SimulateOptions, over_points: PointPolicy | None
) -> Callable[[int], Players]:
    """Makes one stream's parts, which keep the states of so many steps."""
    system.declared.check_stage(0 if options.stages else None)
    if isinstance(options.final_values, Mapping):
        raise InvalidInput(Fault(("final_values",), "With a declared model, give a number or a formula of the state."))
    agents = _agents(system, options) if over_points is None else partial(over_points.agent, system)
    final = None if options.final_values is None else FinalStepper(system, options.final_values)

    def players(steps: int) -> Players:
        buffer = new_buffer(system, steps)
        values = FormulaValues(system.new_step(final), buffer, final is not None)
        return Players(simulator := system.simulator(buffer), agents(buffer), values, system.readings(simulator))

    return players


def _agents(system: DeclaredSystem, options: SimulateOptions) -> Callable[[StateBuffer], Agent]:
    if options.policy_rule is not None:
        rule = system.declared.rule(options.policy_rule)
        if rule.uses_stage and not options.stages:
            raise InvalidInput(Fault(("policy_rule",), "The rule uses stage, which needs a horizon."))
        return FormulaAgents(system, rule)
    if all(policy == "uniform" for policy in options.policies.values()):
        return FormulaAgents(system, None)
    return ColumnsAgents(system, options.policies)
