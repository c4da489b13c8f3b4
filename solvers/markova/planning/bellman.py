"""The Bellman operators, for study and for building other methods.

V is an array over `model.states`, and Q one over the pairs, whose states and actions are `model.state` and
`model.action`. In a model with costs both hold costs, and the best is the least.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markova.errors import Fault, InvalidInput
from markova.model import Model
from markova.planning.operators.dynamics import dynamics_of
from markova.planning.operators.interface import Backup
from markova.planning.operators.rows import q_from
from markova.planning.operators.sparse import SparseOperator
from markova.planning.reductions.time import embedded
from markova.policies import Policy, policy_probabilities
from markova.types import Floats, Label


def q_from_v(model: Model, v: ArrayLike, discount: float) -> Floats:
    """Q(s, a) = r(s, a) + γ Σ P(s' | s, a) V(s'), where a terminal state's V is its terminal value.

    In a timed model, γ is the discount to the power of the step's time.
    """
    model, discount = embedded(model, discount) if model.is_timed else (model.for_discount(discount), discount)
    dynamics = model.derived(dynamics_of)
    values = np.where(model.terminal, 0.0, _as_rewards(model, "v", v, model.n_states))
    return model.signed(q_from(dynamics, float(discount), dynamics.padded(values)))


def v_from_q(model: Model, q: ArrayLike, policy: Policy | None = None) -> Floats:
    """V(s) = Σ π(a | s) Q(s, a), or the best Q(s, a) if there is no policy."""
    if policy is None:
        return model.signed(model.with_terminal_values(_best(model, q).after[: model.n_states]))
    weighted = policy_probabilities(model, policy) * _as_rewards(model, "q", q, model.n_pairs)
    return model.signed(model.with_terminal_values(np.bincount(model.state, weighted, model.n_states).astype(float)))


def bellman_v(model: Model, v: ArrayLike, discount: float, policy: Policy | None = None) -> Floats:
    """The policy's operator on V, or the optimal one if there is no policy."""
    return v_from_q(model, q_from_v(model, v, discount), policy)


def bellman_q(model: Model, q: ArrayLike, discount: float, policy: Policy | None = None) -> Floats:
    """The policy's operator on Q, or the optimal one if there is no policy."""
    return q_from_v(model, v_from_q(model, q, policy), discount)


def greedy_q(model: Model, q: ArrayLike) -> dict[Label, Any]:
    """Each state's best action: the first listed among those tied up to rounding, and None where it has none."""
    actions = model.action_labels(_best(model, q).choice[: model.n_states])
    return dict(zip(model.states.tolist(), actions.tolist(), strict=True))


def greedy_v(model: Model, v: ArrayLike, discount: float) -> dict[Label, Any]:
    """Each state's best action, looking one step ahead to V."""
    return greedy_q(model, q_from_v(model, v, discount))


def _best(model: Model, q: ArrayLike) -> Backup:
    """A backup with Q as the reward and no future is a maximum over Q."""
    dynamics = model.derived(dynamics_of)._replace(reward=_as_rewards(model, "q", q, model.n_pairs))
    return SparseOperator(dynamics, 0.0)(np.zeros(dynamics.n_states))


def _as_rewards(model: Model, name: str, given: ArrayLike, size: int) -> Floats:
    array = np.array(given, float)
    if array.shape != (size,) or not np.isfinite(array).all():
        each = "state" if name == "v" else "pair"
        raise InvalidInput(Fault((name,), f"Give {size} finite numbers, one for each {each}."))
    return model.signed(array)
