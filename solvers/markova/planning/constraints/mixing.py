"""One randomised policy that visits each pair as often as a mixture of policies does (Derman and Strauch, 1966)."""

import numpy as np
from scipy import sparse

from markova.planning.constraints.master import Policy
from markova.planning.constraints.pricing import FAINT, Pricer
from markova.planning.operators.dynamics import NONE
from markova.policies import Choices
from markova.types import Floats, Integers


def mixed(mixture: list[tuple[Policy, Floats]], pricer: Pricer, otherwise: Integers) -> Choices:
    """Its stages lie end to end. Where the mixture never comes, it takes the pairs `otherwise`, as [stage][state]."""
    shape = otherwise.size, 1 + max(int(each.max()) for each in (otherwise, *(policy.choice for policy, _ in mixture)))

    def by_pair(choice: Integers, visits: Floats) -> sparse.csr_array:
        (slots,) = ((choice != NONE) & (visits > 0)).ravel().nonzero()
        return sparse.csr_array((visits.ravel()[slots], (slots, choice.ravel()[slots])), shape)

    flows = sum(
        (by_pair(policy.choice, pricer.visits(policy) * weights[policy.group]) for policy, weights in mixture),
        sparse.csr_array(shape),
    )
    flows += by_pair(otherwise, (np.diff(flows.indptr) == 0).reshape(otherwise.shape) * 1.0)
    flows.data /= flows.sum(1).repeat(np.diff(flows.indptr))
    flows.data[flows.data < np.sqrt(FAINT)] = 0
    flows.eliminate_zeros()
    flows.sort_indices()
    return Choices(flows.indptr.astype(np.uint32), flows.indices.astype(np.int64), flows.data)
