"""Where a policy spends its time in the long run."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import gcrotmk, splu

from markova.model import Model
from markova.planning.chain import Chain, chain_of
from markova.planning.dynamics import Dynamics
from markova.planning.search.evaluation import WIDEST_FRONT
from markova.planning.search.factors import factorise
from markova.planning.search.order import flow_order
from markova.types import Floats, Integers

PLAIN_STEPS, LONG_STEPS = 200, 200
# A long step is a geometric number of steps, which stops with this chance after each.
LEAK = 1e-8
SETTLED = 1e-11


def occupancy(model: Model, dynamics: Dynamics, choice: Integers, interrupted: Callable[[], bool]) -> Floats:
    """The long-run share of time in each state. The process begins at `start`, and again whenever an episode ends."""
    acts = ~model.terminal
    start = dynamics.padded(acts / (float(acts.sum()) or 1.0) if model.start is None else model.start)
    chain, n = chain_of(dynamics, choice), dynamics.n_states
    # One more state stands between every ending and the next start.
    moves = sparse.csr_array((chain.probability, chain.successor, chain.first), shape=(n, n))
    ends, starts = sparse.csr_array(dynamics.terminal[:, None] * 1.0), sparse.csr_array(start[None, :])
    moves = sparse.block_array([[moves, ends], [starts, None]], format="csr")

    # A step that stays put half the time has the same long run, and no period.
    shares, settled = _repeat(lambda now: (now + now @ moves) / 2, np.append(start, 0.0), PLAIN_STEPS, interrupted)
    if not settled and not interrupted():
        shares, _ = _repeat(_long_step(moves), shares, LONG_STEPS, interrupted)
    shares = np.where(acts, shares[: model.n_states].clip(0), 0.0)
    return shares / (float(shares.sum()) or 1.0)


def _repeat(
    step: Callable[[Floats], Floats], shares: Floats, most: int, interrupted: Callable[[], bool]
) -> tuple[Floats, bool]:
    for _ in range(most):
        before, shares = shares, step(shares)
        shares /= shares.sum() or 1.0
        if abs(shares - before).sum() <= SETTLED or interrupted():
            return shares, True
    return shares, False


def _long_step(moves: sparse.csr_array) -> Callable[[Floats], Floats]:
    """Multiplies by (I − (1 − LEAK)P)⁻¹."""
    n = moves.shape[0]
    matrix = (sparse.eye_array(n) - (1 - LEAK) * moves).T.tocsc()
    chain = Chain(np.zeros(n), moves.indptr.astype(np.uint32), moves.indices.astype(np.uint32), moves.data)
    if factorise(chain, 1 - LEAK, flow_order(chain, chain.reward)).front <= WIDEST_FRONT:
        solve: Callable[[Floats], Floats] = splu(matrix).solve
        return solve
    return lambda now: gcrotmk(matrix, LEAK * now, now, rtol=0, atol=SETTLED / n**0.5 / 1000, maxiter=5)[0]
