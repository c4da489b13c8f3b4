"""Methods that fit all the steps at once. They need no step size, and make the most of each step."""

import hashlib
import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.learning.approximations.options import NeuralNetwork, Trees
from markova.learning.batch.fitting import CONVERGED, CYCLED, RUNNING, SETTLED, Fitting
from markova.learning.exploration import Exploration
from markova.learning.methods.defaults import EXPLORES
from markova.learning.methods.method import Method
from markova.model import Model
from markova.simulators import System

if TYPE_CHECKING:
    from markova.learning.options import LearnOptions

UNIFORM = Exploration(epsilon=1)


def _lstd(fitting: Fitting) -> int:
    """The V at which the temporal differences are uncorrelated with the features (Bradtke and Barto 1996)."""
    batch, before = fitting.batch, fitting.values
    fitting.estimator.solve(batch.links_to(batch.greedy(before)))  # a state's best entry is its only one
    fitting.close_iteration(before)
    return CONVERGED


def _lstd_q(fitting: Fitting) -> int:
    """The same for the Q of a policy, whichever policy took the steps (Lagoudakis and Parr 2003)."""
    batch, before, policy = fitting.batch, fitting.values, fitting.task.policy
    assert policy is not None
    fitting.estimator.solve(batch.links_by(np.resize(policy, len(before))))
    fitting.close_iteration(before)
    return CONVERGED


def _lspi(fitting: Fitting) -> int:
    """Policy iteration that evaluates each greedy policy by LSTD-Q (Lagoudakis and Parr 2003)."""
    batch, before = fitting.batch, fitting.values
    policy = batch.greedy(before)
    if before.min() == before.max():
        # With nothing to go by, start from the uniform policy: it ends if any does, and leads to fewer cycles.
        owner = np.arange(len(batch.first) - 1).repeat(np.diff(batch.first))
        links, policy = batch.links_by(1 / np.bincount(owner, batch.allowed)[owner]), policy[:0]
    else:
        links = batch.links_to(policy)
    fitting.estimator.solve(links)
    settled = fitting.close_iteration(before)
    evaluated = fitting.history["policy"]
    evaluated[-1], improved = _fingerprint(policy), _fingerprint(batch.greedy(fitting.values))
    return CONVERGED if settled or improved == evaluated[-1] else CYCLED if improved in evaluated else RUNNING


def _fingerprint(policy: Any) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(policy).digest()[:8]))


def _fitted_q(fitting: Fitting) -> int:
    """Q ← the regression of r + γ·max Q(s′, ·) on (s, a) (Ernst, Geurts and Wehenkel 2005)."""
    before = fitting.values
    finished = fitting.estimator.regress(fitting.batch.targets(before))
    return CONVERGED if finished and fitting.close_iteration(before) else RUNNING


def _fitted_q_defaults(options: "LearnOptions", model: Model | System) -> dict[str, Any]:
    """Enough iterations to discount what they leave out. Trees and networks are slow, and never exact anyway."""
    rough = isinstance(options.approximation, Trees | NeuralNetwork)
    listed = isinstance(model, Model)
    left_out, most = (0.01 if listed else 0.08, 200) if rough else (SETTLED, 100_000) if listed else (1e-4, 1000)
    needed = math.log(left_out) / math.log(max(options.discount, 0.1)) if options.discount < 1 else most
    return {"exploration": UNIFORM, "max_iterations": min(math.ceil(needed) + 1, most)}


LSTD = Method("lstd", partial(Fitting, rule=_lstd, of_pairs=False), ("policy",), lambda *_: {}, batch=True, solves=True)
LSTD_Q = Method(
    "lstd_q",
    partial(Fitting, rule=_lstd_q, of_pairs=True),
    ("policy", *EXPLORES),
    lambda *_: {"exploration": UNIFORM},
    batch=True,
    solves=True,
)
LSPI = Method(
    "lspi",
    partial(Fitting, rule=_lspi, of_pairs=True),
    ("max_iterations", *EXPLORES),
    lambda _, model: {"exploration": UNIFORM, "max_iterations": 1000 if isinstance(model, Model) else 30},
    batch=True,
    solves=True,
)
FITTED_Q = Method(
    "fitted_q",
    partial(Fitting, rule=_fitted_q, of_pairs=True),
    ("max_iterations", *EXPLORES),
    _fitted_q_defaults,
    batch=True,
)
