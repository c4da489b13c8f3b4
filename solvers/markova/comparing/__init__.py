"""Policies side by side with the optimum, in each of several scenarios."""

from markova.comparing.comparer import Comparer, Run
from markova.comparing.interface import compare, run_all
from markova.comparing.options import ComparedPolicy, CompareOptions
from markova.comparing.result import Comparison, ComparisonRow

__all__ = ["CompareOptions", "ComparedPolicy", "Comparer", "Comparison", "ComparisonRow", "Run", "compare", "run_all"]
