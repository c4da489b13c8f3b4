"""What a model is called, and the states and actions of the built-in ones."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from markova_service.reports.wording import counted, short

_PUSHES, _THROTTLE = ("push left", "push right"), ("push left", "coast", "push right")
_LAKE, _CLIFF = ("left", "down", "right", "up"), ("up", "right", "down", "left")


class Names(NamedTuple):
    state: str = "State"
    action: str = "Action"
    actions: tuple[str, ...] = ()  # of the labels 0, 1, 2…

    def of_action(self, label: object) -> str:
        """The label stays beside its name, since the API knows only that."""
        text = short(label) or '""'
        return f"{self.actions[int(text)]} ({text})" if self.actions else text


_NAMES = {
    "inventory": Names("Inventory position", "Order quantity"),
    "maintenance": Names("Condition"),
    "queue": Names("Customers present"),
    "pricing": Names("Units left", "Price"),
    "forest": Names("Age"),
    "gambler": Names("Capital", "Stake"),
    "warehouse": Names(action="Products ordered"),
    "pendulum": Names(actions=("push left", "no push", "push right")),
    "Acrobot-v1": Names(actions=("torque −1", "no torque", "torque +1")),
    "Blackjack-v1": Names("Sum, dealer's card, usable ace", actions=("stick", "hit")),
    "Taxi-v4": Names(actions=("south", "north", "east", "west", "pick up", "drop off")),
    **dict.fromkeys(("cart_pole", "car_on_hill", "CartPole-v0", "CartPole-v1"), Names(actions=_PUSHES)),
    **dict.fromkeys(("mountain_car", "MountainCar-v0"), Names(actions=_THROTTLE)),
    **dict.fromkeys(("FrozenLake-v1", "FrozenLake8x8-v1"), Names("Cell", actions=_LAKE)),
    **dict.fromkeys(("CliffWalking-v1", "CliffWalkingSlippery-v1"), Names("Cell", actions=_CLIFF)),
    **dict.fromkeys(("gridworld", "cliff_walking"), Names("Cell")),
}


def names_of(model: str) -> Names:
    return _NAMES.get(model, Names())


def model_name(described: Mapping[str, Any], state_count: int | None) -> str:
    named = described.get("builtin") or described.get("gymnasium")
    if named or state_count is None:
        return named or "a declared model"
    return f"a model of {counted(state_count, 'state')}"
