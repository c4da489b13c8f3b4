"""Shrinks each end component to one state, which may stop or take any of the component's ways out."""

import numpy as np

from markova.compiled import kernel
from markova.model.groups import sort_by
from markova.planning.operators.dynamics import NONE, Dynamics, renumbered
from markova.planning.reductions.components import Components, strong_components
from markova.planning.reductions.reachability import TransitionGraph
from markova.types import Flags, Floats, Indices, Integers


class Quotient:
    """Moving within a component must be free: its states then share one value, and looping in it is stopping.

    The states of `dynamics` are numbered in `blocks`, its strongly connected components, each of which leads only to
    earlier ones. `node` gives each original state's number.
    """

    def __init__(
        self, graph: TransitionGraph, allowed: Flags, components: Components, stop_reward: Floats, dynamics: Dynamics
    ):
        """`dynamics` is the graph's, perhaps with other rewards. A state with no allowed pair becomes terminal."""
        self._graph, self._components = graph, components
        exits = allowed & ~components.inside
        node = origin = None
        if components.number:
            dynamics, node, origin = _shrunk(dynamics, graph.state, exits.nonzero()[0], components, stop_reward)
            exits = np.ones(len(origin), bool)
        order, self.blocks = strong_components(dynamics, exits)
        position, pairs, first_pair = _rearranged(dynamics.first_pair, order, exits)
        self.dynamics = renumbered(dynamics, pairs, first_pair, position)
        self.node = (position if node is None else position[node]).astype(np.int64)  # which numpy indexes by
        self._origin = pairs if origin is None else origin[pairs]

    def lowered(self, values: Floats) -> Floats:
        """Values for the quotient, from some for the original states."""
        lowered = np.zeros(self.dynamics.n_states)
        lowered[self.node] = values
        lowered[self.dynamics.terminal] = 0
        return lowered

    def _may_stop(self, good: Flags) -> Flags:
        """The original states for which stopping is among these pairs of the quotient."""
        may_stop = np.zeros(self.dynamics.n_states, bool)
        stops = (good & (self._origin == NONE)).nonzero()[0]
        may_stop[self.dynamics.first_pair.searchsorted(stops.astype(np.uint32), "right") - 1] = True
        return may_stop[self.node]

    def policy(self, good: Flags, staying: Integers | None = None) -> Integers:
        """A policy of the original states that does as well as any of `good` pairs does in the quotient.

        A state takes its first good pair, unless that would loop without collecting the value. `staying` is how to
        loop in a component that stops, where that matters.
        """
        graph, components = self._graph, self._components
        exits = np.zeros(len(graph.state) + 1, bool)  # the last stands for stopping
        exits[self._origin] = good
        own_exit = graph.first_of(exits := exits[:-1])
        if not components.number:
            return own_exit
        may_stop = self._may_stop(good)
        first = graph.first_of(exits | components.inside)
        if staying is not None:
            first = np.where(may_stop & (first != own_exit), staying, first)
        must_leave = components.members & ~may_stop
        if not must_leave.any():
            return first
        _, towards_exit = graph.attract(own_exit != NONE, components.inside)
        ends, _ = graph.attract(may_stop | (first == NONE), graph.dynamics.mask_of(first))
        return np.where(ends, first, np.where(own_exit != NONE, own_exit, towards_exit))


def _shrunk(
    dynamics: Dynamics, state: Indices, exits: Integers, components: Components, stop_reward: Floats
) -> tuple[Dynamics, Indices, Integers]:
    """The shrunk dynamics, each state's number in it, and each of its pairs' origin, which is NONE for stopping."""
    # The components come first, then the other states, then the state to which stopping leads.
    number, outside = components.number, ~components.members
    node = np.where(outside, number + outside.cumsum() - 1, components.of_state).astype(np.uint32)
    end, stops = number + int(np.count_nonzero(outside)), np.arange(number, dtype=np.uint32)
    order, first_pair = sort_by(np.concatenate([node[state[exits]], stops]), end + 1)
    kept = renumbered(dynamics, exits, first_pair, node)
    shrunk = kept._replace(
        reward=np.concatenate([kept.reward, stop_reward])[order],
        row=np.concatenate([kept.row, stops + np.uint32(len(kept.first_entry) - 1)])[order],
        first_entry=np.concatenate([kept.first_entry, stops + kept.first_entry[-1] + np.uint32(1)]),
        successor=np.concatenate([kept.successor, np.full(number, end, np.uint32)]),
        probability=np.concatenate([kept.probability, np.ones(number)]),
    )
    return shrunk, node, np.concatenate([exits, np.full(number, NONE)])[order]


@kernel(allocates=True)
def _rearranged(first_pair: Indices, order: Indices, kept: Flags) -> tuple[Indices, Integers, Indices]:
    """Each state's position in the order, the kept pairs in that order, and where each state's start."""
    position, first = np.empty(len(order), np.uint32), np.zeros(len(order) + 1, np.uint32)
    pairs, count = np.empty(len(kept), np.int64), 0
    for i in range(len(order)):
        for pair in range(first_pair[order[i]], first_pair[order[i] + 1]):
            pairs[count] = pair
            count += kept[pair]
        position[order[i]], first[i + 1] = i, count
    return position, pairs[:count], first
