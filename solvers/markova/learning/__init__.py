"""Learning from samples of a model, without reading its probabilities."""

from typing import Any

from markova.learning.divergence import Diverged
from markova.learning.exploration import Exploration
from markova.learning.logs import Log, LogOptions, ModelBasedRun, run_on
from markova.learning.methods import METHODS
from markova.learning.options import LearnOptions
from markova.learning.policy import LearnedPolicy
from markova.learning.result import LearnResult
from markova.learning.robbins_monro import StepSize
from markova.learning.run import Run
from markova.model import Model
from markova.simulators import System, builtin

__all__ = [
    "METHODS",
    "Diverged",
    "Exploration",
    "LearnOptions",
    "LearnResult",
    "LearnedPolicy",
    "Run",
    "StepSize",
    "learn",
    "warm_up",
]


def learn(model: Model | System | Log, **options: Any) -> LearnResult:
    """Runs a learner to its end. The options are `LearnOptions` or `LogOptions`; `lambda` may be written `lambda_`."""
    given = {name.removesuffix("_"): value for name, value in options.items()}
    run: Run | ModelBasedRun
    if isinstance(model, Log):
        run = run_on(model, LogOptions.model_validate(given))
    else:
        run = Run(model, LearnOptions.model_validate(given))
    while not run.done:
        run.advance()
    return run.result()


def warm_up() -> None:
    """Compiles every tabular learner, or loads it from the cache. Approximations compile when they are first used."""
    model = builtin("random_walk")
    for method in METHODS.values():
        learn(
            model, discount=0.9, method=method.name, episodes=1, seed=0, policy="uniform" if method.evaluates else None
        )
