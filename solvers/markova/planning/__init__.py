"""Dynamic programming on a known model."""

from markova.planning.options import EvaluateOptions, SolveOptions
from markova.planning.solution import Solution

__all__ = ["EvaluateOptions", "Solution", "SolveOptions"]
