"""The Gymnasium environments that may be asked for.

`gymnasium.make` imports whatever module an id names, so only the ids and parameters listed here, or by an operator,
ever reach it.
"""

from functools import partial

from markova.options import Options
from markova.simulators.catalogue import Catalogue, Entry
from markova.simulators.systems import System
from markova.simulators.systems.cart_pole import CartPole, cart_pole
from markova.simulators.systems.interpreted import interpreted
from markova.simulators.systems.mountain_car import MountainCar, mountain_car
from markova.simulators.toy_text import TOY_TEXT


class NoParameters(Options):
    pass


class Blackjack(Options):
    natural: bool = False
    """Pays 1.5 for a win with a natural."""
    sab: bool = True
    """Follows the rules in Sutton and Barto's book, whatever `natural` says."""


def _interpret(name: str, parameters: Options) -> System:
    return interpreted(name, parameters.model_dump())


def _interpreted(name: str, description: str, parameters: type[Options] = NoParameters) -> Entry:
    return Entry(name.rpartition(":")[2], description, parameters, partial(_interpret, name), solvable=False)


GYMNASIUM = Catalogue(
    "gymnasium",
    *TOY_TEXT,
    Entry("MountainCar-v0", "Rock a car out of a valley. Compiled.", MountainCar, mountain_car, solvable=False),
    Entry("CartPole-v1", "Balance a pole for 500 steps. Compiled.", CartPole, cart_pole, solvable=False),
    Entry("CartPole-v0", "The same for 200 steps.", CartPole, partial(cart_pole, time_limit=200), solvable=False),
    _interpreted("Acrobot-v1", "Swing a chain of two links above a line."),
    _interpreted("Blackjack-v1", "Hit or stick. A state is 'your sum,the dealer's card,usable ace'.", Blackjack),
)


def allow_environment(name: str) -> None:
    """Offers `Id-v0`, or `module:Id-v0` if importing the module registers it. For operators: it runs their code."""
    entry = _interpreted(name, "Added by the operator.")
    GYMNASIUM.setdefault(entry.name, entry)
