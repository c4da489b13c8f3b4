"""What an approximation changes in a method's defaults. docs/approximation.md gives the reasons."""

from typing import TYPE_CHECKING, Any

from markova.learning.approximations.layout import Layout
from markova.learning.approximations.options import Features, NeuralNetwork, Tiles
from markova.learning.exploration import Exploration
from markova.learning.methods.defaults import USUAL_HORIZON
from markova.learning.robbins_monro import StepSize

if TYPE_CHECKING:
    from markova.learning.methods.method import Method
    from markova.learning.options import LearnOptions


def approximate_defaults(given: "LearnOptions", method: "Method", layout: Layout, listed: bool) -> dict[str, Any]:
    kind = layout.specification
    if method.batch:
        return {"step_size": StepSize(constant=1e-3)} if isinstance(kind, NeuralNetwork) else {}
    defaults: dict[str, Any] = {}
    tiled = isinstance(kind, Tiles)
    decay = given.lambda_ or 0.0
    if method.name == "sarsa" and not listed and not isinstance(kind, NeuralNetwork) and given.lambda_ is None:
        defaults["lambda"] = decay = 0.9
    if decay:
        defaults["traces"] = "replacing" if tiled and not method.evaluates else "accumulating"
    if "visits" in method.takes:
        defaults["visits"] = "every"
    if "exploration" in method.takes and not listed:
        defaults["exploration"] = Exploration(epsilon=0.05 if tiled else 0.3, decay_to=0)

    # Accumulating traces multiply the step.
    gain = (
        1 / max(1 - given.discount * decay, 0.02) if (given.traces or defaults.get("traces")) == "accumulating" else 1
    )
    if isinstance(kind, NeuralNetwork):
        step, actor_step = StepSize(constant=1e-3, decay_to=0), StepSize(constant=1e-3, decay_to=0)
    else:
        actor_step = StepSize(constant=0.01 if listed else 0.1, normalized=True)
        step = StepSize(constant=round(0.3 / gain, 4), decay_to=0, normalized=True)
        if isinstance(kind, Features) and gain == 1 and given.behavior_policy is None:
            # As for a table, but N counts the updates of all the weights together.
            horizon = 5 if "visits" in method.takes else 1 / max(1 - given.discount, 1 / USUAL_HORIZON)
            weights = layout.n_features * (1 if method.evaluates else layout.pairs.n_outputs)
            horizon = horizon if method.evaluates else max(horizon, 15)
            step = StepSize(power=1, stretch=round(2 * horizon * weights, 2), normalized=True)
    return (
        defaults | {"step_size": step} | ({"actor_step_size": actor_step} if "actor_step_size" in method.takes else {})
    )
