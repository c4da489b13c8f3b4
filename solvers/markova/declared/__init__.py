"""Models declared by variables and formulas."""

from markova.declared.declaration import Declaration
from markova.declared.distributions import TooLarge
from markova.declared.model import Declared, declare
from markova.declared.rules import Rule, table_rule, table_values
from markova.declared.sizing import Size
from markova.declared.tables import from_table, with_constants
from markova.model.spaces import Space
from markova.model.variables import Variable

__all__ = [
    "Declaration",
    "Declared",
    "Rule",
    "Size",
    "Space",
    "TooLarge",
    "Variable",
    "declare",
    "from_table",
    "table_rule",
    "table_values",
    "with_constants",
]
