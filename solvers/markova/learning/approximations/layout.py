"""Gives each state a point, from the caller's vectors or from the problem itself, and checks that it all fits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from markova.errors import Fault, Faults, InvalidInput, quote, quote_some
from markova.learning.approximations.options import (
    Basis,
    Features,
    NeuralNetwork,
    Scaled,
    Specification,
    Tiles,
    Trees,
)
from markova.learning.approximations.space import ALL, Space, space_of
from markova.limits import LIMITS
from markova.model import Model
from markova.model.labels import find, find_states
from markova.model.mappings import find_pairs
from markova.simulators import Environment, System
from markova.types import Floats

VECTORS = ("approximation", "vectors")
USUAL_WEIGHTS, MOST_DENSE_FEATURES = 2**20, 20_000
# Least squares solves a dense system with an unknown for each weight.
MOST_UNKNOWNS, USUAL_UNKNOWNS = 5000, 2000
# The numbers that a batch method may hold for its samples
BATCH_NUMBERS = 2**27
MOST_ONE_HOT_STATES = 2000


@dataclass(frozen=True)
class Layout:
    specification: Specification  # with its defaults filled in
    pairs: Space  # without points where the states are not listed
    states: Space  # the same, with a single action

    @property
    def dimensions(self) -> int:
        return int(self.pairs.points.shape[1])

    @property
    def n_features(self) -> int:
        given = self.specification
        return given.size(self.dimensions) if isinstance(given, Basis) else self.dimensions

    @property
    def cost(self) -> int:
        """About how many numbers lie behind one value."""
        given = self.specification
        if isinstance(given, NeuralNetwork):
            sizes = np.array([self.dimensions, *given.hidden, self.pairs.n_actions])
            return 50 + int(sizes[1:] @ sizes[:-1]) // 10
        if isinstance(given, Trees):
            return 4 * given.trees
        return (given.tilings or 0) if isinstance(given, Tiles) else self.n_features


def lay_out(problem: Model | System, given: Specification, of_pairs: bool, solves: bool) -> Layout:
    """`of_pairs` says whether the method ranks actions, and `solves` whether it does least squares."""
    model = problem.outline if isinstance(problem, System) else problem
    if model is not None:
        points, by_pair = _read(model, given.vectors) if given.vectors is not None else (_points(problem, given), False)
        made = np.array([model.n_states])
        pairs = Space(points, ALL, made, len(model.actions), model.first_pair, model.action, by_pair)
        low, high = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        states = space_of(_state_means(model, points) if by_pair else points, 1)
        if by_pair and not of_pairs:
            raise InvalidInput(Fault(VECTORS, "This method learns the values of states. Give one vector for each."))
    else:
        assert isinstance(problem, System)
        if given.vectors is not None:
            detail = f"The states of {problem.name} are not listed. Use tiles, rbf, fourier, polynomial or network."
            raise InvalidInput(Fault(VECTORS, f"{detail} These need no vectors."))
        low, high = list(problem.low), list(problem.high)
        pairs, states = (space_of(np.empty((0, len(low))), count) for count in (len(problem.actions), 1))

    outputs = pairs.n_outputs if of_pairs else 1
    if isinstance(given, Trees) and given.leaf_size is None:
        given = given.model_copy(update={"leaf_size": 2 if model is None else 1})
    if not isinstance(given, Features):
        high = [top if top > bottom else bottom + max(1, abs(bottom)) for bottom, top in zip(low, high, strict=True)]
        given = given.filled(low, high, (USUAL_UNKNOWNS if solves else USUAL_WEIGHTS) // outputs)
    layout = Layout(given, pairs, states)
    _check(layout, outputs, solves)
    return layout


def _check(layout: Layout, outputs: int, solves: bool) -> None:
    weights = LIMITS.approximation_weights
    room = (min(weights, MOST_UNKNOWNS) if solves else weights) // outputs
    given, faults = layout.specification, Faults()
    if isinstance(given, Scaled):
        assert given.low is not None
        assert given.high is not None
        for name, ends in (("low", given.low), ("high", given.high)):
            if len(ends) != layout.dimensions:
                faults.add(("approximation", name), f"A state has {layout.dimensions} numbers. Give a {name} for each.")
        if any(top - bottom < 1e-200 for bottom, top in zip(given.low, given.high, strict=False)):
            faults.add(("approximation", "high"), "Each number of high must be above that of low.")
    most = room if isinstance(given, Tiles) else min(room, MOST_DENSE_FEATURES)
    if isinstance(given, Basis) and not isinstance(given, Tiles):
        most = min(most, weights // layout.dimensions)
    if isinstance(given, Basis) and (listed := len(layout.pairs.points)):
        # Every state's features are worked out, to list its value.
        active = (BATCH_NUMBERS if solves else 8 * BATCH_NUMBERS) // listed
        most = most if layout.cost <= active else min(active, layout.n_features - 1)
    if isinstance(given, NeuralNetwork) and 10 * layout.cost > weights:
        faults.add(("approximation", "hidden"), f"That makes over {weights:,} weights. Use narrower layers.")
    if isinstance(given, Features | Basis) and layout.n_features > most:
        detail = f"That makes over {most:,} features, the most that this method can take here. Use fewer, or a network."
        faults.add(("approximation",), detail)
    faults.raise_any()


def _points(problem: Model | System, given: Specification) -> Floats:
    if isinstance(problem, System):
        shape = np.subtract(problem.high, problem.low).astype(int) + 1
        return np.add(np.indices(tuple(shape)).reshape(len(shape), -1).T, problem.low, order="C")
    if isinstance(problem, Environment) and problem.grid is not None:
        return np.column_stack(np.divmod(problem.states, problem.grid.shape[1])).astype(float)
    if problem.states.dtype != object:
        return problem.states.astype(float).reshape(-1, 1)
    if isinstance(given, NeuralNetwork | Trees) and problem.n_states <= MOST_ONE_HOT_STATES:
        return np.eye(problem.n_states)
    detail = f"{given.kind} needs numbers, and the states have text labels. Give each state's coordinates in vectors."
    raise InvalidInput(Fault(VECTORS, detail))


def _read(model: Model, vectors: dict[Any, Any]) -> tuple[Floats, bool]:
    """A row for each state or, if any state has a vector for each action, for each pair."""
    faults, keys = Faults(), list(vectors)
    states = find_states(model.states, keys, VECTORS, faults)
    faults.raise_any()
    by_pair = any(isinstance(given, dict) for given in vectors.values())
    # Each vector, after its path and the rows that it fills
    found: list[tuple[tuple[str, ...], slice, list[float]]] = []
    for key, state in zip(keys, states.tolist(), strict=True):
        if not isinstance(vectors[key], dict):
            rows = slice(*model.first_pair[state : state + 2]) if by_pair else slice(state, state + 1)
            found.append(((str(key),), rows, vectors[key]))
    named = [
        (key, state, action)
        for key, state in zip(keys, states.tolist(), strict=True)
        if isinstance(vectors[key], dict) and not model.terminal[state]
        for action in vectors[key]
    ]
    owners, actions = np.array([state for _, state, _ in named], np.int64), [action for *_, action in named]
    pairs = find_pairs(model, owners, find(model.actions, actions)).tolist() if named else []
    for (key, state, action), pair in zip(named, pairs, strict=True):
        found.append(((str(key), str(action)), slice(pair, pair + 1), vectors[key][action]))
        if pair < 0:
            available = model.actions[model.action[model.first_pair[state] : model.first_pair[state + 1]]]
            detail = f"State {quote(key)} has no action {quote(action)}. Its actions are {quote_some(available)}."
            faults.add((*VECTORS, str(key), str(action)), detail)

    length = len(found[0][2]) if found else 0
    lacking = np.ones(model.n_pairs, bool) if by_pair else ~model.terminal
    for path, rows, vector in found:
        lacking[rows] = False
        if len(vector) != length:
            faults.add((*VECTORS, *path), f"This vector has {len(vector)} numbers, and the first has {length}.")

    def describe(row: int) -> Fault:
        action = f"action {quote(model.actions[model.action[row]])} in " if by_pair else ""
        state = model.states[model.state[row] if by_pair else row]
        return Fault(VECTORS, f"Give a vector for {action}state {quote(state)}.")

    faults.add_where(lacking, describe)
    faults.raise_any()
    points = np.zeros((len(lacking), length))
    for _, rows, vector in found:
        points[rows] = vector
    return points, by_pair


def _state_means(model: Model, points: Floats) -> Floats:
    """A critic's vector for a state is the mean of its actions'."""
    means = np.zeros((model.n_states, points.shape[1]))
    np.add.at(means, model.state, points / np.diff(model.first_pair)[model.state, None])
    return means
