"""Solves Markov decision processes, with error bounds that hold."""

from markova.errors import Fault, InvalidInput, InvalidModel, MarkovaError
from markova.model import Model, from_arrays, from_sparse, from_table

__all__ = ["Fault", "InvalidInput", "InvalidModel", "MarkovaError", "Model", "from_arrays", "from_sparse", "from_table"]
