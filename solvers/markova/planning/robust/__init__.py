"""The worst case of a model whose probabilities are uncertain: a robust MDP (Iyengar, 2005)."""

from markova.planning.robust.planning import plan_robustly

__all__ = ["plan_robustly"]
