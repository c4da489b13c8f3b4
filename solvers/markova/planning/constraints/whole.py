"""A head start for a small model with many stages' limits, where column generation would take thousands of rounds.

HiGHS solves the whole linear program. Its answer is only a proposal: prices to try, and policies to mix.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from markova.planning.constraints.kernels import chances_by_stage
from markova.planning.constraints.problem import Problem, StagedModel
from markova.planning.operators.dynamics import NONE
from markova.types import Floats, Integers

# It serves from this many limits, up to this many entries for each limit squared, and in all.
LEAST_LIMITS, ENTRIES_PER_SQUARE, MOST_ENTRIES = 64, 20, 2_000_000
# HiGHS cannot be interrupted.
MOST_SECONDS = 10.0


def proposal(problem: Problem, seconds: float) -> tuple[Floats, Iterator[Integers]] | None:
    """The prices, and the deterministic policies that make up the optimum. None where this does not serve."""
    model, dynamics, horizon = problem.model, problem.dynamics, problem.options.horizon or 0
    _, amount, limited, factor, most = problem.limits
    entries = dynamics.size * (1 if isinstance(model, StagedModel) else horizon)
    if not horizon or len(most) < LEAST_LIMITS or entries > min(ENTRIES_PER_SQUARE * len(most) ** 2, MOST_ENTRIES):
        return None
    if isinstance(model, StagedModel):
        stage, pair = model.stage.astype(np.int64), np.arange(model.n_pairs)
    else:
        stage, pair = np.divmod(np.arange(horizon * model.n_pairs), model.n_pairs)
    n, column, discounts = dynamics.n_states, np.arange(len(pair)), problem.options.discount_factor**stage
    rows = dynamics.probability, dynamics.successor, dynamics.first_entry
    moves = sparse.csr_array(rows, (len(dynamics.first_entry) - 1, n))[dynamics.row[pair]]
    reward = problem.amounts[0, pair] + (stage == horizon - 1) * problem.options.discount_factor * (
        moves @ problem.final
    )

    slot, shape, moves = stage * n + model.state[pair], ((horizon + 1) * n, len(pair)), moves.tocoo()
    flows = sparse.csr_array((np.ones(len(pair)), (slot, column)), shape)
    flows -= sparse.csr_array((moves.data, ((stage[moves.row] + 1) * n + moves.col, moves.row)), shape)
    acts, supply = np.unique(slot), np.pad(problem.start, (0, horizon * n))
    usage = [
        sparse.csr_array([each * problem.amounts[row, pair] * (discounts if at == NONE else stage == at)])
        for row, at, each in zip(amount, limited, factor, strict=True)
    ]
    given = -discounts * reward, sparse.vstack(usage), most, flows[acts], supply[acts]
    tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    from scipy.optimize import linprog  # slow to import, and seldom needed

    found = linprog(*given, method="highs-ipm", options=tight | {"time_limit": min(seconds, MOST_SECONDS)})
    return ((-found.ineqlin.marginals).clip(0), _split(problem, slot, pair, found.x)) if found.success else None


def _split(problem: Problem, slot: Integers, pair: Integers, visits: Floats) -> Iterator[Integers]:
    """Takes away as much as it can of one deterministic policy at a time (Feinberg and Rothblum, 2012)."""
    order = np.lexsort((visits, slot))
    slot, pair, left = slot[order], pair[order], visits[order]
    chosen = np.append(slot[1:] != slot[:-1], True).nonzero()[0]  # each slot's most visited, and later its next
    choice = np.full((problem.options.horizon or 0, problem.dynamics.n_states), NONE)
    while True:
        choice = choice.copy()
        choice.ravel()[slot[chosen]] = pair[chosen]
        yield choice
        own = chances_by_stage(problem.dynamics, choice, problem.start).ravel()[slot[chosen]]
        (mixes,) = ((chosen > 0) & (slot[chosen - 1] == slot[chosen]) & (left[chosen - 1] > 0) & (own > 0)).nonzero()
        if not len(mixes):
            return
        first = mixes[(left[chosen[mixes]] / own[mixes]).argmin()]
        left[chosen] -= left[chosen[first]] / own[first] * own
        chosen[first] -= 1
