"""Defaults that several methods share. docs/learning.md gives the reasons."""

from typing import TYPE_CHECKING, Any

from markova.learning.exploration import Exploration
from markova.learning.robbins_monro import StepSize

if TYPE_CHECKING:
    from markova.learning.options import LearnOptions

EXPLORES = ("exploration", "behavior_policy")
TRACES = ("lambda_", "traces")


def bootstrapping(options: "LearnOptions", least_stretch: float = 1) -> StepSize:
    """1/N forgets early targets too slowly where they rest on other estimates, and more so the longer the horizon."""
    if options.lambda_:
        return StepSize(power=0.7)
    return StepSize(power=1, stretch=max(least_stretch, round(1 / max(1 - options.discount, 0.01), 2)))


def off_policy(options: "LearnOptions") -> dict[str, Any]:
    return {"step_size": bootstrapping(options), "exploration": Exploration(epsilon=1, decay_to=0.1)}


def on_policy(options: "LearnOptions") -> dict[str, Any]:
    # The policy keeps changing, so old targets must be forgotten even where the horizon is short.
    return {"step_size": bootstrapping(options, least_stretch=30), "exploration": Exploration(epsilon=0.3, decay_to=0)}
