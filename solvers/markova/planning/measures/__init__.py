"""Values a model's measures under a given policy. Each is the reward of the Markov chain that the policy makes."""

from markova.planning.measures.listed import AnyChoices, add_measures, start_of, value_measures
from markova.planning.measures.result import attach

__all__ = ["AnyChoices", "add_measures", "attach", "start_of", "value_measures"]
