"""Benchmark MDPs of different structure, as state-action pairs over one CSR matrix."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.stats import binom, norm, poisson


@dataclass
class Model:
    state: np.ndarray  # state of each pair, sorted
    action: np.ndarray  # action of each pair
    P: sp.csr_matrix  # pairs x states
    r: np.ndarray  # mean reward of each pair
    discount: float

    @property
    def n(self):
        return self.P.shape[1]

    @property
    def first(self):
        return np.searchsorted(self.state, np.arange(self.n + 1))

    def backup(self, v):
        return np.maximum.reduceat(self.r + self.discount * (self.P @ v), self.first[:-1])


def from_successors(nxt, prob, r, discount):
    """From arrays shaped (states, actions, successors); repeated successors are summed."""
    n, a, k = nxt.shape
    prob = np.broadcast_to(prob, nxt.shape)
    P = sp.csr_matrix((prob.ravel().copy(), nxt.ravel(), np.arange(n * a + 1) * k), (n * a, n))
    P.sum_duplicates()
    P.eliminate_zeros()
    return Model(np.repeat(np.arange(n), a), np.tile(np.arange(a), n), P, r.ravel() * 1.0, discount)


def garnet(n=100_000, actions=10, k=10, discount=0.99, seed=0):
    rng = np.random.default_rng(seed)
    prob = rng.dirichlet(np.ones(k), (n, actions))
    return from_successors(rng.integers(n, size=prob.shape), prob, rng.random((n, actions)), discount)


def dense(n=500, actions=40, discount=0.95, seed=0):
    rng = np.random.default_rng(seed)
    prob = rng.dirichlet(np.ones(n), (n, actions))
    return from_successors(np.broadcast_to(np.arange(n), prob.shape).copy(), prob, rng.random((n, actions)), discount)


def maze(side=300, discount=0.999, seed=0):
    """A slippery grid with a fifth of its cells walled, a step cost and one absorbing goal."""
    rng = np.random.default_rng(seed)
    n = side * side
    wall = rng.random(n) < 0.2
    goal = n // 2 + side // 3
    wall[[goal, goal - 1, goal + 1, goal - side, goal + side]] = False
    s = np.arange(n)
    y, x = divmod(s, side)
    moves = []
    for dy, dx in [(-1, 0), (0, 1), (1, 0), (0, -1)]:
        t = np.clip(y + dy, 0, side - 1) * side + np.clip(x + dx, 0, side - 1)
        moves.append(np.where(wall[t], s, t))
    nxt = np.stack([np.stack([moves[a], moves[a - 1], moves[(a + 1) % 4]], 1) for a in range(4)], 1)
    r = -np.ones((n, 4))
    nxt[goal], r[goal] = goal, 0
    return from_successors(nxt, np.array([0.8, 0.1, 0.1]), r, discount)


def tandem(cap=200, discount=0.999):
    """Two queues in series; each server runs slow or fast, at a price."""
    m = cap + 1
    i, j = divmod(np.arange(m * m), m)
    s = i * m + j
    to = np.stack(
        [np.where(i < cap, s + m, s), np.where((i > 0) & (j < cap), s - m + 1, s), np.where(j > 0, s - 1, s), s], 1
    )
    rates = [(a, b) for a in (0.2, 0.35) for b in (0.2, 0.35)]
    prob = np.array([[0.28, a, b, 0.72 - a - b] for a, b in rates])
    r = -(i + 1.5 * j)[:, None] / 100 - np.array([0, 0.3, 0.3, 0.6])
    return from_successors(np.repeat(to[:, None], 4, 1), prob[None], r, discount)


def inventory(cap=1000, max_order=150, mean=20, discount=0.995):
    """Lost sales, Poisson demand and a fixed ordering cost."""
    d = np.arange(3 * mean)
    pd = poisson.pmf(d, mean)
    pd /= pd.sum()
    s, a = np.nonzero(np.arange(cap + 1)[:, None] + np.arange(max_order + 1) <= cap)
    stock = (s + a)[:, None]
    left = np.maximum(stock - d, 0)
    r = (5 * (stock - left) - 0.05 * left) @ pd - 2 * a - 30 * (a > 0)
    P = sp.csr_matrix((np.tile(pd, len(s)), left.ravel(), np.arange(len(s) + 1) * len(d)), (len(s), cap + 1))
    P.sum_duplicates()
    return Model(s, a, P, r, discount)


def savings(assets=400, incomes=9, discount=0.98):
    """Consumption and saving under a Markov income (Tauchen's grid)."""
    z = np.linspace(-0.7, 0.7, incomes)
    edges = np.r_[-np.inf, (z[1:] + z[:-1]) / 2, np.inf]
    Z = np.diff(norm.cdf((edges - 0.9 * z[:, None]) / 0.1), axis=1)
    grid = np.linspace(0, 20, assets)
    c = (1.01 * grid[:, None] + np.exp(z)).ravel()[:, None] - grid
    s, a = np.nonzero(c > 0.01)
    nxt = a[:, None] * incomes + np.arange(incomes)
    P = sp.csr_matrix(
        (Z[s % incomes].ravel(), nxt.ravel(), np.arange(len(s) + 1) * incomes), (len(s), assets * incomes)
    )
    P.eliminate_zeros()
    return Model(s, a, P, np.log(c[s, a]), discount)


def replacement(n=200_000, discount=0.9995):
    """Keep a wearing machine or replace it."""
    s = np.arange(n)
    keep = np.minimum(s[:, None] + np.arange(3), n - 1)
    nxt = np.stack([keep, np.broadcast_to(np.arange(3), keep.shape)], 1)
    r = np.stack([-s / 1000, np.full(n, -100.0)], 1)
    return from_successors(nxt, np.array([0.35, 0.6, 0.05]), r, discount)


def epidemic(n=5000, discount=0.99):
    """Infected count under ten levels of restriction; binomial new cases, banded rows."""
    s = np.arange(n + 1)[:, None, None]
    level = np.arange(10)[None, :, None]
    p = 1 - np.exp(-(2.2 - 0.17 * level) * (s + 1) / n)
    nxt = np.clip(np.rint((n - s) * p).astype(int) + np.arange(-50, 51), 0, n)
    prob = binom.pmf(nxt, n - s, p) + 1e-300
    prob /= prob.sum(2, keepdims=True)
    return from_successors(nxt, prob, (-10 * s / n - 0.04 * level**2)[..., 0], discount)


def shuffled(m, seed=0):
    """The same model with its states numbered at random, as named states often arrive."""
    new = np.random.default_rng(seed).permutation(m.n)
    order = np.argsort(new[m.state], kind="stable")
    P = m.P[order]
    P = sp.csr_matrix((P.data, new[P.indices].astype(np.int32), P.indptr), P.shape)
    P.sort_indices()
    return Model(new[m.state][order], m.action[order], P, m.r[order], m.discount)


def fishery(stock=1500, quotas=30, weathers=7, discount=0.97, seed=0):
    """Harvest a population with logistic growth, under weather that persists and scales the growth."""
    rng = np.random.default_rng(seed)
    change = rng.dirichlet(np.ones(weathers), weathers) * 0.4 + 0.6 * np.eye(weathers)
    x, weather = np.divmod(np.arange(stock * weathers), weathers)
    catch = x[:, None] * np.linspace(0, 0.6, quotas)
    left = x[:, None] - catch
    grown = left + np.linspace(0.05, 0.5, weathers)[weather, None] * left * (1 - left / stock)
    below = np.clip(grown.astype(int), 0, stock - 2)
    above = np.clip(grown - below, 0, 1)
    nxt = (below[..., None, None] + np.arange(2)[:, None]) * weathers + np.arange(weathers)
    prob = np.stack([1 - above, above], -1)[..., None] * change[weather, None, None]
    shape = (len(x), quotas, -1)
    return from_successors(nxt.reshape(shape), prob.reshape(shape), np.sqrt(catch), discount)


def routing(cap=35, discount=0.995):
    """Send each arrival to one of three queues with servers of different speeds, or turn it away."""
    m = cap + 1
    s = np.arange(m**3)
    lengths, strides = np.unravel_index(s, (m, m, m)), (m * m, m, 1)
    served = [np.where(length > 0, s - stride, s) for length, stride in zip(lengths, strides, strict=True)]
    joined = [np.where(length < cap, s + stride, s) for length, stride in zip(lengths, strides, strict=True)]
    nxt = np.stack([np.stack([arrival, *served], 1) for arrival in [*joined, s]], 1)
    r = -sum(lengths)[:, None] / 50 - 4.0 * (nxt[..., 0] == s[:, None])
    return from_successors(nxt, np.array([0.48, 0.26, 0.17, 0.09]), r, discount)


# `auto` was not designed round these two.
UNTUNED = {f.__name__: f for f in (fishery, routing)}
FAMILIES = {f.__name__: f for f in (garnet, dense, maze, tandem, inventory, savings, replacement, epidemic)}
