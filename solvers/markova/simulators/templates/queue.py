"""Whom to admit to a queue, and how fast to serve it."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from markova.model.labels import find
from markova.planning.measures.averaged import Averaging
from markova.planning.rules import Bound
from markova.planning.solution import Rule
from markova.simulators.templates.template import TIE, Money, Template, TemplateParameters, bands, refuse, written
from markova.types import Flags, Floats, Labels

MOST_PLACES = 100_000


class QueueModel(Template, Averaging):
    averaged = ("turned_away", "length")


class Queue(TemplateParameters):
    """Admit or reject arrivals, and choose the speed of service, in continuous time. A state is the number present."""

    name = "queue"

    arrival_rate: float = Field(default=0.8, ge=1e-12, le=1e12)
    """Customers per unit of time, who arrive at random. All rates and running costs are per the same unit."""
    service_rates: list[Annotated[float, Field(ge=0, le=1e12)]] = Field(default=[1], min_length=1, max_length=20)
    """The speeds to choose from, as the customers that one server finishes. Service times are exponential."""
    service_costs: list[Money] | None = Field(default=None, max_length=20)
    """The running cost of one busy server at each speed. The default is 0."""
    servers: int = Field(default=1, ge=1, le=10_000)
    """How many customers can be served at once."""
    holding_cost: Money = 1
    """The running cost of one customer who is waiting or being served."""
    rejection_cost: Money = 10
    """Per customer who is turned away or finds no room, such as the revenue lost."""
    may_reject: bool = True
    """If false, every arrival is admitted while there is room."""
    capacity: int | None = Field(default=None, ge=1, le=MOST_PLACES)
    """Room for customers, those being served included. The default is widened until it changes nothing."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(set(self.service_rates)) < len(self.service_rates):
            raise ValueError("Give each of the service_rates once.")
        if len(self.service_costs or [0]) != self._n_speeds:
            raise ValueError(f"Give {self._n_speeds} service_costs, one for each of the service_rates.")
        if self.capacity is None and not (self.may_reject and self.holding_cost):
            raise ValueError("Nothing limits the queue without rejections and a holding_cost. Give a capacity.")
        return self

    @property
    def _n_speeds(self) -> int:
        return len(self.service_rates)

    def _choices(self) -> dict[str, tuple[bool, int]]:
        """Whether each action admits, and the position of its speed."""
        return {
            f"{verb} at {written(rate)}" if self._n_speeds > 1 else verb: (verb == "admit", speed)
            for verb in ("admit", "reject")
            for speed, rate in enumerate(self.service_rates)
        }

    def _room(self, added: int) -> int:
        # Beyond this, even the fastest service makes a customer's own wait cost more than a rejection.
        room = self.capacity or self.rejection_cost * self.servers * max(self.service_rates) / self.holding_cost + 2
        if room + added > MOST_PLACES:
            raise refuse("capacity", f"It could pay to admit over {MOST_PLACES:,} customers. Give a capacity.")
        return int(room) + added

    def model(self, added: int = 0) -> Template:
        room = self._room(added)
        outcomes: list[Any] = []
        for action, (admits, speed) in self._choices().items():
            present = np.arange(room) if admits else np.arange(0 if self.may_reject else room, room + 1)
            busy = np.minimum(present, self.servers)
            running_cost = self.holding_cost * present + (self.service_costs or [0])[speed] * busy
            # Poisson arrivals see the queue as it is over time, so the share of time is the share of customers.
            rates = running_cost, float(not admits), present
            outcomes += [
                (present, action, present + admits, self.arrival_rate, self.rejection_cost * (not admits), *rates),
                (present, action, (present - 1).clip(0), busy * self.service_rates[speed], 0.0, *rates),
            ]
        bound = None if self.capacity else _Room(self)
        return QueueModel.of(
            self, *outcomes, default_bound=bound, amount="cost", measure_rates=QueueModel.averaged, start=0
        )

    def rule(self, states: Labels, policy: Labels) -> Rule | None:
        choices = self._choices()
        firsts, actions = zip(*bands(np.arange(len(policy)), policy), strict=True)
        admits, speeds = np.repeat([choices[each] for each in actions], np.diff([*firsts, len(policy)]), 0).T
        limit = int(admits.sum())
        if not admits[:limit].all():
            return None
        # An empty queue has no speed.
        rates = bands(states[1:], np.array(self.service_rates)[speeds[1:]])
        always = limit == len(states)
        text = "Always admit." if always else f"Admit while fewer than {limit} customers are present."
        if self._n_speeds > 1:
            text += f" Serve at {', but '.join(f'{written(rate)} with {present} or more' for present, rate in rates)}."
        return {
            **({"kind": "always_admit"} if always else {"kind": "admission_limit", "admit_below": limit}),
            "service_rates": [{"from": present, "rate": rate} for present, rate in rates],
            "text": text,
        }


@dataclass(frozen=True)
class _Room(Bound):
    queue: Queue
    parameter, outward = "capacity", 1

    def widened(self, added: int) -> Template:
        return self.queue.model(added)

    def is_reached(self, policies: Labels) -> bool:
        choices = self.queue._choices()
        return any(choices[action][0] for action in set(policies[:, -2]))

    def holds_beyond(self, actions: Labels, periods: Floats) -> Flags:
        queue, choices = self.queue, self.queue._choices()
        admits, speeds = np.array([*choices.values()])[find(np.array([*choices], object), actions.tolist())].T
        # Far enough back in the queue, one more customer waits through all the time that is left.
        wait = queue.holding_cost * periods
        net = np.array(queue.service_costs or [0]) - np.outer(wait, queue.service_rates)
        is_best_speed = net[np.arange(len(net)), speeds] <= net.min(1) + TIE * abs(net).max(1)
        holds: Flags = (admits == 0) | (is_best_speed & (wait <= queue.rejection_cost * (1 + TIE)))
        return holds
