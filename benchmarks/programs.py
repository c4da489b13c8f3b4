"""A constrained MDP as one linear program over the visits to its pairs (Altman, 1999), for HiGHS."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linprog


@dataclass
class Constrained:
    state: np.ndarray  # of each pair
    P: sp.csr_array  # pairs × states. What a row lacks is the chance to end.
    reward: np.ndarray
    measures: dict[str, np.ndarray]
    start: np.ndarray
    stops: list[int] = field(default_factory=list)  # the states in which a total may stop for nothing

    def program(self, constraints, discount=1.0, horizon=None, average=False, final_values=0.0):
        """The arguments of `linprog`, which minimises. The limits come in order, with a row for each stage's."""
        (m, n), stages = self.P.shape, horizon or 1
        leaves, arrives = sp.csr_array((np.ones(m), (self.state, np.arange(m))), (n, m)), self.P.T
        weights = discount ** np.arange(stages)
        reward = np.kron(weights, self.reward)
        if horizon:
            flows = sp.kron(sp.eye_array(stages), leaves) - sp.kron(sp.eye_array(stages, k=-1), arrives)
            supply = np.pad(self.start, (0, n * (stages - 1)))
            reward[-m:] += discount**horizon * (self.P @ np.broadcast_to(final_values, n))
        elif average:  # with the visits on the way to the recurrent classes (Hordijk and Kallenberg, 1984)
            flows = sp.block_array([[leaves - arrives, None], [leaves, leaves - arrives]])
            supply = np.append(np.zeros(n), self.start)
        else:
            flows, supply = sp.hstack([leaves - discount * arrives, sp.eye_array(n).tocsc()[:, self.stops]]), self.start
        rows, limits = [], []
        for each in constraints:
            sign = 1 if "at_most" in each else -1
            over = sp.eye_array(stages) if each.get("each_stage") else weights[None]
            rows.append(sp.kron(over, sign * self.measures[each["measure"]][None]))
            limits.append(sign * np.broadcast_to(each.get("at_most", each.get("at_least")), over.shape[0]))
        usage, more = sp.vstack(rows), flows.shape[1] - len(reward)
        usage = sp.hstack([usage, sp.csr_array((usage.shape[0], more))])
        given = {"A_eq": flows.tocsr(), "b_eq": supply, "A_ub": usage.tocsr(), "b_ub": np.concatenate(limits)}
        return given | {"c": -np.pad(reward, (0, more))}

    def optimum(self, constraints, **criterion):
        """The most reward: −∞ if no policy meets the limits, and ∞ if there is no most."""
        exactly = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10, "presolve": False}
        found = linprog(**self.program(constraints, **criterion), options=exactly)
        return {0: -(found.fun or 0), 2: -np.inf, 3: np.inf}[found.status]
