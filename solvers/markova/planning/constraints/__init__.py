"""Limits on measures, by Dantzig-Wolfe decomposition (1960).

The planner finds the best deterministic policy at some prices for the limits, which also bounds the optimum. A small
linear program mixes the policies found so far, and gives the next prices. The mixture's visits to each pair then make
one randomised policy, which is valued as any other is.
"""

from markova.planning.constraints.problem import StagedModel, check_names
from markova.planning.constraints.result import plan_constrained

__all__ = ["StagedModel", "check_names", "plan_constrained"]
