"""The one form of an MDP, and the ways to build it."""

from markova.model.arrays import from_arrays
from markova.model.mappings import StateValues, state_values
from markova.model.mdp import Model
from markova.model.measures import Measure
from markova.model.records import Records, Spaces
from markova.model.spaces import Space
from markova.model.sparse import from_sparse
from markova.model.table import from_table
from markova.model.variables import Variable

__all__ = [
    "Measure",
    "Model",
    "Records",
    "Space",
    "Spaces",
    "StateValues",
    "Variable",
    "from_arrays",
    "from_sparse",
    "from_table",
    "state_values",
]
