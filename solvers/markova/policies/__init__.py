"""Policies, with one module for each form.

`choices` is a policy over one model's pairs, deterministic or randomised, as solvers and simulators read it. `table` is
a policy that stands alone: it is plain data, keyed by labels, and needs no model to act. `space` is the same for
states that have variables, and `listed` is what the two share. `columns` reads what a caller writes for variables,
`results` takes a policy out of a result, and `differences` compares two.
"""

from markova.policies.choices import AnyPolicy, Choices, Policy, policy_probabilities, read_policies
from markova.policies.differences import Changes, changes
from markova.policies.listed import ListedPolicy
from markova.policies.results import policy_of
from markova.policies.space import SpacePolicy
from markova.policies.table import TablePolicy

__all__ = [
    "AnyPolicy",
    "Changes",
    "Choices",
    "ListedPolicy",
    "Policy",
    "SpacePolicy",
    "TablePolicy",
    "changes",
    "policy_of",
    "policy_probabilities",
    "read_policies",
]
