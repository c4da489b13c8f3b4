"""Shrinks each end component to one state, which may stop or take any of the component's ways out."""

import numpy as np

from markova.model.table import sort_by
from markova.planning.dynamics import NONE, Dynamics
from markova.planning.structure.components import Components
from markova.planning.structure.reachability import Graph
from markova.types import Flags, Floats, Integers


class Quotient:
    """Moving within a component must be free: its states then share one value, and looping in it is stopping."""

    def __init__(self, graph: Graph, allowed: Flags, components: Components, stop_reward: Floats, dynamics: Dynamics):
        """`dynamics` is the graph's, perhaps with other rewards. A state with no allowed pair becomes terminal."""
        self._graph, self._components = graph, components
        n, number = dynamics.n_states, components.number
        exits = (allowed & ~components.inside).nonzero()[0]
        if not number:
            self.node, self._origin = np.arange(n, dtype=np.uint32), exits
            self.dynamics = dynamics if len(exits) == len(allowed) else dynamics.restricted(allowed)
            return

        # The components come first, then the other states, then the state to which stopping leads.
        outside = ~components.members
        self.node = np.where(outside, number + outside.cumsum() - 1, components.of_state).astype(np.uint32)
        end = number + int(np.count_nonzero(outside))
        stops = np.arange(number, dtype=np.uint32)
        order, first_pair = sort_by(np.concatenate([self.node[graph.state[exits]], stops]), end + 1)
        self._origin = np.concatenate([exits, np.full(number, NONE)])[order]
        self.dynamics = dynamics._replace(
            first_pair=first_pair,
            reward=np.concatenate([dynamics.reward[exits], stop_reward])[order],
            row=np.concatenate([dynamics.row[exits], stops + np.uint32(len(dynamics.first_entry) - 1)])[order],
            first_entry=np.concatenate([dynamics.first_entry, stops + dynamics.first_entry[-1] + np.uint32(1)]),
            successor=np.concatenate([self.node[dynamics.successor], np.full(number, end, np.uint32)]),
            probability=np.concatenate([dynamics.probability, np.ones(number)]),
        )

    def lowered(self, values: Floats) -> Floats:
        """Values for the quotient, from some for the original states."""
        lowered = np.zeros(self.dynamics.n_states)
        lowered[self.node] = values
        lowered[self.dynamics.terminal] = 0
        return lowered

    def lifted(self, good: Flags) -> tuple[Flags, Flags]:
        """For some of the quotient's pairs, the original pairs among them, and the states that may stop."""
        exits = np.zeros(len(self._graph.state), bool)
        exits[self._origin[good & (self._origin != NONE)]] = True
        may_stop = np.zeros(self.dynamics.n_states, bool)
        may_stop[: self._components.number] = good[self._origin == NONE]
        return exits, may_stop[self.node]

    def policy(self, good: Flags, staying: Integers | None = None) -> Integers:
        """A policy of the original states that does as well as any of `good` pairs does in the quotient.

        A state takes its first good pair, unless that would loop without collecting the value. `staying` is how to
        loop in a component that stops, where that matters.
        """
        graph, components = self._graph, self._components
        exits, may_stop = self.lifted(good)
        first, own_exit = graph.first_of(exits | components.inside), graph.first_of(exits)
        if staying is not None:
            first = np.where(may_stop & (first != own_exit), staying, first)
        must_leave = components.members & ~may_stop
        if not must_leave.any():
            return first
        _, towards_exit = graph.attract(own_exit != NONE, components.inside)
        ends, _ = graph.attract(may_stop | (first == NONE), graph.mask_of(first))
        return np.where(ends, first, np.where(own_exit != NONE, own_exit, towards_exit))
